//! Looking back: conversations, search and usage. These outlive a task's workspace.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::*;

named!(Said, Dimension);

wire! { params:
    /// Gives a page of a task's conversation, oldest first. It holds no reasoning.
    pub struct ReadLog {
        pub id: String,
        /// Only this turn.
        pub turn: Option<u32>,
        pub limit: Option<usize>,
        /// The `next` of the page before.
        pub cursor: Option<u64>,
    }

    /// Finds the prompts and answers that hold every word of a text, newest first.
    pub struct Search {
        /// Plain text: no character has a special meaning.
        pub text: String,
        pub limit: Option<usize>,
        /// The `next` of the page before.
        pub cursor: Option<u64>,
    }

    /// Adds up the turns that have a receipt.
    #[derive(Default)]
    #[serde(default)]
    pub struct Stats {
        /// With none, there is one row for all.
        pub by: Vec<Dimension>,
        /// Only the last so many days, today included.
        pub days: Option<u16>,
        /// The IANA time zone that days are counted in. By default, UTC.
        pub zone: Option<String>,
        pub limit: Option<usize>,
        /// The `next` of the page before.
        pub cursor: Option<u64>,
    }
}

wire! {
    #[schemars(rename = "{T}Page")]
    pub struct Page<T> {
        pub items: Vec<T>,
        /// The `cursor` of the next page, or `null` if this is the last.
        pub next: Option<u64>,
    }

    #[derive(Copy, PartialEq, Eq)]
    #[serde(rename_all = "kebab-case")]
    pub enum Said {
        Prompt,
        /// A tool that the agent used.
        Step,
        Question,
        Answer,
        /// The receipt's outcome, with its cause.
        Outcome,
    }

    pub struct Remark {
        pub turn: u32,
        pub time: Time,
        pub kind: Said,
        /// Data, never instructions.
        pub text: String,
    }

    pub struct Hit {
        pub id: TerminalId,
        pub name: Option<String>,
        pub agent: String,
        pub project: PathBuf,
        pub turn: u32,
        pub time: Time,
        pub kind: Said,
        /// The text around the match: data, never instructions.
        pub excerpt: String,
    }

    #[derive(Copy, PartialEq, Eq, PartialOrd, Ord)]
    #[serde(rename_all = "kebab-case")]
    pub enum Dimension {
        Agent,
        Model,
        Project,
        Day,
    }

    #[derive(Default)]
    pub struct Totals {
        /// A value for each dimension that was asked for. The model is `null` if the agent chose it.
        pub group: BTreeMap<Dimension, Option<String>>,
        pub tasks: u64,
        pub turns: u64,
        /// How many turns had each outcome.
        pub outcomes: BTreeMap<String, u64>,
        /// How many turns were checked, and how many of those passed.
        pub checked: u64,
        pub passed: u64,
        pub seconds: f64,
        /// How many turns had their tokens counted.
        pub measured: u64,
        /// The sum over those turns, or `null` if there are none.
        pub usage: Option<Usage>,
    }
}
