//! What is learned during a turn: from the agent's hook, and from the traffic to its model.

use errand_agents::Heard;
use errand_api::{ANSWER_BYTES, Done, Error, Hook, Outcome, Phase, Result, Serve, Status, Time};
use errand_sandbox::Traffic;

use super::turn::Ending;
use crate::entry::Entry;
use crate::rpc::Peer;

impl Serve<Hook> for Peer {
    async fn serve(&self, Hook { event }: Hook) -> Result<Done> {
        let id = self.grant.holder().ok_or_else(|| Error::denied("only a task's own endpoint takes its hook"))?;
        let entry = self.server.entry(id)?;
        let Some(heard) = entry.agent()?.hear(&event) else { return Ok(Done {}) };
        if matches!(heard, Heard::Submitted { .. }) {
            // The agent waits for its hook, so it changes nothing while the last turn is harvested.
            self.server.until(|| (entry.record().phase() != Some(Phase::Settling)).then_some(())).await;
        }
        entry.hear(heard).map(|()| Done {})
    }
}

impl Entry {
    fn hear(&self, heard: Heard) -> Result<()> {
        match heard {
            Heard::Submitted { conversation } => {
                // A person has typed a prompt into an agent that was at rest.
                if self.is_resting() {
                    self.begin_turn(Phase::Working)?;
                }
                let is_working = self.record().terminal.status == Status::Working;
                self.change_task(|task, summary| {
                    task.turn.submitted = true;
                    task.turn.worked |= is_working;
                    task.conversation.id = conversation.filter(|id| id.len() <= 256).or(task.conversation.id.take());
                    summary.activity = Some("thinking".into());
                })
            }
            _ if self.is_resting() => Ok(()),
            Heard::Doing(activity) => {
                self.show_activity(&activity);
                Ok(())
            }
            Heard::Asked(questions) => self.change_task(|task, _| task.turn.questions = questions),
            Heard::Answered(answer) => {
                self.change_task(|task, _| task.turn.answer = Some(bounded(answer, ANSWER_BYTES)))
            }
            Heard::Failed(failure) => self.change_task(|task, _| task.turn.failure = Some(bounded(failure, 4096))),
        }
    }

    pub fn note_model(&self, traffic: Traffic) {
        if self.is_resting() {
            return;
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
                Traffic::Answered { route, status: 401 } => {
                    let cause = format!(
                        "the model's server refused the key of the route `{route}` with status 401; check the key"
                    );
                    turn.ending.get_or_insert(Ending::halting(Outcome::Failed, cause));
                }
                Traffic::Answered { route, status } => {
                    let cause = format!("the route `{route}` answered with status {status}");
                    match status {
                        ..400 => (turn.failure, turn.outage) = (None, None),
                        408 | 429 | 500.. => turn.suffer(cause, patience, Time::now()),
                        _ => turn.failure = Some(cause),
                    }
                }
                Traffic::Unreachable { route, cause } => {
                    // One that has never answered is more likely a wrong address than an outage.
                    let patience = if turn.usage.is_none() { patience / 6 } else { patience };
                    turn.suffer(format!("the route `{route}` is unreachable: {cause}"), patience, Time::now());
                }
                Traffic::Allowed(_) | Traffic::Denied(_) => {}
            }
        });
    }
}

fn bounded(mut text: String, bytes: usize) -> String {
    if text.len() > bytes {
        let cut = text.len() - text.floor_char_boundary(bytes);
        text.truncate(text.len() - cut);
        text += &format!("\n[errand: {cut} bytes left out]");
    }
    text
}
