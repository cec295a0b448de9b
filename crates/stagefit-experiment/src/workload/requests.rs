use std::num::NonZeroU32;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Map, Value, json};
use stagefit_units::Bytes;

use crate::Error;

const USUAL_PROMPTS: &str = include_str!("../../data/prompts.txt");
const MAX_TOKENS: u32 = 64;

/// What to ask a server once it is ready.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Requests {
    pub(crate) kind: RequestKind,
    #[serde(default)]
    prompts: Vec<String>,
    pub(crate) sample_rate: Option<NonZeroU32>,
    #[serde(default = "one")]
    pub(crate) warmup: usize,
    #[serde(default)]
    body: Map<String, Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum RequestKind {
    Speech,
    Chat,
    Completion,
}

fn one() -> usize {
    1
}

impl Requests {
    /// The prompts in `file`, or else the workload's own, or else stagefit's.
    pub(crate) fn prompts(&self, file: Option<&Path>) -> Result<Vec<String>, Error> {
        match file {
            Some(file) => read_prompts(file),
            None if self.prompts.is_empty() => Ok(lines(USUAL_PROMPTS)),
            None => Ok(self.prompts.clone()),
        }
    }

    /// The request for one prompt. The workload's `body` replaces keys, and its `null` removes one.
    pub(crate) fn body(&self, prompt: &str, model: Option<&str>) -> Value {
        let usage = json!({"include_usage": true});
        let mut body = match self.kind {
            RequestKind::Speech => {
                let format = if self.sample_rate.is_some() { "pcm" } else { "wav" };
                json!({"input": prompt, "response_format": format, "stream_format": "audio"})
            }
            RequestKind::Chat => {
                let messages = json!([{"role": "user", "content": prompt}]);
                json!({"messages": messages, "max_tokens": MAX_TOKENS, "stream": true, "stream_options": usage})
            }
            RequestKind::Completion => {
                json!({"prompt": prompt, "max_tokens": MAX_TOKENS, "stream": true, "stream_options": usage})
            }
        };
        body["model"] = json!(model);
        if let Some(keys) = body.as_object_mut() {
            keys.extend(self.body.clone());
            keys.retain(|_, value| !value.is_null());
        }
        body
    }
}

pub(crate) fn read_prompts(file: &Path) -> Result<Vec<String>, Error> {
    let prompts = lines(&stagefit_files::read_text(file, Bytes::mib(16))?);
    if prompts.is_empty() {
        Err(Error::invalid(file, "there are no prompts; write one on each line"))
    } else {
        Ok(prompts)
    }
}

fn lines(text: &str) -> Vec<String> {
    text.split(['\n', '\r'])
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .map(str::to_owned)
        .collect()
}
