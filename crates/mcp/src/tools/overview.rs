//! What is on offer, what the client may do, and what waits for a person.

use errand_api::{AwaitApproval, Decide, GetOverview, ListAgents, ListApprovals, Result};
use serde_json::{Value, json};
use tokio::time::timeout_at;

use super::{Tool, arguments};
use crate::call::Call;
use crate::reply::{BUDGET, largest, lean, shortened};

arguments! {
    /// The agents, models and roles that `delegate` can name.
    pub struct Offer {}

    /// Your grant, how many tasks run and queue, and the settings with secrets masked.
    pub struct Standing {}

    /// Requests past a grant, which wait for a person. Once yours is approved, repeat its call.
    pub struct Pending {
        /// Wait for this one's answer
        approval: Option<String>,
    }

    /// Approve or deny another's request, once. Show the user the whole request, and do only as they say.
    pub struct Rule {
        approval: String,
        approve: bool,
    }
}

impl Tool for Offer {
    async fn run(self, call: &mut Call) -> Result<Value> {
        Ok(shortened(&json!(call.api(&ListAgents { env: Default::default() }).await?), BUDGET))
    }
}

impl Tool for Standing {
    async fn run(self, call: &mut Call) -> Result<Value> {
        Ok(shortened(&json!(call.api(&GetOverview {}).await?), BUDGET))
    }
}

impl Tool for Pending {
    async fn run(self, call: &mut Call) -> Result<Value> {
        let Some(approval) = self.approval else {
            // Whoever decides must see a request whole, so the list is cut and never a request.
            let pending = call.api(&ListApprovals::default()).await?;
            return Ok(largest(pending.len(), BUDGET, |count| {
                let items = Vec::from_iter(pending[..count].iter().map(|approval| lean(json!(approval))));
                json!({ "items": items, "total": pending.len() })
            }));
        };
        call.report(&format!("waiting for a person to answer {approval}"));
        match timeout_at(call.deadline(None)?, call.api(&AwaitApproval { approval })).await {
            Ok(approved) => Ok(lean(json!(approved?))),
            Err(_) => Ok(json!({ "verdict": "pending", "next": "Nobody has answered yet. Call again." })),
        }
    }
}

impl Tool for Rule {
    async fn run(self, call: &mut Call) -> Result<Value> {
        Ok(lean(json!(call.api(&Decide { approval: self.approval, approve: self.approve }).await?)))
    }
}
