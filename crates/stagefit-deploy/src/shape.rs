//! The structure that the engine's loader takes for granted, checked in each file before it is
//! merged, so that a mistake is reported on its own line.

use std::collections::HashMap;

use crate::stage::spelling::CONTAINERS;
use crate::{Error, Node};

pub(crate) fn check(root: &Node) -> Result<(), Error> {
    if root.as_map().is_none() {
        return Err(root.wrong_type("a deploy file", "a mapping with keys such as `stages`"));
    }
    if let Some(base) = root.given("base_config").filter(|base| base.as_str().is_none()) {
        return Err(base.wrong_type("`base_config`", "the path of one file"));
    }
    if root.get("stage_args").is_none() {
        mapping(root, "connectors")?;
    }
    mapping(root, "platforms")?;
    stage_list(root, "stages")?;
    stage_list(root, "stage_args")?;
    let Some(platforms) = root.get("platforms") else { return Ok(()) };
    platforms.entries().try_for_each(|(name, section)| {
        mapping(platforms, name.as_str())?;
        stage_list(section, "stages")
    })
}

fn mapping(parent: &Node, key: &str) -> Result<(), Error> {
    match parent.given(key) {
        Some(node) if node.as_map().is_none() => {
            Err(node.wrong_type(format!("`{key}`"), "a mapping"))
        }
        _ => Ok(()),
    }
}

fn stage_list(parent: &Node, key: &str) -> Result<(), Error> {
    let Some(list) = parent.given(key) else { return Ok(()) };
    let expected = "a list whose items start as `- stage_id: 0` does";
    let stages = list.as_list().ok_or_else(|| list.wrong_type(format!("`{key}`"), expected))?;
    let mut first_lines = HashMap::with_capacity(stages.len());
    for stage in stages {
        let (Some(at), Some(_)) = (&stage.origin, stage.as_map()) else {
            return Err(stage.wrong_type("a stage", "a mapping with a `stage_id`"));
        };
        let written = stage.get("stage_id").ok_or_else(|| Error::NoStageId { at: at.clone() })?;
        let not_whole = || written.wrong_type("`stage_id`", "a whole number from 0");
        let id = stage.stage_id().ok_or_else(not_whole)?;
        if let Some(first_line) = first_lines.insert(id, at.line) {
            return Err(Error::RepeatedStage { at: at.clone(), id, first_line });
        }
        CONTAINERS.iter().try_for_each(|container| mapping(stage, container))?;
    }
    Ok(())
}
