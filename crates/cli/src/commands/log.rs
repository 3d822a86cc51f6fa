use std::fmt::Write;

use errand_api::{Inert, ReadLog, Remark, Result};
use jiff::tz::TimeZone;

use crate::paging::{self, Paging};
use crate::session::Session;

/// Print a task's conversation: each prompt, the agent's steps, and its answer
///
/// Reasoning is left out. The conversation stays after the task's workspace is gone, until `errand rm`.
#[derive(clap::Args)]
pub struct Args {
    /// The task's id or name
    task: String,
    /// Only this turn
    #[arg(long, value_name = "N")]
    turn: Option<u32>,
    #[command(flatten)]
    paging: Paging,
}

pub fn run(Args { task, turn, paging: Paging { limit, cursor } }: Args, session: &mut Session) -> Result<u8> {
    let page = session.call(&ReadLog { id: task, turn, limit, cursor })?;
    paging::show(session, &page, |remarks| session.label(render(remarks)))
}

/// Every line of a text is indented, so none can pass for a label.
fn render(remarks: &[Remark]) -> String {
    let (mut shown, zone) = (String::new(), TimeZone::system());
    for turn in remarks.chunk_by(|a, b| a.turn == b.turn) {
        let (gap, began) = (if shown.is_empty() { "" } else { "\n" }, zone.to_datetime(turn[0].time.0));
        let _ = writeln!(shown, "{gap}turn {} · {}", turn[0].turn, began.strftime("%F %R"));
        for Remark { kind, text, .. } in turn {
            let mut label = format!("{kind}:");
            for line in Inert::lines(text.trim_end()).to_string().lines() {
                let _ = writeln!(shown, "{}", format!("{:10}{line}", std::mem::take(&mut label)).trim_end());
            }
        }
    }
    shown
}
