//! The events of libyaml, which is the parser under OmegaConf, and its errors in our words.

use std::io::{Chain, Read};
use std::path::Path;
use std::sync::Arc;

use libyaml_safer::{Event, EventData, Parser};

use crate::{Error, Origin};

pub(super) struct Events<'a> {
    text: &'a str,
    file: &'a Arc<Path>,
    parser: Parser<Chain<&'a [u8], &'static [u8]>>,
}

impl<'a> Events<'a> {
    pub(super) fn new(text: &'a str, file: &'a Arc<Path>) -> Result<Self, Error> {
        if let Some(probe) = without_tags_before_commas(text) {
            let mut events = Events::unchecked(&probe, file);
            while events.next()?.data != EventData::StreamEnd {}
        }
        Ok(Self::unchecked(text, file))
    }

    fn unchecked(text: &'a str, file: &'a Arc<Path>) -> Self {
        // The parser panics on some input that ends in the middle of a line.
        let line_end: &[u8] = if ends_line(text) { b"" } else { b"\n" };
        let mut parser = Parser::new();
        parser.set_input(text.as_bytes().chain(line_end));
        Self { text, file, parser }
    }

    pub(super) fn next(&mut self) -> Result<Event, Error> {
        self.parser.parse().map_err(|error| self.explain(&error))
    }

    pub(super) fn at(&self, line: usize) -> Origin {
        Origin { file: Arc::clone(self.file), line }
    }

    fn explain(&self, error: &libyaml_safer::Error) -> Error {
        let Some(mark) = error.problem_mark() else {
            let is_control = |c: char| c.is_control() && !c.is_whitespace();
            let line = self.text.lines().position(|line| line.contains(is_control));
            let problem = format!("{}; remove them", error.problem());
            return Error::Syntax { at: self.at(line.map_or(1, |line| line + 1)), problem };
        };
        let at = self.at(mark.line as usize + 1);
        let rest = self.text.get(mark.index as usize..).unwrap_or_default();
        if rest.starts_with('\t') {
            return Error::Tab { at };
        }
        let context = error.context().zip(error.context_mark());
        let context = context.map(|(doing, from)| format!(", {doing} from line {}", from.line + 1));
        let hint = hint(&self.text[..self.text.len() - rest.len()], rest);
        let (problem, column, context) =
            (error.problem(), mark.column + 1, context.unwrap_or_default());
        Error::Syntax { at, problem: format!("{problem} at column {column}{context}{hint}") }
    }
}

/// The likely cause of an error between `before` and `rest`, where libyaml's words do not say it.
fn hint(before: &str, rest: &str) -> &'static str {
    let mut near = before.rsplit('\n').take(2).chain(rest.lines().next());
    if before.ends_with('$') && rest.starts_with('{') {
        "; inside brackets, put `${...}` in quotes"
    } else if rest.starts_with("```") {
        "; remove the Markdown fence"
    } else if near.any(|line| line.contains('\u{a0}')) {
        "; replace the no-break spaces on this line or the one before with plain ones"
    } else {
        ""
    }
}

pub(crate) fn ends_line(text: &str) -> bool {
    text.is_empty() || text.ends_with(['\n', '\r'])
}

/// The parser panics on a tag that a comma ends, as in `[!a, b]`. An `@` reads as a `!` does inside
/// a text or a comment but cannot start a token, so this copy has an error wherever that would be.
fn without_tags_before_commas(text: &str) -> Option<String> {
    let disarm = |word: &str| {
        let (before, after) = word.split_at(word.rfind(',').unwrap_or(0));
        before.replace('!', "@") + after
    };
    let words = text.contains('!').then(|| text.split_inclusive([' ', '\t', '\n', '\r']))?;
    Some(words.map(disarm).collect()).filter(|probe| probe != text)
}
