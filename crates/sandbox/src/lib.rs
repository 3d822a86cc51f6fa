//! Errand's sandbox: what a confined program sees, may use and may reach.
//!
//! A [`Policy`] and the [`Host`] that it runs on become a layout of the file system, and a pure function turns that
//! into a back end's arguments. The caller starts the [`Launch`]; [`inner_stage`] runs first inside, and hands back the
//! descriptors that make up a [`Sandbox`]. The only way out to the network is an [`Egress`].
//!
//! This crate knows nothing of the server, of tasks or of agents, and starts no sandbox but `doctor`'s probe.

mod caches;
mod covers;
mod egress;
mod environment;
mod guard;
mod home;
mod host;
mod layout;
mod linux;
mod listener;
mod policy;
mod settings;
mod toolchains;

pub use caches::copy_caches;
pub use egress::{
    Access, Address, Credential, Egress, Mask, Observer, Protocol, ROUTE_URL, Route, Rules, Site, Traffic,
    UpstreamProxy, expand,
};
pub use home::{home_dir, write_home};
pub use host::Host;
pub use linux::{Launch, Sandbox, Starting, inner_stage, prepare, unmounted, usual_limits};
pub use policy::{Caches, MemoryFile, Mount, Policy};
