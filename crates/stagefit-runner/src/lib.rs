//! Run one process tree inside limits, sample it, and leave nothing behind.
