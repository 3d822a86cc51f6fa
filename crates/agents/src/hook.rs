//! Hooks in the shape that Claude Code and Codex share. Errand's own plugins and wrappers use it too.

use serde_json::{Map, Value, json};

use crate::{Heard, dialog};

/// A prompt's hook waits for the last turn's check, however long that takes.
pub(crate) const PATIENCE_SECONDS: u64 = 86_400;
const ASKING: [&str; 4] = ["AskUserQuestion", "request_user_input", "question", "ask_user"];

/// Settings that pass these events on. `timeout` is in the agent's own unit.
pub(crate) fn settings(events: &[&str], arguments: &str, timeout: u64) -> Map<String, Value> {
    let hook = json!({ "type": "command", "command": format!("\"$ERRAND_PROGRAM\" {arguments}"), "timeout": timeout });
    events.iter().map(|name| (name.to_string(), json!([{ "hooks": [hook] }]))).collect()
}

pub(crate) fn hear(event: &Value) -> Option<Heard> {
    let field = |name: &str| event[name].as_str().map(String::from);
    Some(match event["hook_event_name"].as_str()? {
        "UserPromptSubmit" | "BeforeAgent" => Heard::Submitted { conversation: field("session_id") },
        "PreToolUse" | "BeforeTool" => match (event["tool_name"].as_str()?, &event["tool_input"]) {
            (tool, input) if ASKING.contains(&tool) => {
                Heard::Asked { questions: dialog::questions(input), waits: true }
            }
            ("request_user_input_async", input) => Heard::Asked { questions: dialog::questions(input), waits: false },
            (tool, input) => {
                let subjects = ["command", "file_path", "filePath", "path", "pattern", "url", "query", "description"];
                let subject = subjects.iter().find_map(|name| input[name].as_str());
                Heard::Doing(format!("{tool} {}", subject.unwrap_or_default()))
            }
        },
        "Stop" => Heard::Answered(field("last_assistant_message").unwrap_or_default()),
        "StopFailure" => Heard::Failed(field("last_assistant_message").or_else(|| field("error"))?),
        _ => return None,
    })
}
