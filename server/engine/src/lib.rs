//! Runs, approvals, history, review and rounds.
