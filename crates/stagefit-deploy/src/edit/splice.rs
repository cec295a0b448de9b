//! The smallest change to a file's text that makes one path read as wanted. Whether it did, and
//! whether it changed anything else, is for the caller to check.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use libyaml_safer::ScalarStyle;

use crate::yaml::syntax::{Entry, Kind, Syntax, line_start};
use crate::yaml::{self, Writer};
use crate::{Key, Node, Value};

const WRITER: Writer = Writer::PORTABLE;

/// Bytes to replace, and their replacement with `\n` for line ends.
struct Splice(Range<usize>, String);

/// `text`, changed so that the value at `path` is that of the `wanted` document.
pub(super) fn apply(text: &str, root: Option<&Syntax>, wanted: &Node, path: &[String]) -> String {
    let Splice(bytes, new) = match root.filter(|root| !root.bytes.is_empty()) {
        Some(root) => Editor { text, path }.descend(root, wanted, 0),
        None if yaml::ends_line(text) => insert(text.len(), WRITER.document(wanted)),
        None => insert(text.len(), format!("\n{}", WRITER.document(wanted))),
    };
    let line_end = match text.find(['\r', '\n']).map(|at| &text[at..]) {
        Some(rest) if rest.starts_with("\r\n") => "\r\n",
        Some(rest) => &rest[..1],
        None => "\n",
    };
    [&text[..bytes.start], &new.replace('\n', line_end), &text[bytes.end..]].concat()
}

fn insert(at: usize, new: String) -> Splice {
    Splice(at..at, new)
}

struct Editor<'a> {
    text: &'a str,
    path: &'a [String],
}

