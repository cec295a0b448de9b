//! Paths to Python objects, such as `model:load()[0].layers["a"].forward`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize, Serializer};

/// The module of a target that starts from the object that a driver loaded.
const MODEL: &str = "";
const MAIN: &str = "__main__";

/// The text is not a hook, or not a part of one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{text}`: {problem}")]
pub struct ParseHookError {
    text: String,
    problem: String,
}

impl ParseHookError {
    pub(super) fn new(text: &str, problem: impl Into<String>) -> Self {
        Self { text: text.to_owned(), problem: problem.into() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Attribute(String),
    Index(i64),
    Key(String),
    /// What a call of the object returns.
    Call,
}

impl Serialize for Step {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Attribute(name) => ("attribute", name).serialize(to),
            Self::Index(index) => ("item", index).serialize(to),
            Self::Key(key) => ("item", key).serialize(to),
            Self::Call => ("call", "").serialize(to),
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Attribute(name) => write!(f, ".{name}"),
            Self::Index(index) => write!(f, "[{index}]"),
            Self::Key(key) if key.contains('"') => write!(f, "['{key}']"),
            Self::Key(key) => write!(f, "[\"{key}\"]"),
            Self::Call => f.write_str("()"),
        }
    }
}

/// A callable, by its module and the steps from there. There is at least one step.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Target {
    pub(crate) module: String,
    pub(crate) path: Vec<Step>,
}

impl Target {
    /// As a driver file writes it: also `.path` from the model, and `name` in the script.
    pub(crate) fn in_driver(text: &str) -> Result<Self, ParseHookError> {
        let text = text.trim();
        if text.starts_with(['.', '[']) {
            let path = steps(text).map_err(|problem| ParseHookError::new(text, problem))?;
            Ok(Self { module: MODEL.to_owned(), path })
        } else if text.contains(':') {
            text.parse()
        } else {
            Self::within(MAIN, text).map_err(|problem| ParseHookError::new(text, problem))
        }
    }

    pub(crate) fn is_on_model(&self) -> bool {
        self.module == MODEL
    }

    /// The target as far as its first `length` steps.
    pub(crate) fn start(&self, length: usize) -> String {
        let path: String = self.path.iter().take(length).map(Step::to_string).collect();
        match path.strip_prefix('.') {
            _ if self.is_on_model() => path,
            Some(path) => format!("{}:{path}", self.module),
            None => self.module.clone(),
        }
    }

    fn within(module: &str, path: &str) -> Result<Self, String> {
        Ok(Self { module: module.to_owned(), path: steps(&format!(".{path}"))? })
    }

    fn parse(text: &str) -> Result<Self, String> {
        let (module, path) = text
            .split_once(':')
            .ok_or("put a colon between the module and the name, as in `pkg.model:Talker.step`")?;
        let module = module.trim();
        let is_module =
            |name: &str| !name.is_empty() && name.chars().all(|c| is_word(c) || c == '-');
        if !module.split('.').all(is_module) || module.split('.').skip(1).last() == Some("py") {
            return Err("name the module as `import` does, or `__main__` for the script".to_owned());
        }
        let target = Self::within(module, path.trim())?;
        if target.path.last() == Some(&Step::Call) {
            return Err(
                "leave out the last `()`, or add the attribute of the result to hook".into()
            );
        }
        Ok(target)
    }
}

impl FromStr for Target {
    type Err = ParseHookError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::parse(text).map_err(|problem| ParseHookError::new(text, problem))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.start(self.path.len()))
    }
}

/// Something that a call took or gave: `args[0].device`, `len(result.times)`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Value {
    pub(crate) source: Source,
    path: Vec<Step>,
    length: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Source {
    /// The number 1.
    #[default]
    Call,
    Result,
    Args,
    Kwargs,
}

