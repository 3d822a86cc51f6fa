use std::io::{self, IsTerminal};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use errand_api::{
    Context, Error, Get, GetReceipt, Inert, Phase, Receipt, Result, StartTask, Terminal, TerminalId, Until, Wait,
};
use indicatif::{ProgressBar, ProgressStyle};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::session::Session;
use crate::{comparison, flags, output, receipt};

/// Hand a task to an agent, and print its receipt
///
/// The agent works on a private clone of this project, your uncommitted changes included, in a sandbox.
/// Nothing reaches your files until you run `errand apply`. Several agents race, and their results are compared.
#[derive(clap::Args)]
#[command(
    override_usage = "errand do [OPTIONS] <AGENT>[,<AGENT>…] <PROMPT>\n       errand do [OPTIONS] --role <ROLE> <PROMPT>"
)]
pub struct Args {
    /// AGENT or AGENT:MODEL, as `errand agents` lists them; `shell` runs the prompt as a command
    #[arg(allow_hyphen_values = true)]
    agent: String,
    /// What to do; `-` reads standard input
    #[arg(allow_hyphen_values = true, required_unless_present = "role")]
    prompt: Option<String>,
    /// Print the task's id and return at once
    #[arg(long)]
    bg: bool,
    /// Judge the result with this shell command, in a fresh sandbox
    #[arg(long, value_name = "CMD")]
    check: Option<String>,
    /// Ready the checkout with this shell command first; its result is reused until a lock file changes
    #[arg(long, value_name = "CMD")]
    setup: Option<String>,
    /// Give a failed check's output back to the agent, up to N times
    #[arg(long, value_name = "N", default_value_t, hide_default_value = true)]
    retries: u32,
    /// End a race when one agent is done and passes the check
    #[arg(long)]
    first: bool,
    /// worker, reviewer, researcher, or one of your own
    #[arg(long)]
    role: Option<String>,
    /// Start from this task's changes, as a reviewer of them would
    #[arg(long, value_name = "TASK")]
    from: Option<String>,
    /// Work on this folder itself, still in a sandbox, with .git and secret files covered
    #[arg(long)]
    in_place: bool,
    /// Start from this commit, and leave uncommitted changes out
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Copy in ignored files that the project needs; they never show in a diff
    #[arg(long, value_name = "PATTERN")]
    carry: Vec<String>,
    /// The model that the agent uses
    #[arg(long)]
    model: Option<String>,
    /// If a task was started with this key, start nothing and take that task
    #[arg(long)]
    key: Option<String>,
    #[command(flatten)]
    record: flags::Record,
    #[command(flatten)]
    place: flags::Place,
    #[command(flatten)]
    sandbox: flags::Sandbox,
}

pub fn run(args: Args, session: &mut Session) -> Result<u8> {
    let (mut agents, prompt) = match args.prompt {
        Some(prompt) => (agents(&args.agent)?.into_iter(), prompt),
        None => (Vec::new().into_iter(), args.agent),
    };
    let is_option = prompt.len() > 1 && prompt.starts_with('-') && !prompt.contains(char::is_whitespace);
    if is_option && !std::env::args_os().any(|argument| argument == "--") {
        return Err(Error::invalid(format!("there is no option `{}`", Inert::line(&prompt)))
            .hint("see `errand do --help`; if it is the prompt, put `--` before it"));
    }
    let start = StartTask {
        agent: agents.next().unwrap_or_default(),
        rivals: agents.collect(),
        prompt: flags::text(prompt)?,
        role: args.role,
        instructions: None,
        from: args.from,
        in_place: args.in_place,
        first: args.first,
        retries: args.retries,
        origin: session.origin(args.place.cwd.clone())?,
        env: args.place.env(session)?,
        name: args.record.name,
        labels: args.record.label.into_iter().collect(),
        keep: args.record.keep,
        model: args.model,
        key: args.key,
        check: args.check,
        setup: args.setup,
        base: args.base,
        carry: args.carry,
        sandbox: args.sandbox.confinement()?,
    };
    let progress = Progress::start()?;
    let task = session.connected(start.key.is_some(), |client| client.call(&start))?;
    let race = task.task.as_ref().map(|task| task.race.clone()).unwrap_or_default();
    let _ = progress.tasks.set(if race.is_empty() { vec![task.id] } else { race.clone() });
    progress.bar.suspend(|| flags::announce(&task));
    if !race.is_empty() {
        return run_race(&race, args.bg, progress, session);
    }
    if args.bg {
        drop(progress);
        return session.show(&task, |task| task.id);
    }
    let id = progress.follow(task, session)?;
    drop(progress);
    let receipt = session.call(&GetReceipt { id: id.to_string(), turn: None })?;
    receipt::show(&receipt, session)?;
    if !session.json && receipt.in_all().files.is_some_and(|files| !files.is_empty()) {
        output::note(match receipt.in_place {
            true => format!("\nThe changes are in your folder. Read them with `errand diff {id}`."),
            false => format!("\nRead it with `errand diff {id}`, and take it with `errand apply {id}`."),
        });
    }
    ring(std::slice::from_ref(&receipt), session);
    Ok(receipt::exit_code(&receipt))
}

