//! A terminal's record, and the methods that make, find and end one.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::path::PathBuf;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::*;

pub type Env = BTreeMap<String, String>;
pub type Labels = BTreeMap<String, String>;

/// Written `t7`. An id is never used twice.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct TerminalId(pub u32);

impl Display for TerminalId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "t{}", self.0)
    }
}

impl FromStr for TerminalId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let digits = text.strip_prefix('t').filter(|digits| !digits.starts_with(['0', '+']));
        digits.and_then(|digits| digits.parse().ok()).map(Self).ok_or_else(|| Error::invalid("not a terminal's id"))
    }
}

impl From<TerminalId> for String {
    fn from(id: TerminalId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for TerminalId {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl JsonSchema for TerminalId {
    fn schema_name() -> Cow<'static, str> {
        "TerminalId".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "pattern": "^t[1-9][0-9]*$" })
    }
}

named!(Life);

wire! {
    #[derive(Copy, PartialEq, Eq)]
    #[serde(rename_all = "kebab-case")]
    pub enum Life {
        /// Its program has not started yet.
        Queued,
        Running,
        Exited,
        /// Its program ended with nobody watching, as at a reboot.
        Lost,
    }

    pub struct Terminal {
        pub id: TerminalId,
        pub name: Option<String>,
        /// The terminal from inside which this one was started.
        pub parent: Option<TerminalId>,
        pub command: Vec<String>,
        pub cwd: PathBuf,
        pub labels: Labels,
        /// `null` for a program that `exec` started, which has no screen.
        pub size: Option<Size>,
        pub pid: Option<i32>,
        pub life: Life,
        /// As a shell gives it: 128 + N after signal N. `null` until it is known.
        pub exit: Option<i32>,
        pub status: Status,
        pub blocked_on: Option<BlockedOn>,
        pub title: Option<String>,
        /// Every OSC 7501 record.
        pub reports: Vec<Report>,
        pub foreground: Option<Foreground>,
        pub viewers: usize,
        /// Whether the record stays until it is removed.
        pub keep: bool,
        pub sandbox: Tier,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub confined: Option<Confined>,
        /// The limit that ended it.
        pub limit: Option<LimitHit>,
        pub task: Option<TaskSummary>,
        pub started: Time,
        pub ended: Option<Time>,
        /// Rises with each change of this record.
        pub revision: u64,
    }

    /// The program that has the keyboard.
    pub struct Foreground {
        pub pid: i32,
        pub program: String,
        pub cwd: Option<PathBuf>,
    }
}

impl Terminal {
    pub fn has_ended(&self) -> bool {
        matches!(self.life, Life::Exited | Life::Lost)
    }
}

wire! { params:
    /// Where a call is made from. A program inherits this, and nothing from the server.
    #[derive(Default)]
    pub struct Origin {
        /// An absolute path.
        pub cwd: PathBuf,
        #[serde(default)]
        pub env: Env,
        pub umask: Option<u32>,
    }

    /// Starts a program on a new terminal.
    pub struct Run {
        pub command: Vec<String>,
        pub origin: Origin,
        /// Variables to set, in a sandbox too.
        #[serde(default)]
        pub env: Env,
        pub name: Option<String>,
        #[serde(default)]
        pub labels: Labels,
        pub size: Option<Size>,
        #[serde(default)]
        pub keep: bool,
        #[serde(default)]
        pub sandbox: Confinement,
    }

    /// Starts a program with no terminal, on three streams. It is ended when nobody can read its output any more.
    pub struct Exec {
        pub command: Vec<String>,
        pub origin: Origin,
        /// Variables to set, in a sandbox too.
        #[serde(default)]
        pub env: Env,
        pub stdin: Stream,
        pub stdout: Stream,
        pub stderr: Stream,
        #[serde(default)]
        pub sandbox: Confinement,
    }

    /// Lists what runs, what was lost, and tasks whose work is not applied, oldest first.
    #[derive(Default)]
    #[serde(default)]
    pub struct List {
        /// List ended terminals too.
        pub all: bool,
        /// Each is `KEY` or `KEY=VALUE`, and all must match.
        pub labels: Vec<String>,
        /// Any may match.
        pub status: Vec<Status>,
        /// Only the newest so many.
        pub limit: Option<usize>,
        /// Only those older than this one.
        pub before: Option<TerminalId>,
        /// Leave `foreground` out, which is slow to look up.
        pub brief: bool,
    }

    /// Gives one terminal's record.
    pub struct Get {
        /// An id or a name, as in every method.
        pub id: String,
    }

    /// Reads the screen, also after its program has ended.
    pub struct Read {
        pub id: String,
        /// How many lines of history to put first.
        #[serde(default)]
        pub lines: usize,
        #[serde(default)]
        pub markup: Markup,
    }

    /// Sets and removes labels.
    pub struct Label {
        pub id: String,
        #[serde(default)]
        pub set: Labels,
        #[serde(default)]
        pub remove: Vec<String>,
    }

    /// Gives a terminal a new name.
    pub struct Rename {
        pub id: String,
        pub name: String,
    }

    /// Sets or clears a status record, as OSC 7501 does.
    pub struct SetReport {
        /// By default, the terminal that the caller runs in.
        pub id: Option<String>,
        pub report: Report,
        /// Remove the record that `report.id` names, and those beneath it.
        #[serde(default)]
        pub clear: bool,
    }

    /// Ends all that a program started, politely and then by force, and returns when it is gone.
    pub struct Kill {
        pub id: String,
        /// End the terminals that it started too.
        #[serde(default)]
        pub children: bool,
    }

    /// Removes an ended terminal, with its screen, workspace and receipts.
    pub struct Remove {
        pub id: String,
        /// Remove it even if it runs, or holds work that was not applied.
        #[serde(default)]
        pub force: bool,
    }
}
