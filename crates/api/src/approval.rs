//! Requests to go past a grant, which only a person answers.

use crate::{TerminalId, Time, named, wire};

named!(Verdict);

wire! { params:
    /// Lists the approvals that wait, oldest first.
    pub struct ListApprovals {
        /// List the decided ones too: the audit trail.
        #[serde(default)]
        pub all: bool,
    }

    /// Approves or denies one request, once.
    pub struct Decide {
        pub approval: String,
        pub approve: bool,
    }
}

wire! {
    #[derive(Copy, PartialEq, Eq)]
    #[serde(rename_all = "kebab-case")]
    pub enum Verdict {
        Pending,
        Approved,
        Denied,
        /// Nobody answered in time, or whoever asked has ended, so it was refused.
        Expired,
    }

    pub struct Approval {
        /// Written `a3`.
        pub id: String,
        pub asker: TerminalId,
        /// What it wants to do.
        pub request: String,
        pub verdict: Verdict,
        pub asked: Time,
        pub expires: Time,
        pub decided: Option<Time>,
        pub decider: Option<String>,
    }
}
