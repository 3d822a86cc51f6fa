//! When an overlay is unmounted, the kernel first writes out all that is pending on the disk beneath it, which after a
//! build takes seconds. So the host keeps each overlay open, and lets go of it where nobody waits.

use std::fs::File;
use std::os::fd::OwnedFd;
use std::path::Path;

#[derive(Debug, Default)]
pub struct Overlays {
    roots: Vec<OwnedFd>,
    /// Locked until they are unmounted.
    lock: Option<File>,
}

fn lock_of(dir: &Path) -> Option<File> {
    File::open(dir.join("layers")).ok()
}

impl Overlays {
    pub fn hold(roots: Vec<OwnedFd>, dir: &Path) -> Self {
        Self { roots, lock: lock_of(dir).filter(|lock| lock.try_lock().is_ok()) }
    }
}

impl Drop for Overlays {
    fn drop(&mut self) {
        let in_order = (std::mem::take(&mut self.roots), self.lock.take());
        if !in_order.0.is_empty() {
            // Without a thread, they are closed here.
            let _ = std::thread::Builder::new().spawn(move || drop(in_order));
        }
    }
}

/// Resolves when the last sandbox that kept its things in `dir` has let go of its caches. Some kernels refuse to mount
/// them again before that.
pub async fn unmounted(dir: &Path) {
    if let Some(lock) = lock_of(dir).filter(|lock| lock.try_lock().is_err()) {
        let _ = tokio::task::spawn_blocking(move || lock.lock()).await;
    }
}
