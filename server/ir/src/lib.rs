//! The events, tasks and results that every agent is translated to.
