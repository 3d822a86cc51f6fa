//! Giving a failed check back to the agent. The task does not rest in between, so whoever waits sees only the end.

use std::rc::Rc;

use errand_api::{Check, Error, Life, Outcome, Overall, Phase, Quoted, Receipt, Result, Usage};
use errand_workspace::Harvest;
use serde::{Deserialize, Serialize};

use super::turn::Ending;
use crate::entry::Entry;

const MOST_RETRIES: u32 = 20;
/// How much of the end of the check's output the agent gets.
const OUTPUT_BYTES: usize = 16 << 10;

/// A task has this until its first prompt has a last receipt.
#[derive(Serialize, Deserialize)]
pub struct Retries {
    most: u32,
    prompt: String,
    /// The turn that is to start, and its prompt.
    pub due: Option<(u32, String)>,
}

impl Retries {
    pub fn new(most: u32, has_check: bool, prompt: String) -> Result<Option<Self>> {
        match most {
            0 => Ok(None),
            _ if !has_check => Err(Error::invalid("--retries needs a check").hint("add `--check CMD`")),
            1..=MOST_RETRIES => Ok(Some(Self { most, prompt, due: None })),
            _ => Err(Error::limit(format!("a task has at most {MOST_RETRIES} retries"))),
        }
    }

    fn feedback(&self, agent: &str, remembers: bool, check: &Check) -> String {
        let output = &check.output[check.output.ceil_char_boundary(check.output.len().saturating_sub(OUTPUT_BYTES))..];
        if agent == "shell" {
            let word = output.replace('\0', "").replace('\'', r"'\''");
            return format!("export ERRAND_CHECK_OUTPUT='{word}'\n{}", self.prompt);
        }
        let earlier = if remembers { String::new() } else { format!("{}\n\n", self.prompt) };
        let ended = check.exit.map_or("did not finish".into(), |code| format!("exited with {code}"));
        format!(
            "{earlier}The check `{}` {ended} on your changes. Fix the cause, and do not weaken the check or the tests.\n\n{}",
            check.command,
            Quoted { what: "The end of its output", text: output }
        )
    }
}

impl Entry {
    /// The prompt of the turn that should follow this receipt, if one should.
    pub(super) fn retry_after(&self, receipt: &Receipt) -> Option<String> {
        let task = self.task().ok().filter(|task| receipt.outcome == Outcome::Done && !task.turn.cancelled)?;
        let retries = task.retries.as_ref().filter(|retries| receipt.turn <= retries.most)?;
        let failed = receipt.failed_check()?;
        // Nothing shows whether a plain command has taken up its conversation again.
        let remembers = task.conversation.id.is_some() && self.agent().is_ok_and(|agent| agent.converses());
        Some(retries.feedback(&task.agent, remembers, failed))
    }

    /// What this turn and the tries before it come to.
    pub(super) fn overall(&self, receipt: &Receipt, harvest: Option<&Harvest>) -> Result<Option<Overall>> {
        if self.task()?.retries.is_none() {
            return Ok(None);
        }
        Ok(self.server.store.receipt(self.id, receipt.turn - 1)?.map(|last| {
            let last = last.in_all();
            let usage = last.usage.into_iter().chain(receipt.usage).reduce(|one, other| Usage {
                input_tokens: one.input_tokens + other.input_tokens,
                output_tokens: one.output_tokens + other.output_tokens,
            });
            Overall { retries: last.retries + 1, usage, files: harvest.map(|now| now.files.clone()), ..last }
        }))
    }

    /// A server that is killed at any point of this can run it again.
    pub(super) async fn retry(self: &Rc<Self>, turn: u32, prompt: String) -> Result<()> {
        let is_new = self.task()?.turn.number < turn;
        if is_new {
            self.end_processes().await?;
            self.server.until(|| self.record().terminal.has_ended().then_some(())).await;
            if self.task()?.turn.cancelled {
                return self.change_task(|task, summary| {
                    (task.retries, task.stops_rivals, summary.phase) = (None, false, Phase::Resting);
                });
            }
        }
        let mut started = Ok(());
        if is_new || self.record().terminal.life == Life::Lost {
            self.jot(|record| (record.terminal.life, record.terminal.exit) = (Life::Queued, None));
            let start = async {
                is_new.then(|| self.begin_turn(Phase::Preparing)).transpose()?;
                self.start_agent(&self.unlock_again(None).await?, &prompt).await
            };
            started = start.await.inspect_err(|_| self.jot(|record| record.terminal.life = Life::Exited));
        }
        self.change_task(|task, _| {
            task.retries.iter_mut().for_each(|retries| retries.due = None);
            if let Err(error) = started {
                task.turn.ending = Some(Ending::halting(Outcome::Failed, error.message));
            }
        })
    }
}
