//! The locks that agents take on their logins.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use errand_agents::Lock;
use errand_api::{Context, Error, Result};
use tokio::task::JoinSet;

/// A folder that has not been touched for this long was left by a program that died.
const STALE: Duration = Duration::from_secs(60);
const TOUCH: Duration = Duration::from_secs(2);
/// Neither kind of lock can wake a waiter without a thread of its own.
const RETRY: Duration = Duration::from_millis(50);

pub enum Held {
    Folder { path: PathBuf, _touching: JoinSet<()> },
    File { _open: File },
}

impl Drop for Held {
    fn drop(&mut self) {
        if let Self::Folder { path, .. } = self {
            let _ = fs::remove_dir(path);
        }
    }
}

pub async fn take(lock: &Lock, patience: Duration) -> Result<Held> {
    let (Lock::Folder(path) | Lock::File(path)) = lock;
    let began = Instant::now();
    while began.elapsed() < patience {
        match attempt(lock).with_context(|| format!("cannot lock {}", path.display()))? {
            Some(held) => return Ok(held),
            None => tokio::time::sleep(RETRY).await,
        }
    }
    Err(Error::failed(format!("another program has held {} for {} s", path.display(), patience.as_secs())))
}

fn attempt(lock: &Lock) -> io::Result<Option<Held>> {
    match lock {
        Lock::File(path) => {
            let file = File::options().append(true).create(true).open(path)?;
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => Ok(None),
                locked => Ok(locked.map(|()| Some(Held::File { _open: file }))?),
            }
        }
        Lock::Folder(path) => match fs::create_dir(path) {
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => {
                let touched = path.metadata().and_then(|found| found.modified());
                if touched.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > STALE)) {
                    let _ = fs::remove_dir(path);
                }
                Ok(None)
            }
            made => {
                let (folder, mut touching) = (made.and_then(|()| File::open(path))?, JoinSet::new());
                touching.spawn(async move {
                    while folder.set_modified(SystemTime::now()).is_ok() {
                        tokio::time::sleep(TOUCH).await;
                    }
                });
                Ok(Some(Held::Folder { path: path.clone(), _touching: touching }))
            }
        },
    }
}
