//! Tests of the binary and of the real agent CLIs.