impl Editor<'_> {
    /// `syntax` and `wanted` are the values at the first `depth` steps of the path.
    fn descend(&self, syntax: &Syntax, wanted: &Node, depth: usize) -> Splice {
        let Some(step) = self.path.get(depth) else { return self.replace(syntax, wanted) };
        match (&syntax.kind, &wanted.value) {
            (Kind::Map(entries), Value::Map(wanted_entries)) => {
                let written = entries.iter().find(|entry| key_of(entry).as_ref() == Some(step));
                match (written, wanted_entries.get_key_value(step.as_str())) {
                    (Some(entry), Some((_, child))) => self.descend(&entry.value, child, depth + 1),
                    (None, Some((key, child))) => self.add_entry(syntax, entries, key, child),
                    (None, None) => self.spell_out_merge(syntax, entries, wanted),
                    (Some(_), None) => self.replace(syntax, wanted),
                }
            }
            (Kind::List(items), Value::List(wanted_items)) => {
                match wanted.position(&self.path[..depth], step).map(|at| (items.get(at), at)) {
                    Some((Some(item), at)) => self.descend(item, &wanted_items[at], depth + 1),
                    Some((None, at)) => {
                        self.add_item(syntax, items.last().map(|i| &**i), &wanted_items[at])
                    }
                    None => self.replace(syntax, wanted),
                }
            }
            // The alias stays, as a merge under the one key that now differs.
            (Kind::Alias(target), Value::Map(wanted_entries))
                if matches!(target.kind, Kind::Map(_)) =>
            {
                let Some((key, child)) = wanted_entries.get_key_value(step.as_str()) else {
                    return self.replace(syntax, wanted);
                };
                let (alias, entry) =
                    (&self.text[syntax.bytes.clone()], WRITER.inline_entry(key, child));
                Splice(syntax.bytes.clone(), format!("{{<<: {alias}, {entry}}}"))
            }
            _ => self.replace(syntax, wanted),
        }
    }

    fn replace(&self, old: &Syntax, new: &Node) -> Splice {
        let mut bytes = old.bytes.clone();
        let is_block = !old.flow && matches!(old.kind, Kind::Map(_) | Kind::List(_));
        let is_same_kind = matches!(old.kind, Kind::Map(_)) == new.as_map().is_some();
        if is_block && is_same_kind && WRITER.has_children(new) {
            return Splice(bytes.clone(), WRITER.block(new, self.column(bytes.start)));
        }
        if old.tag.is_some() {
            let tag = self.text[..bytes.start].rfind('!').unwrap_or(bytes.start);
            bytes.start = self.text[..tag].trim_end_matches('!').len();
        }
        let before = self.text[..bytes.start].trim_end();
        let new = requoted(WRITER.inline(new), old, new);
        if (is_block || bytes.is_empty())
            && before.ends_with(':')
            && !self.is_in_comment(before.len())
        {
            Splice(before.len()..bytes.end, format!(" {new}"))
        } else if is_block {
            // A list may stand in its key's column, which nothing else may.
            Splice(bytes, format!("  {new}"))
        } else if bytes.is_empty() {
            Splice(bytes, format!(" {new}"))
        } else {
            Splice(bytes, new)
        }
    }

    fn add_entry(&self, map: &Syntax, entries: &[Entry], key: &Key, node: &Node) -> Splice {
        let last = entries.last().map(|entry| &*entry.value);
        if map.flow {
            return add_in_brackets(map, last, &WRITER.inline_entry(key, node));
        }
        let column = self.column(map.bytes.start);
        self.add_line(map, column, &WRITER.entry(key, node, column))
    }

    fn add_item(&self, sequence: &Syntax, last: Option<&Syntax>, node: &Node) -> Splice {
        if sequence.flow {
            return add_in_brackets(sequence, last, &WRITER.inline(node));
        }
        let column = self.column(sequence.bytes.start);
        self.add_line(sequence, column, &WRITER.item(node, column))
    }

    /// Adds to the end of a block, after any comments that are indented as part of its last value.
    fn add_line(&self, block: &Syntax, column: usize, new: &str) -> Splice {
        let end_of_line =
            |at: usize| self.text[at..].find(['\r', '\n']).map_or(self.text.len(), |n| at + n);
        let mut at = end_of_line(block.bytes.end);
        loop {
            let next = self.text.len() - self.text[at..].trim_start().len();
            if !self.text[next..].starts_with('#') || self.column(next) <= column {
                return insert(at, format!("\n{:column$}{new}", ""));
            }
            at = end_of_line(next);
        }
    }

    /// No key can be taken out of a merge, so what the merge should give is written in its place.
    fn spell_out_merge(&self, map: &Syntax, entries: &[Entry], wanted: &Node) -> Splice {
        let mut merges = entries.iter().filter(|entry| entry.is_merge());
        let (Some(merge), None) = (merges.next(), merges.next()) else {
            return self.replace(map, wanted);
        };
        let written: Vec<_> = entries.iter().filter_map(key_of).collect();
        let mut inherited = wanted.clone();
        inherited.entries_mut().retain(|key, _| !written.iter().any(|own| own == key.as_str()));
        self.replace(&merge.value, &inherited)
    }

    fn column(&self, byte: usize) -> usize {
        self.text[line_start(self.text, byte)..byte].chars().count()
    }

    fn is_in_comment(&self, byte: usize) -> bool {
        self.text[line_start(self.text, byte)..byte].contains('#')
    }
}

fn add_in_brackets(collection: &Syntax, last: Option<&Syntax>, new: &str) -> Splice {
    match last {
        Some(last) => insert(last.bytes.end, format!(", {new}")),
        None => insert(collection.bytes.start + 1, new.to_owned()),
    }
}

/// A new text takes the quotes of the old one, where they need no escapes.
fn requoted(written: String, old: &Syntax, new: &Node) -> String {
    let bare = written.trim_matches('"');
    match old.kind {
        _ if new.as_str().is_none() || bare.contains(['\\', '\'']) => written,
        Kind::Scalar(_, ScalarStyle::SingleQuoted) => format!("'{bare}'"),
        Kind::Scalar(_, ScalarStyle::DoubleQuoted) => format!("\"{bare}\""),
        _ => written,
    }
}

/// The step that names an entry; none for a merge.
fn key_of(entry: &Entry) -> Option<String> {
    let nowhere: Arc<Path> = Path::new("").into();
    let key = yaml::key(&entry.key, &nowhere).ok().filter(|_| !entry.is_merge())?;
    Some(key.spelling)
}
