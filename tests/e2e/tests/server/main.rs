//! The binary over stdio, with the replaying agent in place of a real one.

mod approvals;
mod bad_input;
mod buffers;
mod command_line;
mod composing;
mod context;
mod endings;
mod handoff;
mod history;
mod limits;
mod lookup;
mod lsp;
mod noise;
mod orphans;
mod plans;
mod prompts;
mod queue;
mod review;
mod rounds;
mod settings;
mod storage;
mod streaming;
mod support;
