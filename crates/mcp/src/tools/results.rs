//! What a task produced.

use errand_api::{Apply, Diff, GetReceipt, Patch, Receipt, Result, Terminal};
use serde_json::{Value, json};

use super::{Tool, arguments};
use crate::call::Call;
use crate::reply::{BUDGET, Excerpt, largest, lean, merged, shortened, tail};

arguments! {
    /// A task's receipt: outcome, answer, changed files, check and usage. A long text comes in pieces.
    pub struct GetResult {
        id: String,
        /// Default: the latest
        turn: Option<u32>,
        /// Only this, uncut; `receipt` is JSON
        part: Option<Part>,
        /// `next_offset` of the last piece
        offset: Option<u64>,
        /// Piece size, up to 1000000
        bytes: Option<usize>,
    }

    #[derive(Clone, Copy)]
    enum Part {
        Answer,
        Check,
        Receipt,
    }

    /// A task's changes as a git patch, in pieces like `result`.
    pub struct GetDiff {
        id: String,
        /// Only this turn's
        turn: Option<u32>,
        offset: Option<u64>,
        bytes: Option<usize>,
    }

    /// Merge a task's changes into the user's working tree, all or nothing. Read `diff` first.
    pub struct Merge {
        id: String,
    }
}

impl Tool for GetResult {
    async fn run(self, call: &mut Call) -> Result<Value> {
        let receipt = call.api(&GetReceipt { id: self.id, turn: self.turn }).await?;
        let (name, text) = match (self.part, self.offset) {
            (None, None | Some(0)) => return summary(receipt, json!({}), self.bytes),
            (None | Some(Part::Answer), _) => ("answer", receipt.answer.clone().unwrap_or_default()),
            (Some(Part::Check), _) => ("check", receipt.check.as_ref().map_or_default(|check| check.output.clone())),
            (Some(Part::Receipt), _) => ("receipt", json!(receipt).to_string()),
        };
        let again = format!("`result` for {}, turn={}, part={name},", receipt.id, receipt.turn);
        let head = json!({ "id": receipt.id, "turn": receipt.turn });
        Ok(Excerpt::of(text.as_bytes(), self.offset.unwrap_or(0))?.reply(&head, name, &again, self.bytes))
    }
}

pub async fn of_settled(call: &mut Call, task: &Terminal) -> Result<Value> {
    let receipt = call.api(&GetReceipt { id: task.id.to_string(), turn: None }).await?;
    let next = if !receipt.questions.is_empty() {
        Some("It asks a question. Reply with `follow_up` and `answers`.".into())
    } else if receipt.files.as_ref().is_some_and(|files| !files.is_empty()) {
        let taking = if call.link.powers().apply { "`apply` takes" } else { "The user's `errand apply` takes" };
        Some(format!("The changes are only in the task's clone. `diff` shows them. {taking} them."))
    } else {
        None
    };
    summary(receipt, lean(json!({ "ready": true, "next": next })), None)
}

/// The receipt in a part of a reply, and the start of its answer in the rest.
fn summary(mut receipt: Receipt, extra: Value, bytes: Option<usize>) -> Result<Value> {
    let (answer, whole) = (receipt.answer.take(), lean(json!(receipt)));
    let output = receipt.check.as_mut().map(|check| std::mem::take(&mut check.output));
    let mut head = shortened(&lean(json!(receipt)), BUDGET * 4 / 10);
    // A check's verdict is at the end of what it prints.
    if let Some(output) = output {
        head["check"]["output"] = largest(output.len(), BUDGET * 3 / 10, |length| tail(&output, length).into());
    }
    if head != whole {
        head["shortened"] = "Call `result` with part=check or part=receipt for all of it.".into();
    }
    let (head, again) = (merged(head, extra), format!("`result` for {}, turn={},", receipt.id, receipt.turn));
    match answer {
        Some(answer) => Ok(Excerpt::of(answer.as_bytes(), 0)?.reply(&head, "answer", &again, bytes)),
        None => Ok(head),
    }
}

impl Tool for GetDiff {
    async fn run(self, call: &mut Call) -> Result<Value> {
        let (offset, bytes) = (self.offset.unwrap_or(0), Some(Excerpt::needs(self.bytes)));
        let Patch { patch, total_bytes } = call.api(&Diff { id: self.id, turn: self.turn, offset, bytes }).await?;
        Ok(Excerpt::new(&patch.0, offset, total_bytes)?.reply(&json!({}), "patch", "`diff` again", self.bytes))
    }
}

impl Tool for Merge {
    async fn run(self, call: &mut Call) -> Result<Value> {
        let applied = call.api(&Apply { id: self.id, branch: None, env: Default::default() }).await?;
        Ok(shortened(&lean(json!(applied)), BUDGET))
    }
}