fn ring(receipts: &[Receipt], session: &Session) {
    let news: Vec<_> = receipts.iter().map(errand_server::headline).collect();
    super::wait::ring(&news.join("; "), &session.home.config);
}

fn agents(list: &str) -> Result<Vec<String>> {
    let agent = |name: &str| match name.trim() {
        // A prompt may start with a hyphen, so a mistyped option gets this far.
        _ if list.starts_with('-') => {
            Err(Error::invalid(format!("there is no option `{}`", Inert::line(list))).hint("see `errand do --help`"))
        }
        "" => Err(Error::invalid("an agent's name is empty").hint("name several as in `claude,codex`")),
        name => Ok(name.to_owned()),
    };
    list.split(',').map(agent).collect()
}

fn run_race(race: &[TerminalId], bg: bool, progress: Progress, session: &mut Session) -> Result<u8> {
    let ids: Vec<_> = race.iter().map(ToString::to_string).collect();
    if bg {
        drop(progress);
        let tasks = ids.iter().map(|id| session.call(&Get { id: id.clone() })).collect::<Result<Vec<_>>>()?;
        return session.show(&tasks, |_| ids.join("\n"));
    }
    progress.follow_all(&ids, session)?;
    drop(progress);
    let receipts: Vec<_> =
        ids.into_iter().map(|id| session.call(&GetReceipt { id, turn: None })).collect::<Result<_>>()?;
    let labelled: Vec<_> = receipts.iter().map(|receipt| receipt::labelled(receipt, session)).collect();
    session.show(&labelled, |_| comparison::render(&receipts))?;
    if !session.json {
        output::note(
            "\nRead one with `errand result TASK` and `errand diff TASK`, and take it with `errand apply TASK`.",
        );
    }
    ring(&receipts, session);
    Ok(comparison::exit_code(&receipts))
}

/// Shows a person what the agent is doing, and tells whoever stops waiting how to find the task again.
struct Progress {
    bar: ProgressBar,
    tasks: Arc<OnceLock<Vec<TerminalId>>>,
}

impl Progress {
    fn start() -> Result<Self> {
        let style = ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}").context("bad template")?;
        let bar = ProgressBar::new_spinner().with_style(style).with_message("taking a snapshot");
        if io::stderr().is_terminal() {
            bar.enable_steady_tick(Duration::from_millis(100));
        }
        let progress = Self { bar, tasks: Arc::default() };
        let (bar, tasks) = (progress.bar.clone(), Arc::clone(&progress.tasks));
        let mut signals = Signals::new([SIGINT, SIGTERM]).context("cannot watch for signals")?;
        std::thread::spawn(move || {
            let signal = signals.forever().next().unwrap_or(SIGINT);
            bar.finish_and_clear();
            output::note(match tasks.get().map(Vec::as_slice) {
                Some([id]) => format!(
                    "{id} goes on. Watch it with `errand attach {id}`, get its receipt with `errand wait {id}` and \
                     `errand result {id}`, or end it with `errand kill {id}`."
                ),
                Some(_) => "The race goes on. Find its tasks with `errand ls`.".into(),
                None => "The task may still start. Find it with `errand ls`.".into(),
            });
            std::process::exit(128 + signal);
        });
        Ok(progress)
    }

    fn announce(&self, ids: &[String], is_working: bool, session: &mut Session) {
        let bar = self.bar.clone();
        super::wait::ring_for_requests(ids.into(), session, move |text| bar.suspend(|| output::note(text)));
        if is_working && self.bar.is_hidden() && !session.json {
            output::note(format!("{} started", ids.join(", ")));
        }
    }

    fn follow_all(&self, ids: &[String], session: &mut Session) -> Result<()> {
        self.announce(ids, true, session);
        let wait = |ids, any| Wait { ids, until: Until::Settled, any, timeout: None, resumed: None };
        let mut working = ids.to_vec();
        while !working.is_empty() {
            self.bar.set_message(format!("waiting for {}", working.join(", ")));
            let settled = session.call(&wait(working.clone(), true))?.terminals;
            working.retain(|id| settled.iter().all(|task| task.id.to_string() != *id));
        }
        // One that was blocked may since have been answered, or stopped by the winner.
        session.call(&wait(ids.into(), false)).map(drop)
    }

    fn follow(&self, mut terminal: Terminal, session: &mut Session) -> Result<TerminalId> {
        let id = terminal.id;
        let is_working = terminal.task.as_ref().is_some_and(|task| task.phase != Phase::Queued);
        self.announce(&[id.to_string()], is_working, session);
        while let Some(task) = terminal.task.filter(|task| !matches!(task.phase, Phase::Resting | Phase::Blocked)) {
            let activity = task.activity.unwrap_or_else(|| task.phase.to_string());
            self.bar.set_message(format!("{id} · {} · {}", task.agent, Inert::line(&activity)));
            let until = if self.bar.is_hidden() { Until::Settled } else { Until::Changed(terminal.revision) };
            let wait = Wait { ids: vec![id.to_string()], until, any: false, timeout: None, resumed: None };
            let Some(changed) = session.call(&wait)?.terminals.pop() else { break };
            terminal = changed;
        }
        Ok(id)
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
