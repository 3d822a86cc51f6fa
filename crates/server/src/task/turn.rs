//! One turn of a task, and the rule that says when and how it has ended. Nothing here acts.

use std::time::Duration;

use errand_api::{Brief, Life, Limit, Outcome, Question, Report, Status, Terminal, Time, Usage};
use serde::{Deserialize, Serialize};

/// An agent that has not taken its prompt by now shows a dialog that reports no status.
const START: Duration = Duration::from_secs(60);
/// How long the hook may lag behind the status.
const HOOK_LAG: Duration = Duration::from_secs(10);

#[derive(Clone, Serialize, Deserialize)]
pub struct Turn {
    pub number: u32,
    pub started: Time,
    /// Whether the agent has taken the prompt.
    pub submitted: bool,
    /// The call of its hook that said so, which comes again if a server dies before it replies.
    pub submission: Option<String>,
    /// When its hook last said that it had answered or failed.
    pub told: Option<Time>,
    /// Whether it has reported `working`. Until then, its status is left over from before.
    pub worked: bool,
    /// The status that it came to after working, with its message, and when.
    rest: Option<(Status, Option<String>, Time)>,
    pub answer: Option<String>,
    /// What it has asked, until it goes back to work.
    pub questions: Vec<Question>,
    /// Whether it asked without waiting, so that its turn ends with the questions open.
    pub left_asking: bool,
    is_blocked: bool,
    /// What the agent's hook said went wrong.
    pub failure: Option<String>,
    /// What went wrong with its latest request to its model.
    pub refusal: Option<String>,
    /// What the model's server said of that.
    pub complaint: Option<String>,
    /// Since when its model's server has failed every request, and how many those were.
    pub outage: Option<(Time, u32)>,
    pub usage: Option<Usage>,
    /// Once it is set, nothing that the agent does changes it.
    pub ending: Option<Ending>,
    /// Someone has asked for the turn to stop, which also stops its check.
    pub cancelled: bool,
    /// When its receipt was stored.
    pub ended: Option<Time>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ending {
    pub outcome: Outcome,
    pub cause: Option<String>,
    /// Whether the agent is still at work, and must be ended before the harvest.
    pub halts: bool,
}

impl Ending {
    pub fn new(outcome: Outcome, cause: impl Into<String>) -> Self {
        Self { outcome, cause: Some(cause.into()), halts: false }
    }

    pub fn halting(outcome: Outcome, cause: impl Into<String>) -> Self {
        Self { halts: true, ..Self::new(outcome, cause) }
    }

    pub const DONE: Self = Self { outcome: Outcome::Done, cause: None, halts: false };
}

/// What a turn is judged by, besides itself.
pub struct Facts<'a> {
    pub terminal: &'a Terminal,
    pub agent: &'a str,
    pub converses: bool,
    pub limit: Option<Duration>,
    pub now: Time,
}

impl Turn {
    pub fn new(number: u32) -> Self {
        Self {
            number,
            started: Time::now(),
            submitted: false,
            submission: None,
            told: None,
            worked: false,
            rest: None,
            answer: None,
            questions: Vec::new(),
            left_asking: false,
            is_blocked: false,
            failure: None,
            refusal: None,
            complaint: None,
            outage: None,
            usage: None,
            ending: None,
            cancelled: false,
            ended: None,
        }
    }

    /// Takes in a change of the terminal's status.
    pub fn follow(&mut self, report: &Report) {
        let was_blocked = std::mem::replace(&mut self.is_blocked, report.state == Status::Blocked);
        if was_blocked && !self.is_blocked {
            self.questions.clear();
        }
        match report.state {
            Status::Working => (self.worked, self.rest) = (true, None),
            // An agent may work and rest as it starts, before it has looked at the prompt.
            Status::Idle | Status::Done if !self.submitted => {}
            Status::Idle | Status::Done | Status::Error if self.worked && self.rest.is_none() => {
                self.rest = Some((report.state, report.msg.clone(), Time::now()));
            }
            _ => {}
        }
    }

    /// What `idle` means from an agent that has no other word for an answer, a failure or a dialog at its start.
    pub fn idle_means(&self, last: Status) -> Status {
        match last {
            _ if !self.submitted => Status::Unknown,
            _ if self.ended.is_some() => {
                if matches!(last, Status::Done | Status::Error) {
                    last
                } else {
                    Status::Idle
                }
            }
            _ if self.answer.is_some() => Status::Done,
            _ if self.trouble().is_some() => Status::Error,
            _ => Status::Idle,
        }
    }

    fn trouble(&self) -> Option<String> {
        let parts = [&self.failure, &self.refusal].into_iter().flatten().cloned();
        parts.reduce(|said, seen| format!("{said} ({seen})")).map(|cause| self.explained(cause))
    }