impl TryFrom<String> for Value {
    type Error = ParseHookError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let measured = text.trim().strip_prefix("len(").and_then(|rest| rest.strip_suffix(')'));
        let (name, rest) = split_word(measured.unwrap_or(&text).trim());
        let source = match name {
            "result" => Source::Result,
            "args" => Source::Args,
            "kwargs" => Source::Kwargs,
            _ => {
                let problem = "start with `result`, `args` or `kwargs`, as in `len(result.times)`";
                return Err(ParseHookError::new(&text, problem));
            }
        };
        let path = steps(rest).map_err(|problem| ParseHookError::new(&text, problem))?;
        Ok(Self { source, path, length: measured.is_some() })
    }
}

fn steps(mut text: &str) -> Result<Vec<Step>, String> {
    let mut steps = Vec::new();
    while !text.is_empty() {
        let (step, rest) = step(text)?;
        if step == Step::Call && steps.last() == Some(&Step::Call) {
            return Err("`()` must be followed by an attribute or an item".to_owned());
        }
        steps.push(step);
        text = rest;
    }
    Ok(steps)
}

fn step(text: &str) -> Result<(Step, &str), String> {
    if let Some(rest) = text.strip_prefix("()") {
        Ok((Step::Call, rest))
    } else if let Some(rest) = text.strip_prefix('.') {
        match split_word(rest) {
            ("", "") => Err("a name is missing at the end".to_owned()),
            ("", rest) => Err(format!("a name is missing before `{rest}`")),
            (name, rest) => Ok((Step::Attribute(name.to_owned()), rest)),
        }
    } else if let Some(rest) = text.strip_prefix('[') {
        let (inside, rest) = rest.split_once(']').ok_or("a `[` is not closed")?;
        let quoted = ['"', '\''].into_iter().find_map(|quote| {
            inside.strip_prefix(quote)?.strip_suffix(quote).filter(|key| !key.contains(quote))
        });
        let item = match (quoted, inside.parse()) {
            (Some(key), _) => Step::Key(key.to_owned()),
            (None, Ok(index)) => Step::Index(index),
            // A shell has taken the quotes.
            (None, _) if split_word(inside) == (inside, "") && !inside.is_empty() => {
                Step::Key(inside.to_owned())
            }
            _ => return Err(format!("`[{inside}]` is neither an index nor a key")),
        };
        Ok((item, rest))
    } else {
        Err(format!("expected `.name`, `[item]` or `()` at `{text}`"))
    }
}

fn split_word(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c| !is_word(c)).unwrap_or(text.len()))
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn each_mistake_has_its_own_remedy() {
        for (text, remedy) in [
            ("work.step", "put a colon"),
            ("src/work.py:step", "as `import` does"),
            ("work.py:step", "as `import` does"),
            (":step", "as `import` does"),
            ("work:", "missing at the end"),
            ("work:a..b", "missing before `.b`"),
            ("work:load()", "leave out the last"),
            ("work:lat[0", "not closed"),
            ("work:lat[1:2]", "neither an index"),
            ("work:load(x).a", "at `(x).a`"),
        ] {
            let message = text.parse::<Target>().unwrap_err().to_string();
            assert!(message.contains(remedy), "{message}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), ..ProptestConfig::default() })]

        #[test]
        fn a_target_prints_as_it_was_written(
            text in r#"[a-o]{1,4}(\.[a-o]{1,4})?:[a-z]{1,4}((\(\))?(\.[a-z_]{1,4}|\[-?[1-9]\]|\["[a-z :.]{0,3}"\])){0,4}"#
        ) {
            prop_assert_eq!(text.parse::<Target>().unwrap().to_string(), text);
        }

        #[test]
        fn what_parses_means_the_same_when_printed(text in r#"[aé]:[aé][a0é.:\[\]()'" -]{0,8}"#) {
            if let Ok(target) = text.parse::<Target>() {
                prop_assert_eq!(target.to_string().parse::<Target>().unwrap(), target);
            }
        }
    }
}
