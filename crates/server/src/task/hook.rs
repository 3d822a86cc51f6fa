//! What is learned during a turn: from the agent's hook, and from the traffic to its model.

use errand_agents::Heard;
use errand_api::{ANSWER_BYTES, BlockedOn, Done, Error, Hook, Phase, Report, Result, Serve, Status, Time};
use errand_sandbox::Traffic;

use super::Task;
use crate::entry::Entry;
use crate::rpc::Peer;

const NAME_BYTES: usize = 256;

impl Serve<Hook> for Peer {
    async fn serve(&self, Hook { mut event }: Hook) -> Result<Done> {
        let id = self.grant.holder().ok_or_else(|| Error::denied("only a task's own endpoint takes its hook"))?;
        let entry = self.server.entry(id)?;
        entry.redact_event(&mut event);
        let Some(heard) = entry.agent()?.hear(&event) else { return Ok(Done {}) };
        let call = event["errand_call"].as_str().filter(|call| call.len() <= NAME_BYTES).map(String::from);
        if matches!(heard, Heard::Submitted { .. }) {
            if call.is_some() && call == entry.task()?.turn.submission {
                return Ok(Done {});
            }
            // The agent waits for its hook, so it changes nothing while the last turn is harvested.
            self.server.until(|| (entry.record().phase() != Some(Phase::Settling)).then_some(())).await;
        }
        // What it printed before it called comes first.
        entry.drain();
        let remark = entry.remark_in(&heard, &event);
        entry.hear(heard, call)?;
        remark.map_or(Ok(()), |(kind, text)| entry.chronicle(kind, &text)).map(|()| Done {})
    }
}

impl Entry {
    fn hear(&self, heard: Heard, call: Option<String>) -> Result<()> {
        match heard {
            Heard::Submitted { conversation } => {
                // A person has typed a prompt into an agent that was at rest.
                if self.is_resting() {
                    self.begin_turn(Phase::Working)?;
                }
                let is_working = self.record().terminal.status == Status::Working;
                self.change_task(|Task { turn, conversation: known, .. }, summary| {
                    // A later one may come from a second copy of the agent that the first has started.
                    if !turn.submitted {
                        known.id = conversation.filter(|id| id.len() <= NAME_BYTES).or(known.id.take());
                    }
                    if std::mem::take(&mut turn.left_asking) {
                        (turn.questions, turn.answer) = Default::default();
                    }
                    (turn.submitted, turn.submission, turn.told) = (true, call, None);
                    turn.worked |= is_working;
                    summary.activity = Some("thinking".into());
                })
            }
            _ if self.is_resting() => Ok(()),
            Heard::Doing(activity) => {
                self.show_activity(&activity);
                Ok(())
            }
            Heard::Asked { questions, waits } => self.change_task(|Task { turn, .. }, _| {
                (turn.left_asking, turn.questions) = (!waits && !questions.is_empty(), questions);
            }),
            Heard::Answered(answer) => self.change_task(|Task { turn, .. }, summary| {
                (turn.answer, turn.failure, turn.told) = (Some(bounded(answer, ANSWER_BYTES)), None, Some(Time::now()));
                summary.activity = Some("finishing".into());
            }),
            Heard::Failed(failure) => self.change_task(|Task { turn, .. }, _| {
                (turn.failure, turn.told) = (Some(bounded(failure, 4096)), Some(Time::now()));
            }),
        }
    }

    /// The status of an agent that gives it in its title alone.
    pub fn titled(&self, title: Option<&str>) -> Option<Report> {
        let (title, task, record) = (title?, self.task().ok()?, self.record());
        let state = match self.agent().ok()?.titled(title).filter(|_| !record.terminal.has_ended())? {
            Status::Idle => task.turn.idle_means(record.terminal.status),
            state => state,
        };
        let is_question = state == Status::Blocked && !task.turn.questions.is_empty();
        Some(Report { state, kind: is_question.then_some(BlockedOn::Question), ..Report::default() })
    }

    pub fn note_model(&self, mut traffic: Traffic) {
        if self.is_resting() {
            return;
        }
        if let Traffic::Answered { complaint: Some(words), .. } = &mut traffic {
            *words = self.owner().redacted(words);
        }
        let patience = self.server.settings.get().tasks.patience;
        let _ = self.change_task(|task, _| {
            let turn = &mut task.turn;
            match traffic {
                Traffic::Used(used) => {
                    let usage = turn.usage.get_or_insert_default();
                    usage.input_tokens = usage.input_tokens.saturating_add(used.input_tokens);
                    usage.output_tokens = usage.output_tokens.saturating_add(used.output_tokens);
                }
                // Agents retry these for minutes, and no retry can help.
                Traffic::Answered { route, status: 401, complaint } => {
                    turn.complaint = complaint;
                    let cause = format!(
                        "the model's server refused the key of the route `{route}` with status 401; check the key"
                    );
                    turn.give_up(cause);
                }
                Traffic::Answered { route, status, complaint } => {
                    turn.complaint = complaint;
                    let cause = format!("the route `{route}` answered with status {status}");
                    match status {
                        ..400 => (turn.refusal, turn.outage) = (None, None),
                        408 | 429 | 500.. => turn.suffer(cause, patience, Time::now()),
                        _ => turn.refusal = Some(cause),
                    }
                }
                Traffic::Unreachable { route, cause } => {
                    turn.complaint = None;
                    // One that has never answered is more likely a wrong address than an outage.
                    let patience = if turn.usage.is_none() { patience / 6 } else { patience };
                    turn.suffer(format!("the route `{route}` is unreachable: {cause}"), patience, Time::now());
                }
                Traffic::Allowed(_) | Traffic::Denied(_) => {}
            }
        });
    }
}

pub(super) fn bounded(mut text: String, bytes: usize) -> String {
    if text.len() > bytes {
        let cut = text.len() - text.floor_char_boundary(bytes);
        text.truncate(text.len() - cut);
        text += &format!("\n[errand: {cut} bytes left out]");
    }
    text
}
