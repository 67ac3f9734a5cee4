//! Drives every coding-agent CLI through one interface.
