//! What a caller and its supervisor say over their socket: a `Spec`, a `Launch` in reply, then any
//! number of `Order`s. The supervisor closes the socket when it has written the record.

use std::io::{self, BufRead, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The only argument of a program that is started as a supervisor.
pub(crate) const SUPERVISE_FLAG: &str = "--supervise-one-run";

#[derive(Serialize, Deserialize)]
pub(crate) enum Launch {
    Started { pid: i32, started_at: f64 },
    Refused(String),
}

/// One byte each, so that the supervisor never waits for the rest of one.
#[derive(Clone, Copy)]
#[repr(u8)]
pub(crate) enum Order {
    Finish = b'f',
    /// A second one cuts the grace period short.
    Interrupt = b'i',
}

pub(crate) fn send(mut socket: impl Write, message: &impl Serialize) -> io::Result<()> {
    socket.write_all((serde_json::to_string(message)? + "\n").as_bytes())
}

pub(crate) fn receive<T: DeserializeOwned>(mut socket: impl BufRead) -> io::Result<T> {
    let mut line = String::new();
    socket.read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}
