//! The caller's side of a run.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufReader, ErrorKind, IsTerminal, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{self, Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};

use crate::protocol::{self, Launch, Order, SUPERVISE_FLAG};
use crate::{Error, Interrupt, LOG_FILE, Record, Spec};

const POLL: Duration = Duration::from_millis(100);
/// The most output to echo between two looks for an interrupt.
const ECHO_BYTES: u64 = 4 << 20;

/// A supervised process tree. Dropping it ends the tree.
#[derive(Debug)]
pub struct Run {
    supervisor: Child,
    socket: UnixStream,
    interrupt: Interrupt,
    folder: PathBuf,
    pid: i32,
    started_at: f64,
    ended: bool,
}

/// The absolute path of a program, found as a shell in `working_dir` would find it. Links are not
/// followed, since a virtual environment's interpreter is one.
pub fn find_program(
    program: &OsStr,
    search_path: Option<&OsStr>,
    working_dir: Option<&Path>,
) -> Result<PathBuf, Error> {
    let missing = || Error::NoProgram { program: program.into() };
    let working_dir =
        path::absolute(working_dir.unwrap_or(Path::new("."))).map_err(|_| missing())?;
    let search_path = search_path.map(OsStr::to_owned).or_else(|| std::env::var_os("PATH"));
    which::which_in(program, search_path, working_dir).map_err(|_| missing())
}

impl Run {
    /// Launches the command. When `interrupt` is raised, the waiting methods end the tree.
    pub fn start(spec: &Spec, interrupt: &Interrupt) -> Result<Self, Error> {
        let program = spec
            .command
            .first()
            .ok_or_else(|| Error::Refused("the command is empty".to_owned()))?;
        find_program(program, spec.var("PATH").as_deref(), spec.working_dir.as_deref())?;

        let (socket, far_end) = UnixStream::pair()?;
        // The tree is not in the terminal's foreground group, so reading the terminal would stop it.
        let stdin = if spec.inherit_stdin && !io::stdin().is_terminal() {
            Stdio::inherit()
        } else {
            Stdio::null()
        };
        let supervisor = Command::new(own_program()?)
            .arg0("supervisor")
            .arg(SUPERVISE_FLAG)
            .stdin(stdin)
            .stdout(OwnedFd::from(far_end))
            .process_group(0)
            .spawn()?;
        let folder = spec.folder.clone();
        let mut run = Self {
            supervisor,
            socket,
            interrupt: interrupt.clone(),
            folder,
            pid: 0,
            started_at: 0.0,
            ended: false,
        };
        protocol::send(&run.socket, spec)?;
        match protocol::receive(BufReader::with_capacity(1, &run.socket))? {
            Launch::Started { pid, started_at } => (run.pid, run.started_at) = (pid, started_at),
            Launch::Refused(reason) => return Err(Error::Refused(reason)),
        }
        Ok(run)
    }

    /// The launch, in Unix seconds.
    pub fn started_at(&self) -> f64 {
        self.started_at
    }

    /// Waits up to `timeout`, and says whether the whole tree has ended.
    pub fn wait_for(&mut self, timeout: Duration) -> bool {
        if self.interrupt.take_new() {
            self.order(Order::Interrupt);
        }
        if !self.ended {
            let timeout = Some(timeout.max(Duration::from_micros(1)));
            let heard =
                self.socket.set_read_timeout(timeout).and_then(|()| self.socket.read(&mut [0]));
            self.ended = !heard.is_err_and(|error| {
                matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
            });
        }
        self.ended
    }

    /// Waits for the tree to end.
    pub fn wait(mut self) -> Result<Record, Error> {
        while !self.wait_for(POLL) {}
        if !self.supervisor.wait()?.success() {
            if let Some(group) = Pid::from_raw(self.pid) {
                // The group may be gone already, which is the aim.
                let _ = kill_process_group(group, Signal::KILL);
            }
            return Err(Error::SupervisorLost);
        }
        Record::load(&self.folder)
    }

    /// Waits for the tree to end, copying its output to `console` as it comes. If the console
    /// closes, the run goes on.
    pub fn wait_echoing(mut self, mut console: impl Write) -> Result<Record, Error> {
        let log = File::open(self.folder.join(LOG_FILE))?;
        let mut behind = false;
        loop {
            let ended = self.wait_for(if behind { Duration::ZERO } else { POLL });
            let copied = io::copy(&mut (&log).take(ECHO_BYTES), &mut console)
                .and_then(|count| console.flush().map(|()| count));
            behind = copied.as_ref().is_ok_and(|&count| count == ECHO_BYTES);
            if copied.is_err() || (ended && (!behind || self.interrupt.signal().is_some())) {
                return self.wait();
            }
        }
    }

    /// Ends a tree that has done its job, such as a server. Its status is `Ok` unless it had
    /// already ended in another way.
    pub fn finish(self) -> Result<Record, Error> {
        let interrupted = self.interrupt.take_new();
        self.order(if interrupted { Order::Interrupt } else { Order::Finish });
        self.wait()
    }

    fn order(&self, order: Order) {
        // A supervisor that has gone needs no orders.
        let _ = (&self.socket).write_all(&[order as u8]);
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        let _ = self.socket.shutdown(Shutdown::Write);
        let _ = self.supervisor.wait();
    }
}

/// The kernel's link still works after a rebuild has replaced the file, but an emulator cannot
/// follow it, so it comes second.
fn own_program() -> io::Result<PathBuf> {
    std::env::current_exe().map(|path| if path.exists() { path } else { "/proc/self/exe".into() })
}
