//! One call of a tool: its connection, its time, and the progress that it reports.

use std::path::PathBuf;
use std::time::Duration;

use errand_api::{Error, Inert, Method, Origin, Result};
use tokio::sync::watch;
use tokio::time::Instant;

use crate::link::Link;

const LONGEST_WAIT: u64 = 3600;

pub struct Call {
    pub link: Link,
    /// What relative paths start from.
    pub folder: Option<PathBuf>,
    pub began: Instant,
    /// How long it waits, unless it says.
    pub patience: Duration,
    /// Present if the client asked for progress.
    pub progress: Option<watch::Sender<String>>,
}

impl Call {
    pub async fn api<M: Method + Sync>(&mut self, params: &M) -> Result<M::Output> {
        self.link.call(params).await
    }

    /// When a wait of so many seconds is over. Time that went on starting counts.
    pub fn deadline(&self, seconds: Option<u64>) -> Result<Instant> {
        if seconds.is_some_and(|seconds| seconds > LONGEST_WAIT) {
            return Err(Error::invalid(format!("a call waits at most {LONGEST_WAIT} seconds")).hint("then call `wait`"));
        }
        Ok(self.began + seconds.map_or(self.patience, Duration::from_secs))
    }

    pub fn report(&self, news: &str) {
        let news = Inert::line(&news[..news.floor_char_boundary(300)]).to_string();
        if let Some(progress) = self.progress.as_ref().filter(|progress| *progress.borrow() != news) {
            progress.send_replace(news);
        }
    }

    pub fn locate(&self, path: Option<PathBuf>) -> Result<PathBuf> {
        match (path, &self.folder) {
            (Some(path), _) if path.is_absolute() => Ok(path),
            (Some(path), Some(folder)) => Ok(folder.join(path)),
            (None, Some(folder)) => Ok(folder.clone()),
            (_, None) => Err(Error::denied("this grant has no folder")),
        }
    }

    /// The server takes the environment from the grant.
    pub fn origin(&self, folder: Option<PathBuf>) -> Result<Origin> {
        Ok(Origin { cwd: self.locate(folder)?, env: Default::default(), umask: None })
    }
}
