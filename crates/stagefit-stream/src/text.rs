use crate::client::Response;
use crate::{Error, events};

/// Where in a choice the different endpoints and servers put new text.
const TEXT_FIELDS: [&str; 4] =
    ["/text", "/delta/content", "/delta/reasoning_content", "/delta/reasoning"];

/// An endpoint that streams text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextEndpoint {
    /// `/v1/chat/completions`.
    Chat,
    /// `/v1/completions`.
    Completion,
}

impl TextEndpoint {
    pub(crate) fn path(self) -> &'static str {
        match self {
            Self::Chat => "/v1/chat/completions",
            Self::Completion => "/v1/completions",
        }
    }
}

/// A written answer.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Text {
    /// From sending the request to the first text.
    pub ttft_ms: f64,
    /// The server's own count, or else the number of events with text.
    pub tokens: u64,
    /// The pace after the first token; `None` if the text came in one piece.
    pub tokens_per_s: Option<f64>,
    /// From sending the request to the end of the answer.
    pub wall_s: f64,
}

pub(crate) fn read(mut response: Response) -> Result<Text, Error> {
    if !response.is_events() {
        return Err(Error::Malformed(format!(
            "it is `{}`, not a stream of events",
            response.content_type
        )));
    }
    let (mut first_s, mut last_s, mut pieces, mut counted) = (None, 0.0, 0, None);
    while let Some(event) = events::next(&mut response.body)? {
        let choice = &event["choices"][0];
        if TEXT_FIELDS
            .iter()
            .filter_map(|field| choice.pointer(field)?.as_str())
            .any(|text| !text.is_empty())
        {
            last_s = response.sent.elapsed().as_secs_f64();
            first_s = first_s.or(Some(last_s));
            pieces += 1;
        }
        // A model may end with its first token, which has no text.
        if first_s.is_none() && choice["finish_reason"].is_string() {
            first_s = Some(response.sent.elapsed().as_secs_f64());
        }
        counted = event["usage"]["completion_tokens"].as_u64().or(counted);
    }
    let first_s = first_s.ok_or(Error::Empty)?;
    let tokens = counted.unwrap_or(pieces);
    Ok(Text {
        ttft_ms: first_s * 1e3,
        tokens,
        tokens_per_s: (last_s > first_s)
            .then(|| tokens.saturating_sub(1) as f64 / (last_s - first_s)),
        wall_s: response.sent.elapsed().as_secs_f64(),
    })
}
