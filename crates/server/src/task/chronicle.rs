//! Writing a task's history, and forgetting it. What comes here has had its secrets taken out.

use std::time::Duration;

use errand_agents::Heard;
use errand_api::{Receipt, Remark, Result, Said, TerminalId, Time};
use serde_json::Value;
use tokio::task::yield_now;

use super::hook::bounded;
use crate::Server;
use crate::entry::Entry;
use crate::scope::Owner;

const TEXT_BYTES: usize = 256 << 10;
/// The words of a longer text leave the index sooner by a merge than one by one.
const OVERWRITTEN_BYTES: usize = 8 << 10;
const STEP_BYTES: usize = 1000;
/// For each turn: an agent calls its hook as often as it likes.
const MOST_STEPS: u32 = 2000;
const MOST_OTHERS: u32 = 100;

impl Entry {
    /// Adds to the present turn. A server that was killed does some things again, so a repeat is left out.
    pub(super) fn chronicle(&self, kind: Said, text: &str) -> Result<()> {
        let (store, record, task) = (&self.server.store, self.record(), self.task()?);
        let (bytes, most) = if kind == Said::Step { (STEP_BYTES, MOST_STEPS) } else { (TEXT_BYTES, MOST_OTHERS) };
        let (turn, mut text) = (task.turn.number, bounded(text.into(), bytes));
        let count = store.count_remarks(self.id, turn, kind)?;
        if count > most || kind != Said::Step && store.last_remark(self.id, turn, kind)?.as_ref() == Some(&text) {
            return Ok(());
        } else if count == most {
            text = format!("[errand: each {kind} after the first {most} is left out]");
        }
        store.atomically(|| {
            let (model, creators) = (task.model.as_deref(), &record.private.masters());
            store.save_task(&record.terminal, &task.agent, model, &task.project.root, creators)?;
            store.save_remark(self.id, &Remark { turn, time: Time::now(), kind, text })
        })
    }

    pub(super) fn chronicle_prompt(&self, owner: &Owner, prompt: &str) -> Result<()> {
        self.chronicle(Said::Prompt, &owner.redacted(prompt))
    }

    /// What a hook's event adds to the conversation. This is asked before the turn takes the event in.
    pub(super) fn remark_in(&self, heard: &Heard, event: &Value) -> Option<(Said, String)> {
        let is_from_errand = !self.is_resting() && !self.task().ok()?.turn.submitted;
        match heard {
            Heard::Submitted { .. } if !is_from_errand => Some((Said::Prompt, event["prompt"].as_str()?.into())),
            Heard::Doing(step) if !self.is_resting() => Some((Said::Step, step.clone())),
            _ => None,
        }
    }

    pub(super) fn chronicle_receipt(&self, receipt: &Receipt) -> Result<()> {
        let questions: Vec<_> = receipt.questions.iter().map(ToString::to_string).collect();
        let check = match receipt.check.as_ref().map(|check| check.exit) {
            Some(Some(0)) => ", check passed",
            Some(_) => ", check failed",
            None => "",
        };
        let cause = receipt.cause.as_ref().map(|cause| format!(": {cause}")).unwrap_or_default();
        let remarks = [
            (Said::Answer, receipt.answer.as_deref().unwrap_or_default()),
            (Said::Question, &questions.join("\n")),
            (Said::Outcome, &format!("{}{check}{cause}", receipt.outcome)),
        ];
        self.server.store.atomically(|| {
            for (kind, text) in remarks.into_iter().filter(|(_, text)| !text.is_empty()) {
                self.chronicle(kind, text)?;
            }
            self.server.store.save_turn(receipt)
        })
    }
}

impl Server {
    /// Removes a task's text, and leaves no copy of it in the store's files.
    pub async fn erase_history(&self, id: TerminalId) -> Result<()> {
        if self.store.remembered(None, &id.to_string())?.is_none() {
            return Ok(());
        }
        let (mut must_merge, mut is_first) = (self.delete_text(id, OVERWRITTEN_BYTES).await?, true);
        while must_merge {
            must_merge = self.store.merge_words(std::mem::take(&mut is_first))?;
            yield_now().await;
        }
        self.store.scrub()
    }

    /// In steps, between which terminals are served. Returns whether words are left in the index's pages.
    async fn delete_text(&self, id: TerminalId, overwrite: usize) -> Result<bool> {
        let mut leaves_words = false;
        for seq in self.store.indexed_remarks(id)? {
            leaves_words |= self.store.delete_indexed(seq, overwrite)?;
            yield_now().await;
        }
        self.store.delete_remarks(id).map(|()| leaves_words)
    }

    /// Removes the text of tasks whose records are gone, once it has been kept long enough.
    pub async fn sweep_history(&self) -> Result<()> {
        let kept = Duration::from_hours(24 * u64::from(self.settings.get().tasks.history_days));
        for id in self.store.silent_since(Time(Time::now().0 - kept))? {
            self.delete_text(id, 0).await?;
        }
        Ok(())
    }
}
