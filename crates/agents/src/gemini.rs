//! Gemini CLI, in its own interactive terminal. Its title has its status, and its transcript the exact answer.

use errand_api::{Env, Question, Result, Status};
use errand_sandbox::Route;
use serde_json::{Value, json};

use crate::dialog::{self, key};
use crate::{Agent, Belongings, Brief, Heard, Launch, Provider, Reply, Stroke, as_text, hook};

/// Errand's settings share the user's file, because Gemini CLI skips system settings that root does not own.
const SETTINGS: &str = ".gemini/settings.json";
const RESUME: &str = ".gemini/errand-resume.sh";

pub struct Gemini;

impl Agent for Gemini {
    fn name(&self) -> &str {
        "gemini"
    }

    fn tested_version(&self) -> Option<&str> {
        Some("0.72.0")
    }

    fn program(&self) -> Option<(&str, &str)> {
        Some(("gemini", "npm install -g @google/gemini-cli"))
    }

    fn route(&self, owner: &Env) -> Result<Option<Route>> {
        Provider::Google.route(self.name(), owner)
    }

    fn belongings(&self) -> Option<Belongings> {
        let (moved, others) = (("GEMINI_CLI_HOME", ".gemini"), &["GEMINI.md", "agents", "commands", "skills"]);
        Some(Belongings { folder: ".gemini", moved, settings: &["settings.json"], others })
    }

    fn launch(&self, brief: &Brief<'_>) -> Launch {
        let mut hooks = hook::settings(&["BeforeAgent", "BeforeTool"], "__hook", hook::PATIENCE_SECONDS * 1000);
        hooks.extend(hook::settings(&["AfterAgent"], "__hook transcript", hook::PATIENCE_SECONDS * 1000));
        let mut files = Vec::new();
        if brief.resume.is_some()
            && let Some(Value::Array(before)) = hooks.get_mut("BeforeAgent")
        {
            let command = format!("sh \"$GEMINI_CLI_HOME/{RESUME}\"");
            before.push(json!({ "hooks": [{ "type": "command", "command": command, "timeout": 120_000 }] }));
            files.push((RESUME.into(), include_str!("plugins/gemini-resume.sh").into()));
        }
        let settings = json!({
            "hooks": hooks,
            "hooksConfig": { "enabled": true, "notifications": false },
            "security": { "auth": { "selectedType": "gemini-api-key" } },
            "general": { "enableAutoUpdate": false, "enableAutoUpdateNotification": false },
            // It takes a long table for a loop, and its dialog about that looks idle. The time limit ends a real one.
            "model": { "disableLoopDetection": true },
            "privacy": { "usageStatisticsEnabled": false },
            "ui": { "dynamicWindowTitle": true, "hideWindowTitle": false },
        });
        let mut argv = brief.command(["--skip-trust", "--approval-mode=yolo"]);
        argv.extend(brief.model.map(|model| format!("--model={model}")));
        argv.extend(brief.resume.map(|conversation| format!("--resume={conversation}")));
        argv.push(format!("--prompt-interactive={}", as_text(brief.prompt, &['/'])));

        let mut env = brief.env([("GEMINI_CLI_HOME", "")]);
        let (url, token) = brief.gateway.unwrap_or_default();
        let variables = [
            ("GOOGLE_GEMINI_BASE_URL", url),
            ("GEMINI_API_KEY", token),
            ("GEMINI_SANDBOX", "false"),
            ("GEMINI_CLI_NO_RELAUNCH", "true"),
        ];
        env.extend(variables.map(|(name, value)| (name.into(), value.into())));
        let own = serde_json::from_str(brief.own_settings).unwrap_or_default();
        files.push((SETTINGS.into(), overlay(own, settings).to_string()));
        Launch { argv, env, files }
    }

    /// The hook's own copy of the answer repeats streamed pieces. A turn that fails adds no message.
    fn hear(&self, event: &Value) -> Option<Heard> {
        if event["hook_event_name"] != "AfterAgent" {
            return hook::hear(event);
        }
        let last = &event["last_message"];
        let is_final = last["type"] == "gemini" && last["toolCalls"].as_array().is_none_or(Vec::is_empty);
        last["content"].as_str().filter(|_| is_final).map(|answer| Heard::Answered(answer.into()))
    }

    fn titled(&self, title: &str) -> Option<Status> {
        match title.chars().next()? {
            '◇' => Some(Status::Idle),
            '✦' | '⏲' => Some(Status::Working),
            '✋' => Some(Status::Blocked),
            _ => None,
        }
    }

    fn strokes(&self, replies: &[(&Question, Reply)]) -> Option<Vec<Stroke>> {
        dialog::numbered(replies, |question, text| match question.choices.len() {
            0 => vec![text, key("Enter")],
            count => vec![key(count + 1), text, key("Enter")],
        })
    }
}

fn overlay(under: Value, over: Value) -> Value {
    match (under, over) {
        (Value::Object(mut under), Value::Object(over)) => {
            for (key, value) in over {
                let place = under.entry(key).or_insert(Value::Null);
                *place = overlay(place.take(), value);
            }
            under.into()
        }
        (_, over) => over,
    }
}
