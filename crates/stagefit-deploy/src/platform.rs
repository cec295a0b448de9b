//! A platform's overrides: `_apply_platform_overrides` in the engine's `stage_config.py`. The engine
//! applies them to parsed stages; here each lands on the spelling that gives the same stage.

use std::collections::HashMap;

use crate::merge::DEEP_KEYS;
use crate::stage::keys;
use crate::stage::spelling::{self, ENGINE_ARGS, ENGINE_EXTRAS, RUNTIME};
use crate::{Node, Schema, key_path};

/// `document` as the engine sees it on `platform`, without `platforms`.
pub(crate) fn apply(mut document: Node, platform: &str) -> Node {
    let platforms = document.entries_mut().shift_remove("platforms").unwrap_or_default();
    let Some(section) = platforms.get(platform) else { return document };
    if let Some(runner) = section.get("model_runner") {
        document.slot("model_runner").override_with(runner.clone());
    }
    let entries: HashMap<_, _> =
        section.items("stages").iter().map(|entry| (entry.stage_id(), entry)).collect();
    if document.given("stages").is_some() {
        for stage in document.slot("stages").items_mut() {
            for (path, node) in
                entries.get(&stage.stage_id()).into_iter().flat_map(|e| overrides(e))
            {
                apply_override(stage, path[path.len() - 1], node);
            }
        }
    }
    document
}

/// What the engine reads of a platform's entry for a stage, by its path in the entry. An entry with
/// `engine_args` is read as nested throughout, and any other as flat throughout.
pub(crate) fn overrides(entry: &Node) -> Vec<(Vec<&str>, &Node)> {
    let mut found: Vec<(Vec<&str>, &Node)> = Vec::new();
    if let Some(arguments) = entry.get(ENGINE_ARGS) {
        let runtime = keys::RUNTIME_KEYS.iter();
        found.extend(arguments.entries().map(|(k, node)| (vec![ENGINE_ARGS, k.as_str()], node)));
        found.extend(
            runtime.filter_map(|&key| Some((vec![RUNTIME, key], entry.at(&[RUNTIME, key])?))),
        );
    } else {
        found.extend(entry.entries().map(|(key, node)| (vec![key.as_str()], node)));
    }
    found.retain(|(path, node)| match path[path.len() - 1] {
        "stage_id" | RUNTIME => false,
        "devices" | "env" => !node.is_null(),
        _ => true,
    });
    found
}

/// Whether a platform's mapping under `key` adds to the stage's, one level deep.
pub(crate) fn merges(key: &str) -> bool {
    key == "env" || DEEP_KEYS.contains(&key)
}

fn apply_override(stage: &mut Node, key: &str, node: &Node) {
    if key == ENGINE_EXTRAS {
        for (extra, node) in node.entries() {
            if keys::is_field(extra.as_str()) {
                stage.slot(ENGINE_EXTRAS).slot(extra.as_str()).override_with(node.clone());
            } else {
                replace(stage, extra.as_str(), node.clone(), &[ENGINE_EXTRAS]);
            }
        }
        return;
    }
    let mut node = node.clone();
    if merges(key)
        && node.as_map().is_some()
        && let Some(present) = spelling::effective(stage, Schema::Stages, key)
    {
        let mut merged = present.into_owned();
        for (key, node) in node.into_entries() {
            merged.entries_mut().entry(key).or_default().override_with(node);
        }
        node = merged;
    }
    replace(stage, key, node, &[]);
}

/// Puts `node` in place of every spelling of `key` that the override replaces, or else under `home`.
fn replace(stage: &mut Node, key: &str, node: Node, home: &[&str]) {
    let mut present = spelling::containers(Schema::Stages, key).to_vec();
    present.retain(|container| !spelling::is_namesake(container, key));
    present.retain(|container| stage.at(container).is_some_and(|inner| inner.get(key).is_some()));
    for container in present.iter().skip(1) {
        if let Ok(inner) = stage.reach(&key_path::owned(container)) {
            inner.entries_mut().shift_remove(key);
        }
    }
    if let Ok(inner) = stage.reach(&key_path::owned(present.first().unwrap_or(&home))) {
        inner.slot(key).override_with(node);
    }
}

/// Where the engine would read `key` in a platform's entry for a stage.
pub(crate) fn home<'k>(entry: &Node, key: &'k str) -> Vec<&'k str> {
    match entry.get(ENGINE_ARGS) {
        None => vec![key],
        Some(_) if keys::RUNTIME_KEYS.contains(&key) => vec![RUNTIME, key],
        Some(_) => vec![ENGINE_ARGS, key],
    }
}
