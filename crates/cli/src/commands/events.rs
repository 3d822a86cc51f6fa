use errand_api::{Event, Events, Inert, ReadEvents, Result};
use serde_json::Value;

use crate::output;
use crate::session::Session;

/// Print what has happened, an event to a line, from a durable log
#[derive(clap::Args)]
pub struct Args {
    /// Start after this event [default: the oldest that is kept, or with --follow the newest]
    #[arg(long, value_name = "N")]
    since: Option<u64>,
    /// Go on printing events as they happen
    #[arg(short, long)]
    follow: bool,
}

pub fn run(Args { mut since, follow }: Args, session: &mut Session) -> Result<u8> {
    loop {
        let Events { events, next } = session.call(&ReadEvents { since, wait: follow })?;
        if since.replace(next) == Some(next) && !follow {
            return Ok(0);
        }
        let line = |event| Ok(if session.json { output::json(event)? } else { render(event) } + "\n");
        output::print(&events.iter().map(line).collect::<Result<String>>()?)?;
    }
}

fn render(Event { seq, time, id, what }: &Event) -> String {
    let fields = serde_json::to_value(what).unwrap_or_default();
    let values = fields.as_object().into_iter().flat_map(|fields| fields.values()).filter(|value| !value.is_null());
    let words: Vec<String> =
        values.map(|value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into)).collect();
    format!("{seq} {:.3} {id} {}", time.0, Inert::line(&words.join(" ")))
}
