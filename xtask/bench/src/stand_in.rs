//! A chat server whose timing is known. It is one thread, so that it leaves a core to its callers.
//!
//! It is late itself when it waits for a CPU. So each answer gives, as its `prompt_tokens`, the
//! microseconds from the reading of its request to the sending of its first token.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::io::{ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

pub(crate) const FIRST_TOKEN: Duration = Duration::from_millis(100);
const BETWEEN_TOKENS: Duration = Duration::from_millis(50);
/// Answers differ in length, as real ones do, so that callers do not stay in step.
const TOKENS: std::ops::Range<usize> = 20..61;
const MOST_STREAMS: i32 = 2048;
const IDLE: Duration = Duration::from_micros(200);
const HEAD: &str =
    "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n";
const TOKEN: &str = "data: {\"choices\":[{\"index\":0,\"delta\":{\"content\":\" word\"}}]}\n\n";

/// It serves until it is dropped.
pub(crate) struct StandIn {
    pub(crate) address: SocketAddr,
    is_dropped: Arc<AtomicBool>,
}

impl StandIn {
    pub(crate) fn start() -> anyhow::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        rustix::net::listen(&listener, MOST_STREAMS)?;
        // Growing the table of descriptors later would stall the first answers.
        rustix::io::fcntl_dupfd_cloexec(&listener, MOST_STREAMS)?;
        listener.set_nonblocking(true)?;
        let stand_in = Self { address: listener.local_addr()?, is_dropped: Arc::default() };
        let is_dropped = Arc::clone(&stand_in.is_dropped);
        thread::spawn(move || {
            let mut server = Server::default();
            while !is_dropped.load(Ordering::Relaxed) {
                server.accept(&listener);
                server.read_requests();
                server.send_tokens();
                thread::sleep(IDLE);
            }
        });
        Ok(stand_in)
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        self.is_dropped.store(true, Ordering::Relaxed);
    }
}

#[derive(Default)]
struct Server {
    reading: Vec<(TcpStream, Vec<u8>)>,
    answering: HashMap<usize, Answer>,
    due: BinaryHeap<Reverse<(Instant, usize)>>,
    answers: usize,
}

struct Answer {
    stream: TcpStream,
    tokens: usize,
    sent: usize,
    asked: Instant,
    held: Duration,
}

impl Server {
    fn accept(&mut self, listener: &TcpListener) {
        while let Ok((stream, _)) = listener.accept() {
            if stream.set_nonblocking(true).and_then(|()| stream.set_nodelay(true)).is_ok() {
                self.reading.push((stream, Vec::new()));
            }
        }
    }

    fn read_requests(&mut self) {
        for (mut stream, mut request) in std::mem::take(&mut self.reading) {
            if !stream.read_to_end(&mut request).is_err_and(|it| it.kind() == ErrorKind::WouldBlock)
            {
                continue;
            }
            if request.starts_with(b"GET") && request.ends_with(b"\r\n\r\n") {
                let _ = stream.write_all(HEAD.as_bytes());
            } else if request.ends_with(b"}") {
                self.answers += 1;
                let tokens = TOKENS.start + self.answers * 17 % TOKENS.len();
                let asked = Instant::now();
                let answer = Answer { stream, tokens, sent: 0, asked, held: Duration::ZERO };
                self.answering.insert(self.answers, answer);
                self.due.push(Reverse((asked + FIRST_TOKEN, self.answers)));
            } else {
                self.reading.push((stream, request));
            }
        }
    }

    fn send_tokens(&mut self) {
        let now = Instant::now();
        while let Some(&Reverse((due, number))) = self.due.peek().filter(|next| next.0.0 <= now) {
            self.due.pop();
            let Some(answer) = self.answering.get_mut(&number) else { continue };
            answer.sent += 1;
            let is_last = answer.sent == answer.tokens;
            let mut head = "";
            if answer.sent == 1 {
                (head, answer.held) = (HEAD, answer.asked.elapsed());
            }
            let end = if is_last { ending(answer) } else { String::new() };
            if answer.stream.write_all([head, TOKEN, &end].concat().as_bytes()).is_err() || is_last
            {
                self.answering.remove(&number);
            } else {
                self.due.push(Reverse((due + BETWEEN_TOKENS, number)));
            }
        }
    }
}

fn ending(answer: &Answer) -> String {
    let (held_us, tokens) = (answer.held.as_micros() as u64, answer.tokens);
    let usage = serde_json::json!({"choices": [], "usage": {"prompt_tokens": held_us, "completion_tokens": tokens}});
    format!("data: {usage}\n\ndata: [DONE]\n\n")
}
