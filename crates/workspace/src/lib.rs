//! Errand's workspaces: snapshot a project, clone it for a task, harvest the task's work, and apply it.
//!
//! Everything here blocks, and is safe to call from many threads on one project. The crate knows nothing of the
//! server or the sandbox. The host never runs git in a task's clone: only [`collect`] reads one, in a sandbox.

mod apply;
mod branch;
mod carry;
mod checkout;
mod child;
mod collect;
mod convert;
mod diff;
mod disk;
mod exposed;
mod filter;
mod folder;
mod git;
mod history;
mod identity;
mod ignore;
mod in_place;
mod index;
mod journal;
mod linux;
mod listing;
mod object;
mod output;
mod path;
mod project;
mod receive;
mod refs;
mod remove;
mod repo;
mod scan;
mod secret;
mod snapshot;
mod store;
mod tags;
mod unpack;
mod wire;
mod workspace;

pub use collect::{collect, collect_in};
pub use exposed::Exposed;
pub use folder::{Folder, Upload};
pub use git::Git;
pub use identity::Identities;
pub use in_place::{Cover, masks};
pub use project::Project;
pub use receive::Harvest;
pub use remove::remove_tree;
pub use secret::is_secret;
pub use snapshot::{Snapshot, SnapshotOptions};
pub use store::Store;
pub use workspace::Workspace;

// The tests that stop an apply at each step need both the crate's insides and the kit of the other tests.
#[cfg(test)]
extern crate self as errand_workspace;
#[cfg(test)]
#[allow(dead_code)]
#[path = "../tests/workspace/kit.rs"]
mod kit;
