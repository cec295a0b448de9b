use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

/// A shared note that the user wants to stop. The default one is never raised by a signal.
#[derive(Clone, Debug, Default)]
pub struct Interrupt {
    signal: Arc<AtomicUsize>,
    unanswered: Arc<AtomicBool>,
}

impl Interrupt {
    /// One that SIGINT, SIGTERM and SIGHUP raise. From now on those signals do not end this process.
    pub fn from_signals() -> io::Result<Self> {
        let interrupt = Self::default();
        for signal in [SIGINT, SIGTERM, SIGHUP] {
            if signal == SIGHUP && is_ignored(signal) {
                continue; // Under nohup.
            }
            signal_hook::flag::register_usize(
                signal,
                Arc::clone(&interrupt.signal),
                signal as usize,
            )?;
            signal_hook::flag::register(signal, Arc::clone(&interrupt.unanswered))?;
        }
        Ok(interrupt)
    }

    /// Raises it as `signal` would.
    pub fn raise(&self, signal: u8) {
        self.signal.store(signal.into(), Ordering::SeqCst);
        self.unanswered.store(true, Ordering::SeqCst);
    }

    /// The latest signal, once raised.
    pub fn signal(&self) -> Option<u8> {
        u8::try_from(self.signal.load(Ordering::SeqCst)).ok().filter(|&signal| signal != 0)
    }

    /// Whether it was raised since this was last asked.
    pub(crate) fn take_new(&self) -> bool {
        self.unanswered.swap(false, Ordering::SeqCst)
    }
}

fn is_ignored(signal: i32) -> bool {
    let status = procfs::process::Process::myself().and_then(|process| process.status());
    status.is_ok_and(|status| status.sigign & (1 << (signal - 1)) != 0)
}
