use std::io::{self, IsTerminal};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use errand_api::{Context, GetReceipt, Inert, Phase, Result, StartTask, Terminal, TerminalId, Until, Wait};
use indicatif::{ProgressBar, ProgressStyle};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::session::Session;
use crate::{flags, output, receipt};

/// Hand a task to an agent, and print its receipt
///
/// The agent works on a private clone of this project, your uncommitted changes included, in a sandbox.
/// Nothing reaches your files until you run `errand apply`.
#[derive(clap::Args)]
pub struct Args {
    /// `claude`, or `shell` to run the prompt as a command
    agent: String,
    /// What to do; `-` reads standard input
    prompt: String,
    /// Print the task's id and return at once
    #[arg(long)]
    bg: bool,
    /// Judge the result with this shell command, in a fresh sandbox
    #[arg(long, value_name = "CMD")]
    check: Option<String>,
    /// Ready the checkout with this shell command first; its result is reused until a lock file changes
    #[arg(long, value_name = "CMD")]
    setup: Option<String>,
    /// Start from this commit, and leave uncommitted changes out
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Copy in ignored files that the project needs; they never show in a diff
    #[arg(long, value_name = "PATTERN")]
    carry: Vec<String>,
    /// The model that the agent uses
    #[arg(long)]
    model: Option<String>,
    #[command(flatten)]
    record: flags::Record,
    #[command(flatten)]
    place: flags::Place,
    #[command(flatten)]
    sandbox: flags::Sandbox,
}

pub fn run(args: Args, session: &mut Session) -> Result<u8> {
    let start = StartTask {
        agent: args.agent,
        prompt: flags::text(args.prompt)?,
        origin: session.origin(args.place.cwd.clone())?,
        env: args.place.env(session)?,
        name: args.record.name,
        labels: args.record.label.into_iter().collect(),
        keep: args.record.keep,
        model: args.model,
        check: args.check,
        setup: args.setup,
        base: args.base,
        carry: args.carry,
        sandbox: args.sandbox.confinement()?,
    };
    let progress = Progress::start()?;
    let task = session.call(&start)?;
    let _ = progress.task.set(task.id);
    progress.bar.suspend(|| flags::announce(&task));
    if args.bg {
        drop(progress);
        return session.show(&task, |task| task.id);
    }
    let id = progress.follow(task, session)?;
    drop(progress);
    let receipt = session.call(&GetReceipt { id: id.to_string(), turn: None })?;
    session.show(&receipt, receipt::render)?;
    if !session.json && receipt.files.as_ref().is_some_and(|files| !files.is_empty()) {
        output::note(format!("\nRead it with `errand diff {id}`, and take it with `errand apply {id}`."));
    }
    Ok(receipt::exit_code(&receipt))
}

/// Shows a person what the agent is doing, and tells whoever stops waiting how to find the task again.
struct Progress {
    bar: ProgressBar,
    task: Arc<OnceLock<TerminalId>>,
}

impl Progress {
    fn start() -> Result<Self> {
        let style = ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}").context("bad template")?;
        let bar = ProgressBar::new_spinner().with_style(style).with_message("taking a snapshot");
        if io::stderr().is_terminal() {
            bar.enable_steady_tick(Duration::from_millis(100));
        }
        let progress = Self { bar, task: Arc::default() };
        let (bar, task) = (progress.bar.clone(), Arc::clone(&progress.task));
        let mut signals = Signals::new([SIGINT, SIGTERM]).context("cannot watch for signals")?;
        std::thread::spawn(move || {
            let signal = signals.forever().next().unwrap_or(SIGINT);
            bar.finish_and_clear();
            output::note(match task.get() {
                Some(id) => format!(
                    "{id} goes on. Watch it with `errand attach {id}`, get its receipt with `errand wait {id}` and \
                     `errand result {id}`, or end it with `errand kill {id}`."
                ),
                None => "The task may still start. Find it with `errand ls`.".into(),
            });
            std::process::exit(128 + signal);
        });
        Ok(progress)
    }

    fn follow(&self, mut terminal: Terminal, session: &mut Session) -> Result<TerminalId> {
        let (id, bar) = (terminal.id, self.bar.clone());
        super::inbox::announce_requests(vec![id.to_string()], session, move |text| bar.suspend(|| output::note(text)));
        if self.bar.is_hidden() && !session.json {
            output::note(format!("{id} started"));
        }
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
