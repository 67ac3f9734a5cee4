//! Checkpoints, diffs, merges, undo and private copies of a folder.
