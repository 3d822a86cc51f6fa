//! Linux's own system calls.

mod family;
mod process;
mod pty;
mod siphon;
mod spawn;

pub use family::Mark;
pub use process::{Process, caller, exit_status, foreground, reap};
pub use pty::Pty;
pub use siphon::Siphon;
pub use spawn::{detach, raise_file_limit, spawn};

/// This program, even after its file was removed.
pub const OWN_BINARY: &str = "/proc/self/exe";

/// Gives freed memory back to the system, which glibc does not do for the middle of its heap.
pub fn release_memory() {
    // SAFETY: `malloc_trim` takes the allocator's own lock, and touches only memory that is free.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::malloc_trim(0);
    }
}
