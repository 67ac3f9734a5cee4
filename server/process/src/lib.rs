//! Starts, feeds, reads and ends a child with everything it started. Knows no agent.
//!
//! Invariant: nothing that a [`Child`] starts outlives it, even if this process is killed.

mod capture;
mod child;
mod lines;
mod lookup;
mod tail;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
use unix as platform;
#[cfg(windows)]
use windows as platform;

pub use capture::{Captured, capture, shell};
pub use child::{Child, Exit};
pub use lines::{Framer, Line, Lines, MAX_LINE};
pub use lookup::{LookupError, Program};
