//! An `[agents.NAME]` table of `config.toml`, and the agent that one with a `command` defines.

use errand_api::{Env, Result};
use errand_sandbox::Route;
use serde::{Deserialize, Serialize};

use crate::{Agent, Brief, Launch, Provider, text};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Whether the user's own settings, instructions and skills are copied in. By default they are.
    pub copy_settings: Option<bool>,
    /// `{prompt}` stands for the prompt. Without it, the prompt is the standard input.
    pub command: Vec<String>,
    /// Whether the command speaks the Agent Client Protocol.
    pub acp: bool,
    /// Whose usual variables lead it to its model, through a route.
    pub provider: Option<Provider>,
    /// The models to offer to callers.
    pub models: Vec<String>,
    /// Added for `--model`, with `{model}` standing for its value.
    pub model_args: Vec<String>,
    /// Added from the second turn on.
    pub resume_args: Vec<String>,
}

pub(crate) struct Configured {
    pub name: String,
    pub settings: Settings,
}

impl Agent for Configured {
    fn name(&self) -> &str {
        &self.name
    }

    fn program(&self) -> Option<(&str, &str)> {
        Some((self.settings.command.first()?, "or correct its `command` in config.toml"))
    }

    fn route(&self, owner: &Env) -> Result<Option<Route>> {
        self.settings.provider.map_or(Ok(None), |provider| provider.route(&self.name, owner))
    }

    fn takes_model(&self) -> bool {
        !self.settings.model_args.is_empty()
    }

    fn launch(&self, brief: &Brief<'_>) -> Launch {
        let Settings { command, acp, provider, model_args, resume_args, .. } = &self.settings;
        let mut argv = match acp {
            true => vec![text(brief.errand), "__acp".into(), brief.resume.unwrap_or_default().into()],
            false => vec![text(brief.errand), "__command".into()],
        };
        let is_argument = !acp && command.iter().any(|argument| argument.contains("{prompt}"));
        argv.push(if is_argument { String::new() } else { brief.prompt.into() });
        argv.extend(brief.program.map(text));
        argv.extend(command.iter().skip(1).map(|argument| match &**argument {
            // The program would take it for an option.
            "{prompt}" if !command.contains(&"--".into()) => crate::as_text(brief.prompt, &['-']),
            _ => argument.replace("{prompt}", brief.prompt),
        }));
        argv.extend(brief.model.iter().flat_map(|model| model_args.iter().map(|part| part.replace("{model}", model))));
        argv.extend(resume_args.iter().filter(|_| brief.resume.is_some()).cloned());

        let mut env = Env::new();
        if let Some((facts, (url, token))) = provider.map(Provider::facts).zip(brief.gateway) {
            env.extend(facts.keys.iter().map(|(name, _)| (name.to_string(), token.into())));
            env.insert(facts.url_variable.into(), url.into());
        }
        Launch { argv, env, files: Vec::new() }
    }

    fn converses(&self) -> bool {
        false
    }
}
