//! All that is stored about a terminal.

use std::path::PathBuf;

use errand_api::{
    Error, Inert, Labels, Life, Limits, Phase, Result, Size, Terminal, TerminalId, Tier, Time, check_name,
};
use errand_keeper::Mark;
use serde::{Deserialize, Serialize};

use crate::scope::Scope;
use crate::task::Task;

const MOST_LABELS: usize = 64;
const LABEL_BYTES: usize = 1024;

pub struct Record {
    pub terminal: Terminal,
    pub private: Private,
}

/// What callers are not shown. It holds no secret: those are in memory alone.
#[derive(Serialize, Deserialize)]
pub struct Private {
    pub mark: Mark,
    /// The sandboxes through whose endpoints it was started, outermost first. Only they and the owner see it.
    pub creators: Vec<TerminalId>,
    /// The client that started it, or started the outermost of those.
    pub client: Option<TerminalId>,
    pub limits: Limits,
    pub scope: Option<Scope>,
    pub task: Option<Task>,
}

/// Where a new terminal comes from.
pub struct Ancestry {
    pub parent: Option<TerminalId>,
    pub creators: Vec<TerminalId>,
    pub client: Option<TerminalId>,
}

impl Private {
    /// Each grant that controls it, besides the owner's.
    pub fn masters(&self) -> Vec<TerminalId> {
        self.client.iter().chain(&self.creators).copied().collect()
    }
}

/// What a caller chooses for a new terminal.
pub struct Draft {
    pub command: Vec<String>,
    pub cwd: PathBuf,
    pub name: Option<String>,
    pub labels: Labels,
    pub size: Option<Size>,
    pub keep: bool,
    pub limits: Limits,
    pub scope: Option<Scope>,
}

impl Record {
    pub fn new(id: TerminalId, draft: Draft, Ancestry { parent, creators, client }: Ancestry) -> Self {
        let Draft { command, cwd, name, labels, size, keep, limits, scope } = draft;
        let terminal = Terminal {
            id,
            name,
            parent,
            command,
            cwd,
            labels,
            size,
            pid: None,
            life: Life::Queued,
            exit: None,
            status: Default::default(),
            blocked_on: None,
            title: None,
            reports: Vec::new(),
            foreground: None,
            viewers: 0,
            keep,
            sandbox: scope.as_ref().map_or(Tier::None, |scope| scope.tier),
            confined: None,
            limit: None,
            task: None,
            started: Time::now(),
            ended: None,
            revision: 0,
        };
        Self { terminal, private: Private { mark: Mark::new(id), creators, client, limits, scope, task: None } }
    }

    pub fn phase(&self) -> Option<Phase> {
        self.terminal.task.as_ref().map(|task| task.phase)
    }

    /// Whether a server has anything left to do for it.
    pub fn is_unfinished(&self) -> bool {
        !self.terminal.has_ended() || self.private.task.as_ref().is_some_and(|task| !task.closed)
    }

    pub fn has_unapplied_work(&self) -> bool {
        self.terminal.task.as_ref().is_some_and(|task| task.unapplied)
    }

    /// Whether a plain `ls` shows it.
    pub fn is_current(&self) -> bool {
        self.is_unfinished() || self.has_unapplied_work() || self.terminal.life == Life::Lost
    }

    /// When it ended, if nothing but time stands between it and removal.
    pub fn disposable_since(&self) -> Option<Time> {
        self.terminal.ended.filter(|_| !(self.is_unfinished() || self.has_unapplied_work() || self.terminal.keep))
    }
}

pub fn check_terminal_name(name: &str) -> Result<()> {
    if name.parse::<TerminalId>().is_ok() {
        return Err(Error::invalid(format!("`{name}` would be taken for an id")).hint("choose another name"));
    }
    check_name("terminal", name)
}

pub fn check_labels(labels: &Labels) -> Result<()> {
    if labels.len() > MOST_LABELS {
        return Err(Error::limit(format!("a terminal has at most {MOST_LABELS} labels")));
    }
    labels.iter().try_for_each(|(key, value)| match value.len() {
        ..=LABEL_BYTES => check_name("label", key),
        _ => Err(Error::limit(format!("the label `{:.40}` is over {LABEL_BYTES} bytes", Inert::line(key)))),
    })
}

pub fn check_size(size: Size) -> Result<Size> {
    let (Size { cols, rows }, min, max) = (size, Size::MIN, Size::MAX);
    if size.clamped() == size {
        return Ok(size);
    }
    Err(Error::invalid(format!("a terminal cannot be {cols}x{rows}"))
        .hint(format!("choose from {}x{} to {}x{}", min.cols, min.rows, max.cols, max.rows)))
}
