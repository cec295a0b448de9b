//! Time the stages of a Python program without editing it.
