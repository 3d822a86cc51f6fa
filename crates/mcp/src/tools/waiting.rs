//! Waiting, for less time than a client would give up after.

use errand_api::{Error, ErrorKind, Get, Life, Phase, Result, Terminal, Until, Wait, Waited};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::records::brief;
use super::{Tool, arguments, results};
use crate::call::Call;
use crate::reply::{BUDGET, merged, shortened};

const MOST_IDS: usize = 256;

arguments! {
    /// Wait until tasks have a receipt, or terminals stop working. If time runs out, they go on: call again.
    pub struct WaitFor {
        /// Ids or names
        ids: Vec<String>,
        /// Return when one is ready
        #[serde(default)]
        any: bool,
        /// Wait until a terminal shows this regex
        output: Option<String>,
        /// Seconds
        wait: Option<u64>,
    }
}

impl Tool for WaitFor {
    async fn run(self, call: &mut Call) -> Result<Value> {
        let Self { ids, any, output, wait } = self;
        let deadline = call.deadline(wait)?;
        if !(1..=MOST_IDS).contains(&ids.len()) {
            return Err(Error::invalid(format!("a wait takes from 1 to {MOST_IDS} ids")));
        }
        if let ([id], None) = (&ids[..], &output) {
            let terminal = call.api(&Get { id: id.clone() }).await?;
            return settle(call, terminal, deadline).await;
        }
        call.report(&format!("waiting for {}", ids.join(", ")));
        let reply = match until(call, &ids, output.map_or(Until::Settled, Until::Output), any, deadline).await? {
            Some(Waited { terminals, matched }) => {
                let mut reply = json!({ "ready": true, "items": Vec::from_iter(terminals.iter().map(brief)) });
                match matched {
                    Some(matched) => reply["matched"] = matched.into(),
                    None => reply["next"] = "Call `result` for a task's receipt.".into(),
                }
                reply
            }
            None => {
                let mut items = Vec::new();
                for id in ids {
                    items.push(brief(&call.api(&Get { id }).await?));
                }
                json!({ "ready": false, "items": items, "next": "They go on. Call `wait` again." })
            }
        };
        Ok(shortened(&reply, BUDGET))
    }
}

/// Gives a task's receipt, or else what it is doing when the time is up.
pub async fn settle(call: &mut Call, mut terminal: Terminal, deadline: Instant) -> Result<Value> {
    let ids = [terminal.id.to_string()];
    loop {
        let is_settled = |phase| matches!(phase, Phase::Resting | Phase::Blocked);
        if terminal.task.as_ref().is_some_and(|task| is_settled(task.phase)) {
            return results::of_settled(call, &terminal).await;
        }
        call.report(&doing(&terminal));
        let follows = call.progress.is_some() && terminal.task.is_some() && Instant::now() < deadline;
        let condition = if follows { Until::Changed(terminal.revision) } else { Until::Settled };
        match until(call, &ids, condition, false, deadline).await?.and_then(|mut waited| waited.terminals.pop()) {
            Some(changed) if changed.task.is_some() => terminal = changed,
            Some(stopped) => return Ok(merged(shortened(&brief(&stopped), BUDGET / 2), json!({ "ready": true }))),
            None => break,
        }
    }
    let terminal = call.api(&Get { id: terminal.id.to_string() }).await?;
    let next = format!("It goes on. Call `wait` with ids=[\"{}\"].", terminal.id);
    Ok(merged(shortened(&brief(&terminal), BUDGET / 2), json!({ "ready": false, "next": next })))
}

fn doing(terminal: &Terminal) -> String {
    match &terminal.task {
        Some(task) if terminal.life != Life::Queued => {
            let activity = task.activity.as_ref().map_or_default(|activity| format!(", and reports {activity:?}"));
            format!("{} is {}{activity}", terminal.id, task.phase)
        }
        _ => format!("{} is {}", terminal.id, terminal.life),
    }
}

/// `None` if the time ran out.
pub async fn until(
    call: &mut Call,
    ids: &[String],
    until: Until,
    any: bool,
    deadline: Instant,
) -> Result<Option<Waited>> {
    let began = Instant::now();
    let wait = |again: bool| Wait {
        ids: ids.into(),
        until: until.clone(),
        any,
        timeout: Some(deadline.saturating_duration_since(Instant::now()).as_secs_f64()),
        resumed: again.then(|| began.elapsed().as_secs_f64()),
    };
    match call.link.persist::<Wait, _>(true, wait).await {
        Err(error) if error.kind == ErrorKind::TimedOut => Ok(None),
        waited => waited.map(Some),
    }
}
