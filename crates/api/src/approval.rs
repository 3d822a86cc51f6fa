//! Requests to go past a grant, which only a person answers.

use crate::{TerminalId, Time, named, wire};

named!(Verdict);

wire! { params:
    /// Lists the approvals that wait, oldest first. Only the owner and approvers see those of others.
    #[derive(Default)]
    #[serde(default)]
    pub struct ListApprovals {
        /// List the decided ones too: the audit trail.
        pub all: bool,
        /// Only those of these terminals, and of what they started.
        pub of: Vec<String>,
        /// Wait until there is one that is not among these.
        pub known: Option<Vec<String>>,
    }

    /// Waits for the answer to a request. It fails unless that is an approval.
    pub struct AwaitApproval {
        pub approval: String,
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
        /// The client and the sandboxes that it came from, outermost first. The last is the asker.
        pub within: Vec<TerminalId>,
        /// The name of that client: its token's, or its folder.
        pub client: Option<String>,
        /// What it wants to do.
        pub request: String,
        pub verdict: Verdict,
        pub asked: Time,
        pub expires: Time,
        pub decided: Option<Time>,
        pub decider: Option<String>,
        /// When the asker went ahead.
        pub used: Option<Time>,
    }
}

impl Approval {
    /// Who asked, as the subject of a sentence.
    pub fn who(&self) -> String {
        match (&self.client, &self.within[..]) {
            (Some(client), [_]) => format!("the client {client}"),
            (Some(client), _) => format!("{}, under the client {client},", self.asker),
            (None, [outermost, _, ..]) => format!("{}, under {outermost},", self.asker),
            (None, _) => self.asker.to_string(),
        }
    }
}
