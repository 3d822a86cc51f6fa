//! The terminals that the server has told of, as a tree with those that need a person first.

use std::cmp::Reverse;
use std::collections::HashMap;

use errand_api::{Approval, Life, Outcome, Phase, Status, Terminal, Time};

use crate::commands::ls;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Group {
    NeedsYou,
    ToReview,
    Working,
    Running,
    Finished,
}

impl Group {
    pub const ALL: [Self; 5] = [Self::NeedsYou, Self::ToReview, Self::Working, Self::Running, Self::Finished];
}

pub struct Row {
    pub id: String,
    pub depth: usize,
    /// Among its siblings.
    pub is_last: bool,
    /// The most urgent group in its family, under which the family is listed.
    pub section: Group,
}

#[derive(Default)]
pub struct Board {
    pub terminals: HashMap<String, Terminal>,
    pub approvals: Vec<Approval>,
    pub filter: String,
    pub rows: Vec<Row>,
    /// How many terminals each group has, whatever the filter.
    pub counts: [usize; Group::ALL.len()],
}

/// Whether a task's turn is under way.
pub fn is_busy(terminal: &Terminal) -> bool {
    terminal.task.as_ref().is_some_and(|task| matches!(task.phase, Phase::Preparing | Phase::Working | Phase::Settling))
}

pub fn is_blocked(terminal: &Terminal) -> bool {
    match &terminal.task {
        Some(task) => task.phase == Phase::Blocked,
        None => terminal.status == Status::Blocked && !terminal.has_ended(),
    }
}

pub fn has_failed(terminal: &Terminal) -> bool {
    match &terminal.task {
        Some(task) => match task.outcome {
            _ if task.phase != Phase::Resting => false,
            Some(Outcome::Done) => task.check_failed,
            outcome => outcome != Some(Outcome::Cancelled),
        },
        None if terminal.has_ended() => terminal.exit != Some(0),
        None => terminal.status == Status::Error,
    }
}

/// A task's prompt, or a terminal's command.
pub fn purpose(terminal: &Terminal) -> String {
    let words = terminal.command.iter().skip(terminal.task.is_some().into());
    words.flat_map(|word| word.split_whitespace()).take(100).collect::<Vec<_>>().join(" ")
}

impl Board {
    pub fn approval_of(&self, id: &str) -> Option<&Approval> {
        self.approvals.iter().find(|approval| approval.asker.to_string() == id)
    }

    /// The oldest request that no row shows: a client's, or one that the filter hides.
    pub fn unlisted_approval(&self) -> Option<&Approval> {
        self.approvals.iter().find(|approval| self.position(&approval.asker.to_string()).is_none())
    }

    pub fn group(&self, id: &str, terminal: &Terminal) -> Group {
        match &terminal.task {
            _ if is_blocked(terminal) || self.approval_of(id).is_some() => Group::NeedsYou,
            Some(task) if task.phase != Phase::Resting => Group::Working,
            Some(task) if task.unapplied || has_failed(terminal) => Group::ToReview,
            Some(_) => Group::Finished,
            None if terminal.life == Life::Lost => Group::ToReview,
            None if terminal.has_ended() => Group::Finished,
            None if terminal.status == Status::Error => Group::ToReview,
            None if terminal.status == Status::Working => Group::Working,
            None => Group::Running,
        }
    }

    pub fn position(&self, id: &str) -> Option<usize> {
        self.rows.iter().position(|row| row.id == id)
    }

    /// Works out `rows` and `counts` again.
    pub fn arrange(&mut self) {
        let words: Vec<String> = self.filter.split_whitespace().map(str::to_lowercase).collect();
        let (mut counts, mut urgency) = ([0; _], HashMap::new());
        for (id, terminal) in &self.terminals {
            let group = self.group(id, terminal);
            counts[group as usize] += 1;
            if words.is_empty() || matches(id, terminal, &words) {
                urgency.insert(id.as_str(), group);
            }
        }
        let is_of_client = |approval: &&Approval| !self.terminals.contains_key(&approval.asker.to_string());
        counts[Group::NeedsYou as usize] += self.approvals.iter().filter(is_of_client).count();
        let listed_parent = |id: &str| {
            let (parent, _) = urgency.get_key_value(&*self.terminals[id].parent?.to_string())?;
            Some(*parent)
        };
        let parents: HashMap<&str, Option<&str>> = urgency.keys().map(|id| (*id, listed_parent(id))).collect();
        for (id, group) in urgency.clone() {
            // The bound keeps a server's mistake from hanging the dashboard.
            for above in std::iter::successors(parents[id], |id| parents[id]).take(parents.len()) {
                urgency.entry(above).and_modify(|own| *own = group.min(*own));
            }
        }
        let mut order: Vec<(Group, Reverse<Time>, &str)> =
            urgency.iter().map(|(id, group)| (*group, Reverse(self.terminals[*id].started), *id)).collect();
        order.sort_unstable();
        let mut children: HashMap<Option<&str>, Vec<&str>> = HashMap::new();
        order.iter().rev().for_each(|(.., id)| children.entry(parents[id]).or_default().push(id));

        let roots = children.remove(&None).unwrap_or_default();
        let (mut pending, mut rows): (Vec<_>, _) = (roots.iter().map(|id| (*id, 0, urgency[id])).collect(), Vec::new());
        while let Some((id, depth, section)) = pending.pop() {
            let is_last = pending.last().is_none_or(|(_, next, _)| *next < depth);
            pending.extend(children.remove(&Some(id)).into_iter().flatten().map(|child| (child, depth + 1, section)));
            rows.push(Row { id: id.into(), depth, is_last, section });
        }
        (self.rows, self.counts) = (rows, counts);
    }
}

fn matches(id: &str, terminal: &Terminal, words: &[String]) -> bool {
    let labels: String = terminal.labels.iter().map(|(key, value)| format!("{key}={value} ")).collect();
    let (name, command) = (terminal.name.as_deref().unwrap_or_default(), terminal.command.join(" "));
    let text = format!("{id} {name} {} {command} {labels}{}", ls::state(terminal), terminal.cwd.display());
    let text = text.to_lowercase();
    words.iter().all(|word| text.contains(word))
}
