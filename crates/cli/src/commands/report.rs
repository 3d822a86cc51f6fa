use errand_api::{BlockedOn, Report, Result, SetReport};

use crate::session::Session;

/// Report this terminal's status, for a program that cannot print OSC 7501
#[derive(clap::Args)]
pub struct Args {
    /// The status, or `clear` to remove the record and those beneath it
    #[arg(value_parser = ["idle", "working", "blocked", "done", "error", "clear"])]
    state: String,
    /// Why it is blocked: permission, question or auth
    #[arg(long)]
    kind: Option<BlockedOn>,
    /// From 0 to 100
    #[arg(long, value_name = "PERCENT", value_parser = clap::value_parser!(u8).range(..=100))]
    progress: Option<u8>,
    /// A line for a person
    #[arg(long, value_name = "TEXT", alias = "message")]
    msg: Option<String>,
    /// A few words that name the work
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    /// The program's name
    #[arg(long, value_name = "NAME")]
    app: Option<String>,
    /// A record other than the root, such as build/docs
    #[arg(long, value_name = "PATH")]
    id: Option<String>,
    /// Another terminal than the one that this runs in
    #[arg(long, value_name = "TERMINAL")]
    terminal: Option<String>,
}

pub fn run(args: Args, session: &mut Session) -> Result<u8> {
    let Args { state, kind, progress, msg, title, app, id, terminal } = args;
    let report = Report { id, state: state.parse().unwrap_or_default(), kind, progress, app, title, msg };
    let done = session.call(&SetReport { id: terminal, report, clear: state == "clear" })?;
    session.show(&done, |_| "")
}
