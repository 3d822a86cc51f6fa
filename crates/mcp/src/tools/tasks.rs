//! Starting a task, and its further turns.

use std::path::PathBuf;

use errand_api::{Answer, Confinement, Error, Get, Interrupt, Result, StartTask, Submit, Tier};
use serde_json::{Value, json};
use tokio::time::timeout_at;

use super::records::{brief, labels};
use super::waiting::settle;
use super::{Tool, arguments};
use crate::call::Call;
use crate::reply::{BUDGET, shortened};

/// The least time that a start gets, however short the wait.
const STARTING_SECONDS: u64 = 45;

arguments! {
    /// Hand a task to a coding agent, in a sandbox, on a private clone of the project with its uncommitted changes.
    /// Returns its receipt, or an id for `wait`. The user's files do not change.
    pub struct Delegate {
        /// The whole task: the agent sees nothing of your conversation
        prompt: String,
        /// Such as claude or codex; see `agents`. `shell` runs the prompt as a command. Needed unless the role has one
        agent: Option<String>,
        /// Such as worker, reviewer, researcher
        role: Option<String>,
        model: Option<String>,
        /// The sandbox; default: workspace
        tier: Option<Tier>,
        /// A shell command that judges the result
        check: Option<String>,
        /// Start from this task's changes, as for a review
        from: Option<String>,
        /// Hosts it may reach
        #[serde(default)]
        hosts: Vec<String>,
        /// Default: yours
        folder: Option<PathBuf>,
        name: Option<String>,
        /// KEY=VALUE
        #[serde(default)]
        labels: Vec<String>,
        /// A repeat with the same key starts nothing new
        key: Option<String>,
        /// Seconds; 0 only queues it
        wait: Option<u64>,
    }

    /// Start a task's next turn, in the same conversation and workspace, or answer its questions. Waits like `delegate`.
    pub struct FollowUp {
        id: String,
        prompt: Option<String>,
        /// One for each question
        #[serde(default)]
        answers: Vec<String>,
        wait: Option<u64>,
    }

    /// Stop a task's turn and keep its work, or press Ctrl+C in a terminal.
    pub struct StopTurn {
        id: String,
    }
}

impl Tool for Delegate {
    async fn run(self, call: &mut Call) -> Result<Value> {
        let deadline = call.deadline(self.wait)?;
        if self.agent.is_none() && self.role.is_none() {
            return Err(Error::invalid("give an `agent`, or a `role` that names one").hint("`agents` lists them"));
        }
        let start = StartTask {
            agent: self.agent.unwrap_or_default(),
            prompt: self.prompt,
            origin: call.origin(self.folder)?,
            name: self.name,
            labels: labels(&self.labels),
            model: self.model,
            check: self.check,
            role: self.role,
            from: self.from,
            key: self.key,
            sandbox: Confinement { tier: self.tier, allow: self.hosts, ..Confinement::default() },
            ..StartTask::default()
        };
        call.report("taking a snapshot");
        let latest = deadline.max(call.deadline(Some(STARTING_SECONDS))?);
        let Ok(task) = timeout_at(latest, call.link.persist::<StartTask, _>(start.key.is_some(), |_| &start)).await
        else {
            let next = "It is still being prepared, and goes on. Do not repeat it: `list` will show its id.";
            return Ok(json!({ "ready": false, "next": next }));
        };
        settle(call, task?, deadline).await
    }
}

impl Tool for FollowUp {
    async fn run(self, call: &mut Call) -> Result<Value> {
        let (Self { id, prompt, answers, wait }, env) = (self, Default::default());
        let deadline = call.deadline(wait)?;
        let task = match (prompt, answers.is_empty()) {
            (Some(text), true) => call.api(&Submit { id, text, env }).await?,
            (None, false) => call.api(&Answer { id, answers, env }).await?,
            _ => return Err(Error::invalid("give either `prompt` or `answers`")),
        };
        settle(call, task, deadline).await
    }
}

impl Tool for StopTurn {
    async fn run(self, call: &mut Call) -> Result<Value> {
        call.api(&Interrupt { id: self.id.clone() }).await?;
        Ok(shortened(&brief(&call.api(&Get { id: self.id }).await?), BUDGET))
    }
}
