//! Tests through the real binary.

mod support;
