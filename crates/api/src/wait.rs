//! Waiting for terminals.

use crate::{Status, Terminal, wire};

wire! { params:
    /// Returns once a condition holds, or has held since the call.
    pub struct Wait {
        pub ids: Vec<String>,
        #[serde(default)]
        pub until: Until,
        /// Return when it holds for one of them, not all.
        #[serde(default)]
        pub any: bool,
        /// In seconds.
        pub timeout: Option<f64>,
        /// For a wait that a restart cut short: how many seconds ago it began. Statuses since then count too.
        pub resumed: Option<f64>,
    }

    #[derive(Default)]
    #[serde(rename_all = "kebab-case")]
    pub enum Until {
        /// It has stopped working or ended. For a task: its receipt is stored.
        #[default]
        Settled,
        Exit,
        /// It has one of these statuses.
        Status(Vec<Status>),
        /// Its history or screen matches this regular expression.
        Output(String),
        /// All of its children have settled.
        Children,
        /// Its record's revision is no longer this one.
        Changed(u64),
    }
}

wire! {
    pub struct Waited {
        /// Those for which the condition held.
        pub terminals: Vec<Terminal>,
        /// The text that matched, after a wait for output.
        pub matched: Option<String>,
    }
}
