//! What the tests share: a scripted model, a throwaway home and an LSP client.
//!
//! Helpers panic with the cause instead of returning errors, as their callers are tests.

mod home;
mod lsp;
mod model;
pub mod paths;
pub mod process;
mod wait;

pub use home::{AGENTS, Home, merge};
pub use lsp::{Client, Finished, Started};
pub use model::{Edit, Model, Reply, Request, ToolCall, Wire, Write};
pub use wait::{PATIENCE, eventually};
