use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};

use crate::protocol::Order;

/// What ends a wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Event {
    /// The time passed, or a child changed state.
    Tick,
    Finish,
    Interrupt,
    /// The supervisor itself was signalled, as a service manager does to every process of a job.
    Signalled,
    CallerGone,
}

pub(super) struct Events {
    caller: Option<UnixStream>,
    children: UnixStream,
    signals: UnixStream,
}

impl Events {
    pub(super) fn new(caller: UnixStream) -> io::Result<Self> {
        let woken_by = |signals: &[i32]| {
            let (reader, writer) = UnixStream::pair()?;
            for &signal in signals {
                signal_hook::low_level::pipe::register(signal, writer.try_clone()?)?;
            }
            Ok::<_, io::Error>(reader)
        };
        Ok(Self {
            caller: Some(caller),
            children: woken_by(&[SIGCHLD])?,
            signals: woken_by(&[SIGINT, SIGTERM, SIGHUP])?,
        })
    }

    pub(super) fn next(&mut self, timeout: Duration) -> Event {
        let sources = [Some(&self.children), Some(&self.signals), self.caller.as_ref()];
        let mut watched: Vec<_> = sources
            .into_iter()
            .flatten()
            .map(|source| PollFd::new(source, PollFlags::IN))
            .collect();
        // A poll that a signal cut short has nothing ready, and the next one finds it.
        let _ = poll(&mut watched, Timespec::try_from(timeout).ok().as_ref());
        let ready = |source: usize| watched.get(source).is_some_and(|fd| !fd.revents().is_empty());

        if ready(0) {
            let _ = (&self.children).read(&mut [0; 256]);
        }
        if ready(1) {
            let _ = (&self.signals).read(&mut [0; 256]);
            return Event::Signalled;
        }
        let Some(mut caller) = self.caller.as_ref().filter(|_| ready(2)) else {
            return Event::Tick;
        };
        let mut order = [0];
        match caller.read(&mut order) {
            Ok(1) if order[0] == Order::Finish as u8 => Event::Finish,
            Ok(1) => Event::Interrupt,
            _ => {
                self.caller = None;
                Event::CallerGone
            }
        }
    }
}
