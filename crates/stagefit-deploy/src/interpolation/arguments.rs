//! The arguments of a resolver: `${name:first,'second',[3],{fourth: 4}}`.

use super::grammar::{BLANKS, Cursor, Pieces};
use super::{Failure, Scope};
use crate::yaml::scalar::{is_grouped, python_text};
use crate::{Map, Node, Value};

impl Cursor<'_> {
    /// Reads elements between commas, and then `closer`.
    pub(super) fn sequence(
        &mut self,
        closer: &str,
        scope: &mut Scope,
    ) -> Result<Vec<Node>, Failure> {
        let mut elements = Vec::new();
        if self.eat_padded(closer) {
            return Ok(elements);
        }
        loop {
            elements.push(self.element(scope)?);
            if self.eat_padded(closer) {
                return Ok(elements);
            } else if !self.eat_padded(",") {
                return Err(
                    self.expected(&format!("`,` or `{closer}`, or quotes around the text,"))
                );
            }
        }
    }

    pub(super) fn element(&mut self, scope: &mut Scope) -> Result<Node, Failure> {
        scope.deeper(|scope| {
            if self.rest.starts_with(['\'', '"']) {
                let quote = self.take_char().chars().next();
                self.text(quote, scope)
            } else if self.eat_padded("[") {
                Ok(Value::List(self.sequence("]", scope)?).into())
            } else if self.eat_padded("{") {
                Ok(Value::Map(self.pairs(scope)?).into())
            } else {
                self.unquoted(true, scope)
            }
        })
    }

    fn pairs(&mut self, scope: &mut Scope) -> Result<Map, Failure> {
        let mut pairs = Map::new();
        while !self.eat_padded("}") {
            if !pairs.is_empty() && !self.eat_padded(",") {
                return Err(self.expected("`,` or `}`"));
            }
            let key = python_text(&self.unquoted(false, scope)?.value);
            if !self.eat_padded(":") {
                return Err(self.expected("`:`"));
            }
            pairs.insert(key.as_str().into(), self.element(scope)?);
        }
        Ok(pairs)
    }

    fn unquoted(&mut self, with_colons: bool, scope: &mut Scope) -> Result<Node, Failure> {
        let allowed = |c: char| {
            c.is_ascii_alphanumeric() || "_/-+.$%*@?|\\".contains(c) || (with_colons && c == ':')
        };
        let start = self.rest;
        let mut pieces = Pieces::default();
        while self.rest.trim_start_matches(BLANKS).starts_with(allowed) {
            pieces.literal(self.take_while(|c| BLANKS.contains(&c)));
            if self.rest.starts_with("${") {
                pieces.value(self.interpolation(scope)?);
                continue;
            }
            let escaped = |rest: &&str| rest.starts_with(|c| "\\()[]{}:=, \t".contains(c));
            self.rest = self.rest.strip_prefix('\\').filter(escaped).unwrap_or(self.rest);
            pieces.literal(self.take_char());
        }
        let written = &start[..start.len() - self.rest.len()];
        Ok(typed(written).map_or_else(|| pieces.value_or_joined(), Node::from))
    }
}

/// The value of an unquoted argument that is not text. These rules are not YAML's.
fn typed(written: &str) -> Option<Value> {
    let lower = written.to_lowercase();
    let unsigned = lower.strip_prefix(['-', '+']).unwrap_or(&lower);
    let is_whole = |digits: &str| digits == "0" || (is_grouped(digits) && !digits.starts_with('0'));
    let (mantissa, exponent) = unsigned.split_once('e').unwrap_or((unsigned, "0"));
    let is_float = is_grouped(exponent.strip_prefix(['-', '+']).unwrap_or(exponent))
        && match mantissa.split_once('.') {
            Some(("", fraction)) => is_grouped(fraction),
            Some((whole, fraction)) => {
                is_whole(whole) && (fraction.is_empty() || is_grouped(fraction))
            }
            None => is_whole(mantissa),
        };
    match lower.as_str() {
        "null" => Some(Value::Null),
        "true" | "false" => Some(Value::Bool(lower == "true")),
        _ if is_whole(unsigned) => lower.replace('_', "").parse().ok().map(Value::Int),
        _ if is_float || matches!(unsigned, "inf" | "nan") => {
            lower.replace('_', "").parse().ok().map(Value::Float)
        }
        _ => None,
    }
}
