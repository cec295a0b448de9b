//! The supervisor process: one thread that launches the command, samples its tree, and ends it.

use std::io::{self, BufReader};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::ExitCode;

use crate::protocol::{self, Launch, SUPERVISE_FLAG};
use crate::{RECORD_FILE, Spec};

mod cleanup;
mod contention;
mod events;
mod gpu;
mod guard;
mod history;
mod isa;
mod launch;
mod libraries;
mod memory;
mod output_index;
mod pin;
mod process;
mod sys;
mod tree;
mod view;
mod watch;

/// Serves as the supervisor of one run, if this process was started as one. Call it first in `main`,
/// and return the status if there is one.
pub fn supervise_if_asked() -> Option<ExitCode> {
    let asked = std::env::args_os().nth(1).is_some_and(|flag| flag == SUPERVISE_FLAG);
    asked.then(|| if supervise().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn supervise() -> io::Result<()> {
    // Under its own name it outlives a kill aimed at the caller's, and can clean up after that.
    rustix::thread::set_name(c"supervisor")?;
    let socket = UnixStream::from(io::stdout().as_fd().try_clone_to_owned()?);
    let spec: Spec = protocol::receive(BufReader::new(&socket))?;
    let mut events = events::Events::new(socket.try_clone()?)?;

    let watch = match watch::Watch::launch(&spec) {
        Ok(watch) => watch,
        Err(reason) => return protocol::send(&socket, &Launch::Refused(reason)),
    };
    // If the caller is gone already, the first event says so.
    let _ = protocol::send(&socket, &watch.launched());
    let record = watch.until_the_end(&mut events);
    stagefit_files::write_json(&spec.folder.join(RECORD_FILE), &record).map_err(io::Error::other)
}
