//! Programs on terminals, in a sandbox.

use std::path::PathBuf;

use errand_api::{Confinement, Error, Get, Keys, Markup, Read, Result, Run, Submit, Tier, Until};
use serde_json::{Value, json};

use super::records::brief;
use super::{Tool, arguments, waiting};
use crate::call::Call;
use crate::reply::{BUDGET, Excerpt, largest, merged, shortened, tail};

arguments! {
    /// Run a shell command on a sandboxed terminal that stays alive. Unlike a task, it works in the folder itself,
    /// which is read-only unless you may write files.
    pub struct Start {
        command: String,
        name: Option<String>,
        folder: Option<PathBuf>,
        #[serde(default)]
        hosts: Vec<String>,
        /// Seconds to wait for its exit. Default: 0
        #[serde(default)]
        wait: u64,
    }

    /// The screen of a terminal or task, as text.
    pub struct Look {
        id: String,
        /// Lines of history to put first
        #[serde(default)]
        lines: usize,
        offset: Option<u64>,
    }

    /// Submit a line to a terminal, or press keys.
    pub struct Type {
        id: String,
        text: Option<String>,
        /// Such as y, Enter, Up, ctrl+c
        #[serde(default)]
        keys: Vec<String>,
    }
}

impl Tool for Start {
    async fn run(self, call: &mut Call) -> Result<Value> {
        let deadline = call.deadline(Some(self.wait))?;
        let tier = if call.link.powers().write { Tier::Workspace } else { Tier::ReadOnly };
        let run = Run {
            command: vec!["sh".into(), "-c".into(), self.command],
            origin: call.origin(self.folder)?,
            env: Default::default(),
            name: self.name,
            labels: Default::default(),
            size: None,
            keep: false,
            sandbox: Confinement { tier: Some(tier.min(call.link.tier())), allow: self.hosts, ..Default::default() },
        };
        let id = call.api(&run).await?.id.to_string();
        waiting::until(call, std::slice::from_ref(&id), Until::Exit, false, deadline).await?;
        let (head, text) = look(call, id, 0).await?;
        // The end of a screen is the newest.
        Ok(largest(text.len(), BUDGET, |length| {
            let mut reply = merged(head.clone(), json!({ "screen": tail(&text, length) }));
            if length < text.len() {
                reply["more"] = "This is the end of the screen. `terminal_read` gives all of it.".into();
            }
            reply
        }))
    }
}

async fn look(call: &mut Call, id: String, lines: usize) -> Result<(Value, String)> {
    // The record comes first, so that the screen of one that has exited is its last.
    let mut head = shortened(&brief(&call.api(&Get { id: id.clone() }).await?), BUDGET / 3);
    let reading = call.api(&Read { id, lines, markup: Markup::Text }).await?;
    head["older_lines"] = reading.more.into();
    Ok((head, reading.lines.join("\n")))
}

impl Tool for Look {
    async fn run(self, call: &mut Call) -> Result<Value> {
        let (head, text) = look(call, self.id, self.lines).await?;
        Ok(Excerpt::of(text.as_bytes(), self.offset.unwrap_or(0))?.reply(&head, "screen", "it again", None))
    }
}

impl Tool for Type {
    async fn run(self, call: &mut Call) -> Result<Value> {
        let Self { id, text, keys } = self;
        match (text, keys.is_empty()) {
            (Some(text), true) => _ = call.api(&Submit { id, text, env: Default::default() }).await?,
            (None, false) => _ = call.api(&Keys { id, keys }).await?,
            _ => return Err(Error::invalid("give either `text` or `keys`")),
        }
        Ok(json!({ "sent": true }))
    }
}
