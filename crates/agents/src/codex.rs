//! Codex, in its own interactive terminal.

use errand_api::{Env, Question, Result};
use errand_sandbox::Route;
use serde_json::{Map, json};

use crate::dialog::key;
use crate::provider::TOKEN;
use crate::{Agent, Belongings, Brief, Launch, Provider, Reply, Stroke, as_text, hook, text};

const FOLDER: &str = ".codex";

pub struct Codex;

impl Agent for Codex {
    fn name(&self) -> &str {
        "codex"
    }

    fn tested_version(&self) -> Option<&str> {
        Some("0.177.4")
    }

    fn program(&self) -> Option<(&str, &str)> {
        Some(("codex", "npm install -g @openai/codex"))
    }

    fn route(&self, owner: &Env) -> Result<Option<Route>> {
        Provider::OpenAi.route(self.name(), owner)
    }

    fn belongings(&self) -> Option<Belongings> {
        let others = &["AGENTS.md", "AGENTS.override.md", "prompts", "skills"];
        Some(Belongings { folder: FOLDER, moved: ("CODEX_HOME", ""), settings: &["config.toml"], others })
    }

    fn launch(&self, brief: &Brief<'_>) -> Launch {
        let trusted = [brief.project, brief.cwd].map(|folder| (text(folder), json!({ "trust_level": "trusted" })));
        let url = brief.gateway.unwrap_or_default().0;
        let profile = json!({
            "model_provider": "errand",
            "model_providers": { "errand": { "name": "errand", "base_url": url, "env_key": TOKEN } },
            "hooks": hook::settings(&["UserPromptSubmit", "PreToolUse", "Stop"], "__hook", hook::PATIENCE_SECONDS),
            "projects": Map::from_iter(trusted),
            "analytics": { "enabled": false },
            "check_for_update_on_startup": false,
            "features": { "plugins": false, "default_mode_request_user_input": true },
            "suppress_unstable_features_warning": true,
            "tui": { "show_tooltips": false },
        });
        let mut argv = brief.command(brief.resume.map(|_| "resume"));
        argv.extend(["--no-daemon", "--profile=errand", "--enable=hooks"].map(String::from));
        argv.extend(
            ["--dangerously-bypass-hook-trust", "--dangerously-bypass-approvals-and-sandbox"].map(String::from),
        );
        argv.extend(brief.model.map(|model| format!("--model={model}")));
        argv.push("--".into());
        argv.extend(brief.resume.map(String::from));
        argv.push(as_text(brief.prompt, &['!']));
        let files = vec![(".codex/errand.config.toml".into(), toml::to_string(&profile).unwrap_or_default())];
        Launch { argv, env: brief.env([("CODEX_HOME", FOLDER)]), files }
    }

    fn strokes(&self, replies: &[(&Question, Reply)]) -> Option<Vec<Stroke>> {
        let one = |(question, reply): &(&Question, Reply)| match reply {
            Reply::Choice(index) => vec![key(index + 1)],
            Reply::Text(text) if question.choices.is_empty() => vec![Stroke::Text(text.clone()), key("Enter")],
            // The last choice is "None of the above", and Tab adds a note to it.
            Reply::Text(text) => vec![key("Up"), key("Tab"), Stroke::Text(text.clone()), key("Enter")],
        };
        Some(replies.iter().flat_map(one).collect())
    }
}
