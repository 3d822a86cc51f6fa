use errand_api::{Hit, Result, Search};
use jiff::tz::TimeZone;

use crate::output;
use crate::paging::{self, Paging};
use crate::session::Session;

/// Find the prompts and answers that hold every word of a text, newest first
///
/// Case, accents and punctuation count for nothing, and a word also finds those that begin with it.
#[derive(clap::Args)]
pub struct Args {
    /// Plain text; put `--` before one that starts with a dash
    #[arg(required = true)]
    text: Vec<String>,
    #[command(flatten)]
    paging: Paging,
}

pub fn run(Args { text, paging: Paging { limit, cursor } }: Args, session: &mut Session) -> Result<u8> {
    let (page, zone) = (session.call(&Search { text: text.join(" "), limit, cursor })?, TimeZone::system());
    if page.items.is_empty() && !session.json {
        output::note("No prompt or answer has those words.");
    }
    let row = |Hit { id, agent, turn, time, kind, excerpt, .. }: &Hit| {
        let day = zone.to_datetime(time.0).date();
        [id.to_string(), day.to_string(), agent.clone(), format!("{kind} {turn}"), excerpt.clone()]
    };
    paging::show(session, &page, |hits| session.label(output::table(hits.iter().map(row))))
}
