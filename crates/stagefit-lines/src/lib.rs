//! The lines of an inference engine's log: where each ends, who printed it and when, and which
//! keywords it holds. This is the work that is done for every line of a log of gigabytes.
//!
//! ```
//! use stagefit_lines::{Clock, Header, for_each_line};
//!
//! let log = "(EngineCore pid=61) INFO 05-04 10:00:00 Loading\n\
//!            (EngineCore pid=61) INFO 05-04 10:00:42 Loaded";
//! let mut clock = Clock::default();
//! let mut seen = Vec::new();
//! for_each_line(&mut log.as_bytes(), &mut |line| {
//!     let header = Header::of(line.text);
//!     seen.push((header.prefix().pid, clock.read(&header)));
//! })?;
//! assert_eq!(seen[1], (Some(61), seen[0].1 + 42.0));
//! # Ok::<(), std::io::Error>(())
//! ```

mod clock;
mod header;
mod keywords;
mod lines;

pub use clock::{Clock, STAMP_S, ZONE_STEP_S};
pub use header::{Elapsed, Header, Prefix, Stamp, leading_number};
pub use keywords::Keywords;
pub use lines::{Line, for_each_line};
