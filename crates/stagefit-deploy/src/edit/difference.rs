//! Where two documents differ.

use crate::value::Source;
use crate::{Node, Value, key_path};

/// One place where a document is not as wanted.
pub(super) struct Difference<'a> {
    pub(super) path: Vec<String>,
    pub(super) present: Option<&'a Node>,
    pub(super) wanted: Option<&'a Node>,
}

/// The smallest values that differ, in the order of `wanted`.
pub(super) fn between<'a>(present: &'a Node, wanted: &'a Node) -> Vec<Difference<'a>> {
    let mut found = Vec::new();
    compare(Some(present), Some(wanted), &mut Vec::new(), &mut found);
    found
}

fn compare<'a>(
    present: Option<&'a Node>,
    wanted: Option<&'a Node>,
    path: &mut Vec<String>,
    found: &mut Vec<Difference<'a>>,
) {
    let children: Vec<_> = match (present.map(Node::value), wanted.map(Node::value)) {
        (Some(Value::Map(present)), Some(Value::Map(wanted))) => {
            let extra = present.keys().filter(|&key| !wanted.contains_key(key));
            let keys = wanted.keys().chain(extra);
            keys.map(|key| (key.as_str().to_owned(), present.get(key), wanted.get(key))).collect()
        }
        (Some(Value::List(present)), Some(Value::List(wanted)))
            if lines_up(present, wanted, path) =>
        {
            let step = |at, item| key_path::item_step(path, at, item);
            let items = wanted.iter().enumerate();
            items.map(|(at, item)| (step(at, item), present.get(at), Some(item))).collect()
        }
        _ if present.zip(wanted).is_some_and(|(present, wanted)| agrees(present, wanted)) => return,
        _ => return found.push(Difference { path: path.clone(), present, wanted }),
    };
    for (step, present, wanted) in children {
        path.push(step);
        compare(present, wanted, path, found);
        path.pop();
    }
}

/// Whether the lists can be compared item by item. A list of stages may have grown.
fn lines_up(present: &[Node], wanted: &[Node], path: &[String]) -> bool {
    if key_path::is_stage_list(path) {
        let same_ids = present.iter().zip(wanted).all(|(a, b)| a.stage_id() == b.stage_id());
        same_ids && present.len() <= wanted.len()
    } else {
        present.len() == wanted.len()
    }
}

fn agrees(present: &Node, wanted: &Node) -> bool {
    match (&present.source, &wanted.source) {
        (Source::Resolved { written, .. }, Source::Unresolved) => wanted.as_str() == Some(written),
        (_, Source::Unresolved) => false,
        _ => present == wanted,
    }
}
