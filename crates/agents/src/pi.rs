//! pi, in its own interactive terminal, with an extension that stands in for hooks.

use errand_api::{Env, Result};
use errand_sandbox::Route;
use serde_json::json;

use crate::provider::{self, TOKEN};
use crate::{Agent, Belongings, Brief, Launch, Provider, text};

const FOLDER: &str = ".pi/agent";
const EXTENSION: &str = ".pi/errand.js";

pub struct Pi;

impl Agent for Pi {
    fn name(&self) -> &str {
        "pi"
    }

    fn tested_version(&self) -> Option<&str> {
        Some("1.12.0")
    }

    fn program(&self) -> Option<(&str, &str)> {
        Some(("pi", "npm install -g @earendil-works/pi-coding-agent"))
    }

    fn route(&self, owner: &Env) -> Result<Option<Route>> {
        self.route_to(None, owner)
    }

    fn route_to(&self, model: Option<&str>, owner: &Env) -> Result<Option<Route>> {
        provider::route_to(self.name(), model, owner)
    }

    fn belongings(&self) -> Option<Belongings> {
        let others =
            &["AGENTS.md", "AGENTS.override.md", "APPEND_SYSTEM.md", "CLAUDE.md", "SYSTEM.md", "prompts", "skills"];
        Some(Belongings { folder: FOLDER, moved: ("PI_CODING_AGENT_DIR", ""), settings: &["settings.json"], others })
    }

    fn launch(&self, brief: &Brief<'_>) -> Launch {
        let provider = brief.route.map_or(Provider::OpenAi, Provider::of);
        let (name, model) = (provider.facts().name, brief.model.map(|model| provider.bare(model)));
        let version = if provider == Provider::Google { "/v1beta" } else { "" };
        let url = format!("{}{version}", brief.gateway.unwrap_or_default().0);
        let mut server = json!({ "baseUrl": url, "apiKey": format!("${TOKEN}") });
        if let Some(model) = model.filter(|_| brief.route.is_some_and(provider::is_lookalike)) {
            server["models"] = json!([{ "id": model, "api": "openai-completions" }]);
        }

        let mut argv = brief.command(["--approve", "--extension", &text(&brief.home.join(EXTENSION))]);
        argv.extend(model.into_iter().flat_map(|model| ["--provider", name, "--model", model].map(String::from)));
        // This also starts a conversation that was stopped before pi had saved it.
        argv.extend(brief.resume.into_iter().flat_map(|id| ["--session-id", id].map(String::from)));
        argv.push("/errand-prompt".into());
        let mut env = brief.env([("PI_CODING_AGENT_DIR", FOLDER)]);
        let variables = [("ERRAND_PROMPT", brief.prompt), ("PI_OFFLINE", "1"), ("PI_PROGRAM_STATUS", "1")];
        env.extend(variables.map(|(name, value)| (name.into(), value.into())));
        let files = vec![
            (EXTENSION.into(), [include_str!("plugins/tell.js"), include_str!("plugins/pi.js")].concat()),
            (".pi/agent/models.json".into(), json!({ "providers": { name: server } }).to_string()),
        ];
        Launch { argv, env, files }
    }
}
