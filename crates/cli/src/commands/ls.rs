use std::collections::{BTreeMap, BTreeSet};

use errand_api::{Brief, Life, List, Outcome, Phase, Result, Status, Terminal, TerminalId, Time};

use crate::output;
use crate::session::Session;

const COMMAND_WIDTH: usize = 70;
const PAGE: usize = 200;

/// List terminals and tasks, each under the one that started it
///
/// Without --all: those that run, those that were lost, and tasks whose work is not applied.
#[derive(clap::Args)]
pub struct Args {
    /// List ended ones too
    #[arg(short, long)]
    all: bool,
    /// Only those with this label
    #[arg(long, value_name = "KEY[=VALUE]")]
    label: Vec<String>,
    /// Only those with one of these: unknown, idle, working, blocked, done, error
    #[arg(long, value_delimiter = ',')]
    status: Vec<Status>,
    /// Only the newest so many [default with --all: 200]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Only those older than this one
    #[arg(long, value_name = "ID")]
    before: Option<TerminalId>,
}

pub fn run(Args { all, label, status, limit, before }: Args, session: &mut Session) -> Result<u8> {
    let page = limit.or(all.then_some(PAGE));
    // One more than the page holds tells whether another follows.
    let limit = page.map(|page| page.saturating_add(1));
    let mut terminals = session.call(&List { all, labels: label, status, limit, before, brief: !session.json })?;
    let left_out = (Some(terminals.len()) == limit).then(|| terminals.remove(0));
    let code = session.show(&terminals, |terminals| match terminals.is_empty() {
        true => String::new(),
        false => output::table(
            [["ID", "NAME", "STATE", "AGE", "COMMAND"].map(String::from)].into_iter().chain(tree(terminals)),
        ),
    })?;
    if let Some(oldest) = left_out.and(terminals.first()) {
        output::note(format!("There are older ones: repeat this with `--before {}`.", oldest.id));
    }
    Ok(code)
}

fn tree(terminals: &[Terminal]) -> Vec<[String; 5]> {
    let listed: BTreeSet<_> = terminals.iter().map(|terminal| terminal.id).collect();
    let mut children: BTreeMap<Option<TerminalId>, Vec<&Terminal>> = BTreeMap::new();
    for terminal in terminals.iter().rev() {
        children.entry(terminal.parent.filter(|parent| listed.contains(parent))).or_default().push(terminal);
    }
    let mut below =
        |parent, depth: usize| children.remove(&parent).into_iter().flatten().map(move |child| (child, depth));
    let (mut pending, mut rows, now): (Vec<_>, _, _) = (below(None, 0).collect(), Vec::new(), Time::now());
    while let Some((terminal, depth)) = pending.pop() {
        pending.extend(below(Some(terminal.id), depth + 1));
        let branch = depth.checked_sub(1).map_or(String::new(), |depth| "  ".repeat(depth.min(16)) + "└ ");
        let mut command = terminal.command.join(" ");
        if let Some((cut, _)) = command.char_indices().nth(COMMAND_WIDTH) {
            command.replace_range(cut.., "…");
        }
        let (name, age) = (terminal.name.clone().unwrap_or_default(), Brief(now.since(terminal.started)));
        rows.push([format!("{branch}{}", terminal.id), name, state(terminal), age.to_string(), command]);
    }
    rows
}

/// The few words that matter most.
pub fn state(terminal: &Terminal) -> String {
    match (&terminal.task, terminal.life, terminal.exit) {
        (Some(task), ..) => match task.outcome.filter(|_| task.phase == Phase::Resting) {
            Some(outcome) => {
                let is_refuted = outcome == Outcome::Done && task.check_failed;
                let verdict = if is_refuted { "check failed".into() } else { outcome.to_string() };
                verdict + if task.unapplied { ", not applied" } else { "" }
            }
            None => task.phase.to_string(),
        },
        (None, Life::Running, _) if terminal.status != Status::Unknown => terminal.status.to_string(),
        (None, Life::Exited, Some(code)) => format!("exited {code}"),
        (None, life, _) => life.to_string(),
    }
}
