//! Run a workload under variants on hardware targets, and judge the results.
