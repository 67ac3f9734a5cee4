//! A scripted model, a replaying agent and an LSP client for tests.
