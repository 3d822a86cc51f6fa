//! Drives the crate with real git, in scratch folders.

mod apply;
mod branch;
mod confined;
mod filters;
mod folder;
mod harvest;
mod kit;
mod round_trip;
mod snapshot;
mod submodules;
