//! Claude Code, in its own interactive terminal.

use errand_api::{Env, Error, Question, Result, Secret};
use errand_sandbox::{Credential, Protocol, Route};
use serde_json::{Map, Value, json};

use crate::dialog::{self, key};
use crate::{Agent, Brief, Heard, Launch, Reply, Stroke, text};

const HOOKS: [&str; 4] = ["UserPromptSubmit", "PreToolUse", "Stop", "StopFailure"];

pub struct Claude;

impl Agent for Claude {
    fn name(&self) -> &'static str {
        "claude"
    }

    fn program(&self) -> Option<(&'static str, &'static str)> {
        Some(("claude", "npm install -g @anthropic-ai/claude-code"))
    }

    fn route(&self, owner: &Env) -> Result<Option<Route>> {
        let var = |name: &str| owner.get(name).map(|value| value.trim()).filter(|value| !value.is_empty());
        let bearer = var("ANTHROPIC_AUTH_TOKEN").map(|token| Credential::Bearer(Secret::new(token)));
        let key = var("ANTHROPIC_API_KEY")
            .map(|key| Credential::Header { name: "x-api-key".into(), value: Secret::new(key) });
        let credential = bearer.or(key).ok_or_else(|| {
            Error::denied("claude has no key for its model")
                .hint("set ANTHROPIC_API_KEY or ANTHROPIC_AUTH_TOKEN; it stays outside the sandbox")
        })?;
        let upstream = var("ANTHROPIC_BASE_URL").unwrap_or("https://api.anthropic.com").into();
        Ok(Some(Route { name: "anthropic".into(), protocol: Protocol::Anthropic, upstream, credential }))
    }

    fn launch(&self, brief: &Brief<'_>) -> Launch {
        let hook = json!([{ "hooks": [{ "type": "command", "command": "\"$ERRAND_PROGRAM\" __hook" }] }]);
        let hooks: Map<_, _> = HOOKS.iter().map(|name| (name.to_string(), hook.clone())).collect();
        // Errand's sandbox stands in for Claude's own, which cannot start inside it. The hooks carry the answer, so
        // a project's settings must not turn them off.
        let settings = json!({
            "hooks": hooks,
            "disableAllHooks": false,
            "sandbox": { "enabled": false },
            "skipDangerousModePermissionPrompt": true,
        });
        let mut argv = vec![brief.program.map_or("claude".into(), text), "--settings".into(), settings.to_string()];
        argv.extend(["--permission-mode", "bypassPermissions"].map(String::from));
        argv.extend(brief.model.map(|model| format!("--model={model}")));
        argv.extend(brief.resume.map(|conversation| format!("--resume={conversation}")));
        argv.extend(["--".into(), brief.prompt.into()]);

        let switches = [
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
            "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL",
            "DISABLE_AUTOUPDATER",
            "IS_SANDBOX",
        ];
        let mut env: Env = switches.iter().map(|name| (name.to_string(), "1".into())).collect();
        env.insert("CLAUDE_CONFIG_DIR".into(), text(&brief.home.join(".claude")));
        env.insert("ERRAND_PROGRAM".into(), text(brief.errand));
        if let Some((url, token)) = brief.gateway {
            // A key in ANTHROPIC_API_KEY would open a dialog, and without a sandbox the owner's would be inherited.
            env.insert("ANTHROPIC_API_KEY".into(), String::new());
            env.extend([("ANTHROPIC_BASE_URL".into(), url.into()), ("ANTHROPIC_AUTH_TOKEN".into(), token.into())]);
        }
        let trusted =
            [brief.project, brief.cwd].map(|folder| (text(folder), json!({ "hasTrustDialogAccepted": true })));
        let state = json!({ "hasCompletedOnboarding": true, "projects": Map::from_iter(trusted) });
        Launch { argv, env, files: vec![(".claude/.claude.json".into(), state.to_string())] }
    }

    fn hear(&self, event: &Value) -> Option<Heard> {
        let field = |name: &str| event[name].as_str().map(String::from);
        Some(match event["hook_event_name"].as_str()? {
            "UserPromptSubmit" => Heard::Submitted { conversation: field("session_id") },
            "PreToolUse" if event["tool_name"] == "AskUserQuestion" => {
                Heard::Asked(dialog::questions(&event["tool_input"]))
            }
            "PreToolUse" => {
                let subjects = ["command", "file_path", "pattern", "url", "query", "description"];
                let subject = subjects.iter().find_map(|name| event["tool_input"][name].as_str());
                Heard::Doing(format!("{} {}", field("tool_name")?, subject.unwrap_or_default()))
            }
            "Stop" => Heard::Answered(field("last_assistant_message").unwrap_or_default()),
            "StopFailure" => Heard::Failed(field("last_assistant_message").or_else(|| field("error"))?),
            _ => return None,
        })
    }

    fn strokes(&self, replies: &[(&Question, Reply)]) -> Option<Vec<Stroke>> {
        let one = |(question, reply): &(&Question, Reply)| match reply {
            Reply::Choice(index) => vec![key(index + 1)],
            Reply::Text(text) => vec![key(question.choices.len() + 1), Stroke::Text(text.clone()), key("Enter")],
        };
        Some(replies.iter().flat_map(one).collect())
    }

    fn converses(&self) -> bool {
        true
    }
}
