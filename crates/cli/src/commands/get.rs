use errand_api::{Get, Result, Terminal};

use super::ls;
use crate::output;
use crate::session::Session;

/// Print a terminal's record
#[derive(clap::Args)]
pub struct Args {
    /// Its id or name
    terminal: String,
}

pub fn run(args: Args, session: &mut Session) -> Result<u8> {
    let terminal = session.call(&Get { id: args.terminal })?;
    session.show(&terminal, render)
}

fn render(terminal: &Terminal) -> String {
    let joined = |items: Vec<String>| (!items.is_empty()).then(|| items.join(", "));
    let confined = terminal.confined.clone().unwrap_or_default();
    let foreground = terminal.foreground.as_ref().map(|program| {
        let folder = program.cwd.as_ref().map(|cwd| format!(" in {}", cwd.display()));
        format!("{} (pid {}){}", program.program, program.pid, folder.unwrap_or_default())
    });
    let rows = [
        ("id", Some(terminal.id.to_string())),
        ("name", terminal.name.clone()),
        ("parent", terminal.parent.map(|parent| parent.to_string())),
        ("state", Some(ls::state(terminal))),
        ("blocked on", terminal.blocked_on.map(|kind| kind.to_string())),
        ("message", terminal.reports.iter().find(|report| report.id.is_none()).and_then(|root| root.msg.clone())),
        ("activity", terminal.task.as_ref().and_then(|task| task.activity.clone())),
        ("limit", terminal.limit.as_ref().map(ToString::to_string)),
        ("command", Some(terminal.command.join(" "))),
        ("folder", Some(terminal.cwd.display().to_string())),
        ("pid", terminal.pid.map(|pid| pid.to_string())),
        ("foreground", foreground),
        ("title", terminal.title.clone()),
        ("size", terminal.size.map(|size| format!("{}x{}", size.cols, size.rows))),
        ("viewers", (terminal.viewers > 0).then(|| terminal.viewers.to_string())),
        ("labels", joined(terminal.labels.iter().map(|(key, value)| format!("{key}={value}")).collect())),
        ("sandbox", Some(terminal.sandbox.to_string())),
        (
            "published",
            joined(confined.published.iter().map(|port| format!("{} at {}", port.port, port.address)).collect()),
        ),
        ("contacted", joined(confined.network.allowed)),
        ("refused", joined(confined.network.denied)),
        ("started", Some(format!("{:.0}", terminal.started.0))),
        ("ended", terminal.ended.map(|ended| format!("{:.0}", ended.0))),
    ];
    output::table(rows.into_iter().filter_map(|(label, value)| Some([format!("{label}:"), value?])))
}
