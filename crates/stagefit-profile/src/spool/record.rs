//! One event, as `spool.py` packs it in the machine's own byte order.
//!
//! | Bytes | Field |
//! |---|---|
//! | 0..4 | the kind in the low 8 bits (0 is an unused slot), and the site above them |
//! | 4..8 | the number of a generator or coroutine |
//! | 8..16 | the thread |
//! | 16..24 | `CLOCK_MONOTONIC` in nanoseconds, or a count as a double |

pub(super) const RECORD_BYTES: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Record {
    Event(Event),
    Count { site: u32, amount: f64 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Event {
    pub(super) kind: Kind,
    pub(super) site: u32,
    pub(super) serial: u32,
    pub(super) thread: u64,
    pub(super) at_ns: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A function is called.
    Enter,
    /// It returns or raises.
    Exit,
    /// A generator or coroutine takes its thread.
    Run,
    /// It gives the thread up to await something, and its clock runs on.
    Wait,
    /// It gives the thread back to its caller, and its clock stops.
    Pause,
    /// It will not run again.
    End,
}

impl Record {
    pub(super) fn decode(bytes: &[u8; RECORD_BYTES]) -> Option<Self> {
        let half = |at: usize| Some(u32::from_ne_bytes(*bytes[at..].first_chunk()?));
        let word = |at: usize| Some(u64::from_ne_bytes(*bytes[at..].first_chunk()?));
        let (site, last) = (half(0)? >> 8, word(16)?);
        let kind = match half(0)? & 0xff {
            7 => return Some(Self::Count { site, amount: f64::from_bits(last) }),
            // The process was killed in the middle of this record.
            _ if last == 0 => return None,
            1 => Kind::Enter,
            2 => Kind::Exit,
            3 => Kind::Run,
            4 => Kind::Wait,
            5 => Kind::Pause,
            6 => Kind::End,
            _ => return None,
        };
        Some(Self::Event(Event { kind, site, serial: half(4)?, thread: word(8)?, at_ns: last }))
    }
}
