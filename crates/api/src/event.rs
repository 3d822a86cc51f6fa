//! The durable log of what happened.

use crate::{BlockedOn, Outcome, Status, TerminalId, Time, Verdict, wire};

wire! { params:
    /// Reads events in order. It fails if some after `since` are no longer kept.
    pub struct ReadEvents {
        /// The last event already seen. Without it, all that are kept; or with `wait`, none, and `next` is the newest.
        pub since: Option<u64>,
        /// Wait until there is one.
        #[serde(default)]
        pub wait: bool,
    }
}

wire! {
    pub struct Events {
        pub events: Vec<Event>,
        /// The `since` of the next call.
        pub next: u64,
    }

    pub struct Event {
        pub seq: u64,
        pub time: Time,
        pub id: TerminalId,
        #[serde(flatten)]
        pub what: Happened,
    }

    #[serde(tag = "type", rename_all = "kebab-case")]
    pub enum Happened {
        Queued,
        Started,
        Status { status: Status, blocked_on: Option<BlockedOn> },
        Exited { exit: Option<i32> },
        Lost,
        Renamed { name: String },
        Labelled,
        Removed,
        Receipt { turn: u32, outcome: Outcome },
        Applied { branch: Option<String> },
        Approval { approval: String, verdict: Verdict },
    }
}
