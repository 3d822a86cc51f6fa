//! Drives the crate with real git, in scratch folders.

#[allow(dead_code)]
mod kit;
mod round_trip;
