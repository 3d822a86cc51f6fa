use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::time::Duration;

use errand_api::{Error, Inert, Limit, Phase, Result, Status, Terminal, TerminalId, Until, Wait, parse_duration};

use super::ls;
use crate::output::{self, NEEDS_A_PERSON, TIMED_OUT};
use crate::session::Session;

/// Wait until terminals stop working; for a task, until its receipt is stored
///
/// Exits 3 if one is blocked, and 124 if the time runs out.
#[derive(clap::Args)]
pub struct Args {
    /// Ids or names
    #[arg(required = true, value_name = "TERMINAL")]
    terminals: Vec<String>,
    /// Return when one of them is ready
    #[arg(long)]
    any: bool,
    /// Return when all of them are ready (the default)
    #[arg(long, conflicts_with = "any")]
    all: bool,
    /// Until the program ends, and exit with its code
    #[arg(long, group = "until")]
    exit: bool,
    /// Until history or the screen matches; ^ and $ match at each line
    #[arg(long, group = "until", value_name = "REGEX", allow_hyphen_values = true)]
    output: Option<String>,
    /// Until it has one of these: idle, working, blocked, done, error
    #[arg(long, group = "until", value_delimiter = ',')]
    status: Vec<Status>,
    /// Until all the terminals that it started stop working
    #[arg(long, group = "until")]
    children: bool,
    /// Give up after this long, such as 30 or 10m
    #[arg(long, value_name = "SECONDS", value_parser = parse_duration)]
    timeout: Option<Duration>,
}

pub fn run(args: Args, session: &mut Session) -> Result<u8> {
    let until = match args.output {
        Some(pattern) => Until::Output(pattern),
        None if args.exit => Until::Exit,
        None if args.children => Until::Children,
        None if args.status.is_empty() => Until::Settled,
        None => Until::Status(args.status),
    };
    ring_for_requests(args.terminals.clone(), session, output::note);
    let mut wait = Wait { ids: args.terminals, until, any: args.any, timeout: None, resumed: None };
    let (began, mut again) = (std::time::Instant::now(), false);
    let waited = session.connected(true, |client| {
        wait.timeout = args.timeout.map(|timeout| timeout.saturating_sub(began.elapsed()).as_secs_f64());
        wait.resumed = std::mem::replace(&mut again, true).then(|| began.elapsed().as_secs_f64());
        client.call(&wait)
    })?;
    let text = match &waited.matched {
        Some(matched) if wait.ids.len() == 1 => Inert::lines(matched).to_string(),
        _ => output::table(waited.terminals.iter().map(|terminal| [terminal.id.to_string(), ls::state(terminal)])),
    };
    match &waited.terminals[..] {
        [terminal] if wait.ids.len() == 1 => session.show(terminal, |_| text),
        terminals => session.show(&terminals, |_| text),
    }?;
    let tasks =
        waited.terminals.iter().filter(|terminal| terminal.task.is_some() && matches!(wait.until, Until::Settled));
    ring(
        &tasks.map(|task| format!("{} {}", task.id, ls::state(task))).collect::<Vec<_>>().join("; "),
        &session.home.config,
    );
    match wait.until {
        Until::Exit => waited.terminals.iter().map(exit_code).find(|code| *code != Ok(0)).unwrap_or(Ok(0)),
        Until::Settled if waited.terminals.iter().any(is_blocked) => Ok(NEEDS_A_PERSON),
        _ => Ok(0),
    }
}

/// Gives a notification (OSC 9) and a bell to the terminal that this command runs in, if the settings ask for that.
pub fn ring(news: &str, config: &Path) {
    if !news.is_empty() && io::stderr().is_terminal() && errand_server::notifies_terminal(config) {
        let _ = write!(io::stderr(), "\x1b]9;errand: {}\x1b\\\x07", Inert::line(news));
    }
}

/// Tells of each request of these terminals that waits for a person, and rings for it.
pub fn ring_for_requests(of: Vec<String>, session: &Session, tell: impl Fn(String) + Send + 'static) {
    let config = session.home.config.clone();
    super::inbox::announce_requests(of, session, move |text| {
        tell(text);
        ring("a request needs your approval", &config);
    });
}

pub fn is_blocked(terminal: &Terminal) -> bool {
    terminal.status == Status::Blocked || terminal.task.as_ref().is_some_and(|task| task.phase == Phase::Blocked)
}

pub fn for_exit(id: TerminalId, session: &mut Session) -> Result<Terminal> {
    let wait = Wait { ids: vec![id.to_string()], until: Until::Exit, any: false, timeout: None, resumed: None };
    session.call(&wait)?.terminals.pop().ok_or_else(|| Error::failed("the reply is empty"))
}

pub fn note_refusals(ended: &Terminal) {
    for host in ended.confined.iter().flat_map(|confined| &confined.network.denied) {
        output::note(format!("errand: the sandbox refused {host}; pass --allow {host} to allow it"));
    }
}

/// The program's own code. A limit that it hit is named on standard error.
pub fn exit_code(ended: &Terminal) -> Result<u8> {
    if let Some(hit) = &ended.limit {
        output::note(format!("errand: {} hit {hit}", ended.id));
        if hit.limit == Limit::Time {
            return Ok(TIMED_OUT);
        }
    }
    let unknown = || Error::failed(format!("{} has ended, and its exit status is not known", ended.id));
    ended.exit.map(|code| code as u8).ok_or_else(unknown)
}