    /// Adds the server's words, unless the agent has passed them on.
    fn explained(&self, cause: String) -> String {
        match self.complaint.as_ref().filter(|words| !cause.contains(*words)) {
            Some(words) => format!("{cause}. The server said: {words}"),
            None => cause,
        }
    }

    /// Ends a turn whose model will not answer.
    pub fn give_up(&mut self, cause: String) {
        let ending = Ending::halting(Outcome::Failed, self.explained(cause));
        self.ending.get_or_insert(ending);
    }

    /// Takes in a failure that agents retry for many minutes, or for ever.
    pub fn suffer(&mut self, cause: String, patience: Duration, now: Time) {
        let (since, count) = self.outage.get_or_insert((now, 0));
        *count += 1;
        if *count >= 3 && now.since(*since) >= patience {
            let cause = format!("{cause}, {count} times in {}", Brief(now.since(*since)));
            self.give_up(cause);
        }
        self.refusal = Some(cause);
    }

    /// How the turn has ended, or else when to look again if nothing changes.
    pub fn judge(&self, facts: &Facts<'_>) -> Result<Ending, Option<Time>> {
        let Facts { terminal, agent, converses, limit, now } = *facts;
        let failed = |otherwise: String| Ending::new(Outcome::Failed, self.trouble().unwrap_or(otherwise));
        let mut next: Option<Time> = None;
        let mut has_passed = |time: Time| {
            next = next.into_iter().chain((time > now).then_some(time)).min();
            time <= now
        };
        // An agent of another version may report no status at all, and then its hook is all there is to go by.
        let told = self.told.filter(|told| converses && !self.worked && has_passed(told.after(HOOK_LAG / 5)));
        let told = told.map(|told| (if self.answer.is_some() { Status::Done } else { Status::Error }, None, told));
        let rest = self.rest.as_ref().filter(|_| converses).or(told.as_ref());
        let is_finished = matches!(rest, Some((Status::Done, ..)));
        let is_asking = terminal.status == Status::Blocked || is_finished && self.left_asking && self.answer.is_some();
        let ending = if let Some(ending) = &self.ending {
            ending.clone()
        } else if self.answer.is_some() && (is_finished && !self.left_asking || !converses && terminal.exit == Some(0))
        {
            Ending::DONE
        } else if self.cancelled {
            Ending::halting(Outcome::Cancelled, "it was stopped on request")
        } else if let Some(hit) = terminal.limit {
            Ending::halting(
                if hit.limit == Limit::Time { Outcome::TimedOut } else { Outcome::Failed },
                format!("it hit {hit}"),
            )
        } else if terminal.life == Life::Lost {
            Ending::new(Outcome::Lost, "it ended while no server was running, as at a reboot")
        } else if terminal.life == Life::Exited {
            let status = terminal.exit.map_or("an unknown status".into(), |code| format!("status {code}"));
            failed(if converses {
                format!("{agent} exited with {status} before it answered")
            } else {
                format!("the command exited with {status}")
            })
        } else if let Some(limit) = limit.filter(|limit| has_passed(self.started.after(*limit))) {
            let waiting = match () {
                () if is_asking => Some("nobody answered it".into()),
                () => self
                    .answer
                    .as_ref()
                    .map(|_| "it had answered, and work of its own still ran in the background".into()),
            };
            let why = self.trouble().or(waiting).map(|why| format!("; {why}")).unwrap_or_default();
            Ending::halting(Outcome::TimedOut, format!("it hit the time limit of {}{why}", Brief(limit)))
        } else if is_asking && !self.questions.is_empty() {
            let asked: Vec<_> = self.questions.iter().map(Question::to_string).collect();
            let reply = format!("errand answer {}{}", terminal.id, " TEXT".repeat(asked.len()));
            Ending::new(Outcome::Blocked, format!("{agent} asks: {}\nReply with `{reply}`.", asked.join("\n")))
        } else if is_asking {
            let message = terminal.reports.iter().find(|report| report.id.is_none()).and_then(|root| root.msg.as_ref());
            Ending::new(
                Outcome::Blocked,
                format!("{agent} needs a person{}", message.map(|text| format!(": {text}")).unwrap_or_default()),
            )
        } else if let Some((status, message, since)) = rest {
            match status {
                Status::Idle => Ending::new(Outcome::Cancelled, "it was interrupted, or stopped without an answer"),
                Status::Error if self.failure.is_some() || has_passed(since.after(HOOK_LAG / 10)) => {
                    failed(message.clone().unwrap_or_else(|| format!("{agent} reported an error")))
                }
                _ if self.failure.is_some() || has_passed(since.after(HOOK_LAG)) => {
                    failed(format!("{agent} finished, but its hook passed on no answer"))
                }
                _ => return Err(next),
            }
        } else if converses && !self.submitted && has_passed(self.started.after(START)) {
            Ending::new(Outcome::Blocked, format!("{agent} has not taken the prompt, and may be showing a dialog"))
        } else {
            return Err(next);
        };
        Ok(ending)
    }
}
