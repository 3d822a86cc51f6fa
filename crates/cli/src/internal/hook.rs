//! An agent's hook: it tells the server, through the task's own endpoint, what the agent said.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader};

use errand_api::{ANSWER_BYTES, Context, Hook, Result, Time};
use serde_json::{Map, Value};

use crate::output;
use crate::session::Session;

/// Agents give a hook's exit code a meaning, and errand's trouble must not steer them. So it is always 0.
pub fn run(with_transcript: bool) -> u8 {
    let passed = serde_json::from_reader(io::stdin().lock()).context("the hook's input is not JSON").and_then(
        |mut event: Map<String, Value>| {
            event.remove("prompt_response");
            // The prompt is only for the log, and must not make the call too large.
            if let Some(Value::String(prompt)) = event.get_mut("prompt") {
                prompt.truncate(prompt.floor_char_boundary(ANSWER_BYTES));
            }
            if with_transcript && let Some(Value::String(path)) = event.get("transcript_path") {
                let message = last_message(path).context("cannot read the transcript")?;
                event.insert("last_message".into(), message);
            }
            pass_on(event.into())
        },
    );
    passed.unwrap_or_else(|error| output::note(format!("errand: {error}")));
    0
}

pub fn pass_on(mut event: Value) -> Result<()> {
    // By this, a new server knows a call that the last one took just before it died.
    event["errand_call"] = format!("{} {}", std::process::id(), serde_json::json!(Time::now())).into();
    Session::new(None, false)?.call(&Hook { event }).map(drop)
}

/// Of Gemini CLI's transcript, where a later line replaces the one with the same id.
fn last_message(path: &str) -> io::Result<Value> {
    let (mut seen, mut last) = (HashSet::new(), Value::Null);
    for line in BufReader::new(File::open(path)?).lines() {
        let message: Value = serde_json::from_str(&line?).unwrap_or_default();
        let is_said = matches!(message["type"].as_str(), Some("user" | "gemini"));
        if is_said && (seen.insert(message["id"].to_string()) || message["id"] == last["id"]) {
            last = message;
        }
    }
    Ok(last)
}
