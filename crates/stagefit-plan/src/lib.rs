//! Decide whether a deploy file fits a machine, and size its stages.
