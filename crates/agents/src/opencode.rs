//! OpenCode, in its own interactive terminal, with a plugin that stands in for hooks and reports its status.

use errand_api::{Env, Question, Result};
use errand_sandbox::Route;
use serde_json::json;

use crate::dialog::{self, key};
use crate::provider::{self, TOKEN};
use crate::{Agent, Belongings, Brief, Launch, Provider, Reply, Stroke, as_text, text};

const PLUGIN: &str = ".opencode-errand/errand.js";

pub struct OpenCode;

impl Agent for OpenCode {
    fn name(&self) -> &str {
        "opencode"
    }

    fn tested_version(&self) -> Option<&str> {
        Some("1.19.5")
    }

    fn program(&self) -> Option<(&str, &str)> {
        Some(("opencode", "npm install -g opencode-ai"))
    }

    fn route(&self, owner: &Env) -> Result<Option<Route>> {
        self.route_to(None, owner)
    }

    fn route_to(&self, model: Option<&str>, owner: &Env) -> Result<Option<Route>> {
        provider::route_to(self.name(), model, owner)
    }

    fn belongings(&self) -> Option<Belongings> {
        Some(Belongings {
            folder: ".config/opencode",
            moved: ("XDG_CONFIG_HOME", "opencode"),
            settings: &["opencode.json", "opencode.jsonc"],
            others: &["AGENTS.md", "agent", "agents", "command", "commands", "skill", "skills"],
        })
    }

    fn launch(&self, brief: &Brief<'_>) -> Launch {
        let provider = brief.route.map_or(Provider::OpenAi, Provider::of);
        let model = brief.model.map(|model| provider.bare(model));
        let is_lookalike = model.is_some() && brief.route.is_some_and(provider::is_lookalike);
        let name = if is_lookalike { "errand" } else { provider.facts().name };
        let version = match provider {
            Provider::Anthropic => "/v1",
            Provider::OpenAi => "",
            Provider::Google => "/v1beta",
        };
        let url = format!("{}{version}", brief.gateway.unwrap_or_default().0);
        let mut config = json!({
            "enabled_providers": [name],
            "provider": { name: { "options": { "baseURL": url, "apiKey": format!("{{env:{TOKEN}}}") } } },
            "plugin": [text(&brief.home.join(PLUGIN))],
            "permission": "allow",
            "share": "disabled",
            "snapshot": false,
        });
        if let Some(model) = model {
            // A model that it does not list would give way to its default, unannounced.
            config["provider"][name]["models"] = json!({ model: {} });
            config["model"] = format!("{name}/{model}").into();
        }
        if is_lookalike {
            config["provider"][name]["npm"] = "@ai-sdk/openai-compatible".into();
        }

        let homes =
            [("XDG_CONFIG_HOME", ".config"), ("XDG_DATA_HOME", ".local/share"), ("XDG_STATE_HOME", ".local/state")];
        let mut env = brief.env(homes);
        let switches = ["AUTOUPDATE", "LSP_DOWNLOAD", "MODELS_FETCH"];
        env.extend(switches.map(|name| (format!("OPENCODE_DISABLE_{name}"), "1".into())));
        // It would wait for npm at each start. The plugin takes this back for the agent's commands.
        env.insert("npm_config_offline".into(), "true".into());
        env.insert("OPENCODE_CONFIG_CONTENT".into(), config.to_string());
        env.insert("ERRAND_PROMPT".into(), brief.prompt.into());
        env.extend(brief.resume.map(|id| ("ERRAND_RESUME".into(), id.into())));
        let argument = match brief.resume {
            Some(id) => format!("--session={id}"),
            None => format!("--prompt={}", as_text(brief.prompt, &['/', '!'])),
        };
        let plugin = [include_str!("plugins/tell.js"), include_str!("plugins/opencode.js")].concat();
        Launch { argv: brief.command([&*argument]), env, files: vec![(PLUGIN.into(), plugin)] }
    }

    fn strokes(&self, replies: &[(&Question, Reply)]) -> Option<Vec<Stroke>> {
        dialog::numbered(replies, |question, text| vec![key(question.choices.len() + 1), text, key("Enter")])
    }
}
