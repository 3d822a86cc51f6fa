use std::time::Duration;

use errand_api::{Brief, Dimension, Result, Stats, Totals};
use jiff::tz::TimeZone;

use crate::output;
use crate::paging::{self, Paging};
use crate::session::Session;

/// Add up tasks, outcomes, time and tokens
///
/// What was not measured shows as `-`. A `+` marks a sum of tokens that lacks some turns.
#[derive(clap::Args)]
pub struct Args {
    /// One or more of: agent, model, project, day
    #[arg(long, value_delimiter = ',', default_value = "agent")]
    by: Vec<Dimension>,
    /// Only the last so many days, today included
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    days: Option<u16>,
    #[command(flatten)]
    paging: Paging,
}

pub fn run(Args { by, days, paging: Paging { limit, cursor } }: Args, session: &mut Session) -> Result<u8> {
    let zone = TimeZone::system().iana_name().map(String::from);
    let page = session.call(&Stats { by: by.clone(), days, zone, limit, cursor })?;
    let title = by.iter().map(|dimension| dimension.to_string().to_uppercase()).collect::<Vec<_>>().join(" · ");
    let head = [&title, "TASKS", "TURNS", "DONE", "CHECKS", "TIME", "TOKENS IN", "TOKENS OUT"].map(String::from);
    paging::show(session, &page, |rows| output::table([head].into_iter().chain(rows.iter().map(|of| row(&by, of)))))
}

fn row(by: &[Dimension], totals: &Totals) -> [String; 8] {
    let Totals { group, tasks, turns, outcomes, checked, passed, seconds, measured, usage } = totals;
    let group: Vec<_> = by.iter().map(|by| group.get(by).and_then(Option::as_deref).unwrap_or("-")).collect();
    let partial = if measured < turns { "+" } else { "" };
    let tokens = |count: Option<u64>| count.map_or("-".into(), |count| format!("{count}{partial}"));
    [
        group.join(" · "),
        tasks.to_string(),
        turns.to_string(),
        outcomes.get("done").unwrap_or(&0).to_string(),
        if *checked == 0 { "-".into() } else { format!("{passed}/{checked}") },
        Brief(Duration::from_secs_f64(*seconds)).to_string(),
        tokens(usage.map(|usage| usage.input_tokens)),
        tokens(usage.map(|usage| usage.output_tokens)),
    ]
}
