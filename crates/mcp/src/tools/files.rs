//! Files in the grant's folders, and in its tasks' workspaces.

use std::path::PathBuf;

use errand_api::{Bytes, Error, ListFiles, Place, ReadFile, Result, StatFile, WriteFile};
use serde_json::{Value, json};

use super::{Tool, arguments};
use crate::call::Call;
use crate::reply::{BUDGET, Excerpt, largest};

const LARGEST_FILE: usize = 4 << 20;

arguments! {
    /// Read, list or stat a path in your folder, or in a task's workspace. Secret files are refused.
    pub struct Inspect {
        action: Action,
        path: PathBuf,
        /// A task's
        id: Option<String>,
        offset: Option<u64>,
        bytes: Option<usize>,
    }

    enum Action {
        Read,
        List,
        Stat,
    }

    /// Create or replace a file of up to 4 MiB in your folder, or in a task's workspace.
    pub struct Store {
        path: PathBuf,
        /// A task's
        id: Option<String>,
        text: Option<String>,
        /// In place of `text`
        base64: Option<Bytes>,
        #[serde(default)]
        executable: bool,
    }
}

fn place(call: &Call, id: Option<String>, path: PathBuf) -> Result<Place> {
    Ok(Place { path: if id.is_some() { path } else { call.locate(Some(path))? }, id })
}

impl Tool for Inspect {
    async fn run(self, call: &mut Call) -> Result<Value> {
        let (place, offset) = (place(call, self.id, self.path)?, self.offset.unwrap_or(0));
        match self.action {
            Action::Stat => Ok(json!(call.api(&StatFile { place }).await?)),
            Action::Read => {
                let size = call.api(&StatFile { place: place.clone() }).await?.size;
                let chunk = call.api(&ReadFile { place, offset: offset.min(size) }).await?;
                // The file may have changed between the two calls.
                let reached = offset.min(size) + chunk.data.0.len() as u64;
                let total = if chunk.end { reached } else { size.max(reached + 1) };
                Ok(Excerpt::new(&chunk.data.0, offset, total)?.reply(&json!({}), "text", "it again", self.bytes))
            }
            Action::List => {
                let files = call.api(&ListFiles { place }).await?;
                let rest = files.get(offset as usize..).unwrap_or_default();
                Ok(largest(rest.len().min(1000), self.bytes.unwrap_or(BUDGET), |count| {
                    let mut page = json!({ "items": rest[..count], "total": files.len() });
                    if count < rest.len() {
                        page["next_offset"] = (offset + count as u64).into();
                        page["more"] = "For the rest, call it again with this offset.".into();
                    }
                    page
                }))
            }
        }
    }
}

impl Tool for Store {
    async fn run(self, call: &mut Call) -> Result<Value> {
        let data = match (self.text, self.base64) {
            (Some(text), None) => Bytes(text.into()),
            (None, Some(bytes)) => bytes,
            _ => return Err(Error::invalid("give either `text` or `base64`")),
        };
        let (place, written) = (place(call, self.id, self.path)?, data.0.len());
        if written > LARGEST_FILE {
            return Err(Error::limit(format!("a file holds at most {} MiB here", LARGEST_FILE >> 20)));
        }
        call.api(&WriteFile { place, data, offset: 0, more: false, executable: self.executable }).await?;
        Ok(json!({ "written": written }))
    }
}
