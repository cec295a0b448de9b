//! Attribute the device time in Tenstorrent op reports to modules.
