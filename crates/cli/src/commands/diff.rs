use std::io::{self, IsTerminal};

use errand_api::{Diff, Inert, Result};

use crate::output;
use crate::session::Session;

/// Print a task's changes as a patch that `git apply` accepts
#[derive(clap::Args)]
pub struct Args {
    /// The task's id or name
    task: String,
    /// Only what this turn changed
    #[arg(long, value_name = "N")]
    turn: Option<u32>,
}

pub fn run(Args { task, turn }: Args, session: &mut Session) -> Result<u8> {
    let patch = session.call(&Diff { id: task, turn, offset: 0, bytes: None })?;
    if session.json || io::stdout().is_terminal() {
        return session.show(&patch, |patch| coloured(&String::from_utf8_lossy(&patch.patch.0), session));
    }
    output::write(&patch.patch.0).map(|()| 0)
}

/// A control character shows as an escape, so that nothing in a change can hide from its reader.
fn coloured(patch: &str, session: &Session) -> String {
    let plain = session.env.get("NO_COLOR").is_some_and(|value| !value.is_empty());
    let line = |line: &str| {
        let text = line.split('\t').map(|part| Inert::line(part).to_string()).collect::<Vec<_>>().join("\t");
        let pens = [("diff ", 1), ("+++ ", 1), ("--- ", 1), ("+", 32), ("-", 31), ("@@", 36)];
        match pens.iter().find(|(start, _)| !plain && line.starts_with(start)) {
            Some((_, pen)) => format!("\x1b[{pen}m{text}\x1b[m\n"),
            None => text + "\n",
        }
    };
    patch.split_terminator('\n').map(line).collect()
}
