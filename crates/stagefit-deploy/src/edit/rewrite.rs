//! One value set in a file's text, and checked by reading the result again.

use std::collections::HashSet;
use std::sync::Arc;

use super::{difference, splice};
use crate::file::File;
use crate::stage::keys;
use crate::value::Source;
use crate::{Deploy, Error, Node, key_path, merge};

/// The most values that one edit may have to keep from following it.
const MOST_SPLICES: usize = 256;

/// `deploy` with `node` at `path`. The keys that shared the old value, and were given a copy of it
/// to keep, are added to `pinned`.
pub(super) fn set(
    deploy: &Deploy,
    path: &[String],
    node: &Node,
    pinned: &mut Vec<String>,
) -> Result<Deploy, Error> {
    let refuse = |problem| cannot_edit(deploy, path, problem);
    let mut wanted = deploy.flat.clone();
    *wanted.reach(path).map_err(refuse)? = node.clone();

    let whole = merge::replaced_whole(path, &wanted, deploy.engine_version());
    let mut own = deploy.file.root.clone();
    if own.at(whole).is_some() {
        *own.reach(path).map_err(refuse)? = node.clone();
    } else {
        *own.reach(whole).map_err(refuse)? = wanted.at(whole).cloned().unwrap_or_default();
    }

    // A top-level key that the engine does not read is there to be shared, so its users follow it.
    let is_shared = !keys::top_level().any(|known| known == path[0]);
    let scope = if is_shared { &path[..1] } else { &[] };
    let (file, spliced) = converge(deploy, &own, path, scope)?;
    let elsewhere = |other: &Vec<String>| !other.starts_with(path) && !path.starts_with(other);
    pinned.extend(spliced.into_iter().filter(elsewhere).map(|other| key_path::join(&other)));

    let edited = Deploy::assemble(file, Arc::clone(&deploy.bases), deploy.options.clone());
    if !deploy.bases.is_empty() {
        // Merging gives every platform a list of stages.
        wanted = merge::documents(wanted, Node::default(), deploy.engine_version());
    }
    let differences = difference::between(&edited.flat, &wanted);
    match differences.iter().find(|found| found.path.starts_with(scope)) {
        None => Ok(edited),
        Some(found) => Err(refuse(format!(
            "`{}` would still be merged in from the base; set single keys, or flatten the file",
            key_path::join(&found.path)
        ))),
    }
}

/// Splices the file until all of it under `scope` reads as `wanted`. The first splice sets the
/// value; any others undo what it did elsewhere through an anchor or an interpolation.
fn converge(
    deploy: &Deploy,
    wanted: &Node,
    path: &[String],
    scope: &[String],
) -> Result<(File, Vec<Vec<String>>), Error> {
    let refuse = |problem| cannot_edit(deploy, path, problem);
    let mut file = deploy.file.clone();
    // An interpolation is replaced even if it gives the wanted value today.
    let interpolated = |node: &Node| matches!(node.source, Source::Resolved { .. });
    let mut forced = file.root.at(path).is_some_and(interpolated).then(|| path.to_vec());
    let (mut spliced, mut seen) = (Vec::new(), HashSet::new());
    loop {
        let next = forced.take().or_else(|| {
            let differences = difference::between(&file.root, wanted).into_iter();
            differences.map(|found| found.path).find(|found| found.starts_with(scope))
        });
        let Some(next) = next else { return Ok((file, spliced)) };
        if !seen.insert(next.clone()) || spliced.len() == MOST_SPLICES {
            let key = key_path::join(&next);
            return Err(refuse(format!(
                "`{key}` would not read as intended; edit the file by hand"
            )));
        }
        let (mark, body) = file.mark_and_body();
        let text = mark.to_owned() + &splice::apply(body, file.syntax()?.as_deref(), wanted, &next);
        file = File::parse(text, file.path, &deploy.options)
            .map_err(|error| refuse(format!("the file would no longer load ({error})")))?;
        spliced.push(next);
    }
}

fn cannot_edit(deploy: &Deploy, path: &[String], problem: String) -> Error {
    Error::CannotEdit { file: deploy.path().to_owned(), key: key_path::join(path), problem }
}
