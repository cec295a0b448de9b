use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::de::DeserializeOwned;

/// Strings are matched too, so that a `NaN` inside one is passed over.
static NON_FINITE_OR_STRING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(NaN|-?Infinity)|"(?:[^"\\]|\\.)*""#).expect("the pattern is valid")
});

/// Parses JSON as Python writes it: `NaN` and `Infinity` are read as `null`. Nesting is limited to
/// 128 levels.
pub fn parse_json<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    if !text.contains("NaN") && !text.contains("Infinity") {
        return serde_json::from_str(text);
    }
    serde_json::from_str(&NON_FINITE_OR_STRING.replace_all(text, |found: &Captures| {
        if found.get(1).is_some() { "null".to_owned() } else { found[0].to_owned() }
    }))
}
