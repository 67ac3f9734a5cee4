//! Starts, feeds, reads and ends a child with everything it started.
