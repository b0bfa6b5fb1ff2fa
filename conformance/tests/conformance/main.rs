//! Tests of the kit itself.

mod laws;
