//! Several agents on one prompt, from one snapshot.

use std::iter;
use std::rc::Rc;

use errand_api::{Error, Outcome, Receipt, Result, StartTask};

use super::turn::Ending;
use crate::entry::Entry;

const MOST_ENTRANTS: usize = 16;

/// One request for each agent. `AGENT:MODEL` gives one its own model, and a name gets each one's number.
pub(super) fn entrants(params: &StartTask) -> Result<Vec<StartTask>> {
    let count = 1 + params.rivals.len();
    if count > MOST_ENTRANTS {
        return Err(Error::limit(format!("a race has at most {MOST_ENTRANTS} agents")));
    } else if params.first && count == 1 {
        return Err(Error::invalid("--first needs a race").hint("name several agents, as in `claude,codex`"));
    }
    let entrant = |(named, number): (&String, usize)| {
        let (agent, model) = named.split_once(':').unwrap_or((named, ""));
        StartTask {
            agent: agent.into(),
            model: if model.is_empty() { params.model.clone() } else { Some(model.into()) },
            name: params.name.clone().map(|name| if count == 1 { name } else { format!("{name}-{number}") }),
            ..params.clone()
        }
    };
    Ok(iter::once(&params.agent).chain(&params.rivals).zip(1..).map(entrant).collect())
}

/// Tells the tasks of a race of each other, before any of them runs.
pub(super) fn join(entries: &[Rc<Entry>], first: bool) {
    let ids: Vec<_> = entries.iter().map(|entry| entry.id).collect();
    for entry in entries.iter().filter(|_| ids.len() > 1) {
        entry.jot(|record| {
            record.task_mut().map(|(task, summary)| (summary.race, task.stops_rivals) = (ids.clone(), first))
        });
    }
}

impl Entry {
    /// Stops the others, if this receipt wins a race to the first. A task leaves its race when it comes to rest.
    pub(super) fn stop_rivals(&self, receipt: &Receipt) {
        let is_racing = |entry: &Self| entry.task().is_ok_and(|task| task.stops_rivals);
        if !is_racing(self) || !receipt.succeeded() {
            return;
        }
        let ids = self.record().terminal.task.as_ref().map(|summary| summary.race.clone()).unwrap_or_default();
        let rivals = ids.into_iter().filter(|id| *id != self.id).filter_map(|id| self.server.loaded(id));
        for rival in rivals.filter(|rival| is_racing(rival)) {
            let _ = rival.change_task(|task, _| {
                task.turn.ending.get_or_insert(Ending::halting(Outcome::Cancelled, format!("{} won", self.id)));
                (task.turn.cancelled, task.stops_rivals) = (true, false);
            });
        }
    }
}
