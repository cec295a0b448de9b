//! What an experiment finds, and how it is stored.

mod advice;
mod comparison;
mod request;
mod requirements;
mod row;
mod summary;
mod table;
mod verdict;

pub(crate) use advice::advice;
pub use comparison::{Change, Comparison};
pub(crate) use request::REQUESTS_FILE;
pub use request::Request;
pub use requirements::Requirements;
pub use row::{ImportTimes, Row};
pub use summary::{SUMMARY_FILE, Summary};
pub(crate) use verdict::{Budget, Peaks};
pub use verdict::{MemoryVerdict, Pool, PoolKind};
