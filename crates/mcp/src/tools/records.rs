//! Finding, naming and ending tasks and terminals.

use errand_api::{Error, Kill, Label, Labels, Life, List, Remove, Rename, Result, Terminal};
use serde_json::{Value, json};

use super::{Tool, arguments};
use crate::call::Call;
use crate::reply::{BUDGET, largest, lean, merged, shortened};

/// More than fit in a reply.
const PAGE: usize = 60;
const LARGEST_PAGE: usize = 1000;

arguments! {
    /// Your tasks and terminals, newest first.
    pub struct ListAll {
        /// Finished ones too
        #[serde(default)]
        all: bool,
        /// KEY or KEY=VALUE
        #[serde(default)]
        labels: Vec<String>,
        limit: Option<usize>,
        cursor: Option<String>,
    }

    /// Rename a task or terminal, or set and remove its labels.
    pub struct Relabel {
        id: String,
        name: Option<String>,
        /// KEY=VALUE
        #[serde(default)]
        set: Vec<String>,
        #[serde(default)]
        remove: Vec<String>,
    }

    /// End a task or terminal, and all it started. Its receipt and diff stay.
    pub struct Close {
        id: String,
        /// Delete them too
        #[serde(default)]
        remove: bool,
        /// With `remove`: even unapplied work
        #[serde(default)]
        force: bool,
    }
}

/// What a caller needs to tell one from another.
pub fn brief(terminal: &Terminal) -> Value {
    let task = terminal.task.as_ref();
    let state = match task {
        Some(task) if terminal.life != Life::Queued => json!(task.phase),
        _ => json!(terminal.life),
    };
    let words = terminal.command[usize::from(task.is_some()).min(terminal.command.len())..].join(" ");
    let words = &words[..words.floor_char_boundary(80)];
    let head = json!({ "id": terminal.id, "name": terminal.name, "state": state, "labels": terminal.labels });
    let rest = match task {
        Some(task) => json!({
            "agent": task.agent,
            "prompt": words,
            "turn": task.turn,
            "outcome": task.outcome,
            "unapplied": task.unapplied.then_some(true),
            "activity": task.activity,
            "questions": task.questions,
        }),
        None => json!({ "command": words, "status": terminal.status, "exit": terminal.exit, "limit": terminal.limit }),
    };
    lean(merged(head, rest))
}

pub fn labels(pairs: &[String]) -> Labels {
    let pairs = pairs.iter().map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    pairs.map(|(key, value)| (key.into(), value.into())).collect()
}

/// Checks a number of items that the caller asked for.
pub fn page_size(limit: Option<usize>) -> Result<Option<usize>> {
    match limit {
        None | Some(1..=LARGEST_PAGE) => Ok(limit),
        Some(_) => Err(Error::invalid(format!("`limit` is from 1 to {LARGEST_PAGE}"))),
    }
}

impl Tool for ListAll {
    async fn run(self, call: &mut Call) -> Result<Value> {
        let before = self.cursor.map(|cursor| cursor.parse()).transpose();
        let before = before.map_err(|_| Error::invalid("`cursor` is not one that `list` gave"))?;
        let limit = page_size(self.limit)?;
        let most = limit.unwrap_or(PAGE);
        let Self { all, labels, .. } = self;
        let list = List { all, labels, limit: Some(most + 1), before, brief: true, ..List::default() };
        let found = call.api(&list).await?;
        let item = |terminal| limit.map_or_else(|| shortened(&brief(terminal), BUDGET / 2), |_| brief(terminal));
        let items = Vec::from_iter(found.iter().rev().take(most).map(item));
        let page = |count: usize| {
            let mut page = json!({ "items": items[..count] });
            if found.len() > count {
                page["cursor"] = json!(found[found.len() - count].id);
                page["more"] = "For older ones, call again with this cursor.".into();
            }
            page
        };
        Ok(if limit.is_some() { page(items.len()) } else { largest(items.len(), BUDGET, page) })
    }
}

impl Tool for Relabel {
    async fn run(self, call: &mut Call) -> Result<Value> {
        // The name comes first, so that one which is taken leaves the labels as they were.
        let id = match self.name {
            Some(name) => call.api(&Rename { id: self.id, name }).await?.id.to_string(),
            None => self.id,
        };
        let terminal = call.api(&Label { id, set: labels(&self.set), remove: self.remove }).await?;
        Ok(shortened(&brief(&terminal), BUDGET))
    }
}

impl Tool for Close {
    async fn run(self, call: &mut Call) -> Result<Value> {
        let ended = call.api(&Kill { id: self.id, children: true }).await?;
        let id = ended.id;
        if !self.remove {
            return Ok(merged(shortened(&brief(&ended), BUDGET / 2), json!({ "closed": true })));
        }
        call.api(&Remove { id: id.to_string(), force: self.force }).await?;
        Ok(json!({ "id": id, "removed": true }))
    }
}
