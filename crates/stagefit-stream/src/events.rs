//! Server-sent events whose data is JSON.

use std::io::{BufRead, Read};

use serde_json::Value;

use crate::Error;

/// Room for several minutes of audio in one event.
const LONGEST_EVENT: usize = 64 << 20;

/// The next event's data; `None` at the end of the stream. An event that reports an error is one.
pub(crate) fn next(stream: &mut impl BufRead) -> Result<Option<Value>, Error> {
    let mut data = String::new();
    loop {
        let mut line = String::new();
        let at_end = stream.take(LONGEST_EVENT as u64).read_line(&mut line)? == 0;
        data.push_str(line.strip_prefix("data:").unwrap_or_default());
        if data.len() + "data:".len() >= LONGEST_EVENT {
            return Err(Error::Malformed("an event is larger than 64 MiB".to_owned()));
        }
        if at_end || (line.trim().is_empty() && !data.trim().is_empty()) {
            break;
        }
    }
    if matches!(data.trim(), "" | "[DONE]") {
        return Ok(None);
    }
    let event: Value = serde_json::from_str(&data)
        .map_err(|error| Error::Malformed(format!("an event is not JSON: {error}")))?;
    match &event["error"] {
        Value::Null => Ok(Some(event)),
        error => Err(Error::Reported(
            error["message"].as_str().map_or_else(|| error.to_string(), str::to_owned),
        )),
    }
}
