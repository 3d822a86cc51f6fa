//! Programs on this machine: the keeper that starts and holds them, their PTYs, journals and process trees.
//!
//! This crate parses no program output, and knows nothing of screens, tasks or the store.

mod daemon;
mod journal;
mod keeper;
mod linux;
mod protocol;

pub use daemon::{Daemon, Role, connect_or_start};
pub use journal::Journal;
pub use keeper::keep;
pub use linux::{Mark, Process, Pty, Siphon, caller, detach, foreground, raise_file_limit, release_memory};
pub use protocol::{Channel, LISTENER, News, Order, PROTOCOL, Program};
