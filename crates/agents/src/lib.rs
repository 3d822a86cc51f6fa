//! How each coding agent is started, and what its hooks say. An agent's peculiarities live in its own file.
//!
//! Everything here is pure: this crate starts nothing, and knows nothing of the server.

mod belongings;
mod claude;
mod codex;
mod dialog;
mod gemini;
mod hook;
mod login;
mod opencode;
mod pi;
mod provider;
mod settings;
mod shell;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use belongings::{Belongings, scrub};
pub use dialog::{Reply, Stroke};
use errand_api::{Env, Error, Inert, Question, Result, Status};
use errand_sandbox::Route;
pub use login::{LOGINS, Lock, Login, Tokens, login};
pub use provider::{Provider, model_variables};
use serde_json::Value;
pub use settings::Settings;

/// The kernel's limit on one argument or variable, less room for its name.
const ARGUMENT_BYTES: usize = 127 << 10;

pub trait Agent: Send + Sync {
    fn name(&self) -> &str;

    /// The program to find on the owner's PATH, and the command that installs it.
    fn program(&self) -> Option<(&str, &str)>;

    /// The version of its program that the tests run.
    fn tested_version(&self) -> Option<&str> {
        None
    }

    /// The way to its model, from the owner's environment.
    fn route(&self, owner: &Env) -> Result<Option<Route>>;

    /// As [`Self::route`], for an agent whose model decides on the provider.
    fn route_to(&self, _model: Option<&str>, owner: &Env) -> Result<Option<Route>> {
        self.route(owner)
    }

    fn launch(&self, brief: &Brief<'_>) -> Launch;

    /// What a person would press in its dialog to give these replies, one for each question.
    fn strokes(&self, _replies: &[(&Question, Reply)]) -> Option<Vec<Stroke>> {
        None
    }

    /// Reads what its hook passed on.
    fn hear(&self, event: &Value) -> Option<Heard> {
        hook::hear(event)
    }

    /// What its window's title says, for an agent that reports no status.
    fn titled(&self, _title: &str) -> Option<Status> {
        None
    }

    fn takes_model(&self) -> bool {
        true
    }

    fn belongings(&self) -> Option<Belongings> {
        None
    }

    /// Whether it stays after a turn and reports its status. Otherwise its exit ends the turn.
    fn converses(&self) -> bool {
        true
    }
}

/// What a launch is for. Paths are as the agent will see them.
pub struct Brief<'a> {
    pub prompt: &'a str,
    pub model: Option<&'a str>,
    pub program: Option<&'a Path>,
    pub errand: &'a Path,
    /// The task's private home.
    pub home: &'a Path,
    pub project: &'a Path,
    pub cwd: &'a Path,
    /// The route's base URL, and the token that stands in for the key.
    pub gateway: Option<(&'a str, &'a str)>,
    pub route: Option<&'a Route>,
    /// The conversation to go on with.
    pub resume: Option<&'a str>,
    /// The user's own settings as they were copied in, or nothing.
    pub own_settings: &'a str,
}

impl Brief<'_> {
    fn command<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> Vec<String> {
        self.program.map(text).into_iter().chain(arguments.into_iter().map(String::from)).collect()
    }

    /// What hooks and routes need, and variables that name places in the private home.
    fn env<const N: usize>(&self, places: [(&str, &str); N]) -> Env {
        let mut env = Env::from(places.map(|(name, place)| (name.into(), text(&self.home.join(place)))));
        env.insert("ERRAND_PROGRAM".into(), text(self.errand));
        env.extend(self.gateway.map(|(_, token)| (provider::TOKEN.into(), token.into())));
        env
    }
}

#[derive(Debug, Default)]
pub struct Launch {
    pub argv: Vec<String>,
    pub env: Env,
    /// What it needs in the private home, by relative path.
    pub files: Vec<(PathBuf, String)>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Heard {
    /// It has taken a prompt.
    Submitted {
        conversation: Option<String>,
    },
    /// A few words on its present step.
    Doing(String),
    /// Its final message so far. A later one replaces it.
    Answered(String),
    /// Unless it waits, it goes on to the end of its turn, and takes the answers as a message.
    Asked {
        questions: Vec<Question>,
        waits: bool,
    },
    Failed(String),
}

/// An agent that the settings define takes the place of a built-in one of its name.
pub fn find(name: &str, configured: &BTreeMap<String, Settings>) -> Result<Arc<dyn Agent>> {
    let defined = || configured.iter().filter(|(_, settings)| !settings.command.is_empty());
    if let Some((name, settings)) = defined().find(|(known, _)| *known == name) {
        return Ok(Arc::new(settings::Configured { name: name.clone(), settings: settings.clone() }));
    }
    all().into_iter().find(|agent| agent.name() == name).ok_or_else(|| {
        let known: Vec<_> =
            all().iter().map(|agent| agent.name().to_owned()).chain(defined().map(|(name, _)| name.clone())).collect();
        Error::invalid(format!("there is no agent `{}`", Inert::line(name)))
            .hint(format!("choose from: {}; or give `[agents.NAME]` a `command` in config.toml", known.join(", ")))
    })
}

/// The built-in agents.
pub fn all() -> Vec<Arc<dyn Agent>> {
    vec![
        Arc::new(claude::Claude),
        Arc::new(codex::Codex),
        Arc::new(gemini::Gemini),
        Arc::new(opencode::OpenCode),
        Arc::new(pi::Pi),
        Arc::new(shell::Shell),
    ]
}

/// A prompt travels as an argument, the one way in which every agent takes it byte for byte.
pub fn check_prompt(prompt: &str) -> Result<()> {
    if prompt.trim().is_empty() {
        Err(Error::invalid("the prompt is empty").hint("say what the agent should do"))
    } else if prompt.contains('\0') {
        Err(Error::invalid("the prompt holds a NUL character").hint("save it as UTF-8 text"))
    } else if prompt.len() > ARGUMENT_BYTES {
        Err(Error::limit(format!("the prompt has {} bytes, and the limit is {ARGUMENT_BYTES}", prompt.len()))
            .hint("put the text in a file of the project, and name that file in the prompt"))
    } else {
        Ok(())
    }
}

/// Whether a variable tells a program that it runs under an agent. A child agent that saw one would misbehave.
pub fn identifies_an_agent(variable: &str) -> bool {
    const NAMES: &[&str] = &[
        "AGENT",
        "AI_AGENT",
        "CLAUDECODE",
        "CLAUDE_CODE_CHILD_SESSION",
        "CLAUDE_CODE_ENTRYPOINT",
        "CLAUDE_CODE_EXECPATH",
        "CLAUDE_CODE_SESSION_ID",
        "CLAUDE_CODE_SSE_PORT",
        "CLAUDE_PID",
        "CODEX_CI",
        "CODEX_SANDBOX",
        "CODEX_SANDBOX_NETWORK_DISABLED",
        "CODEX_SESSION_ID",
        "CODEX_THREAD_ID",
        "CURSOR_AGENT",
        "GEMINI_CLI",
        "OPENCODE",
        "OPENCODE_PID",
        "PI_CODING_AGENT",
    ];
    NAMES.contains(&variable)
}

/// Puts an invisible word joiner before a prompt that would otherwise start a command.
fn as_text(prompt: &str, commands: &[char]) -> String {
    let start = prompt.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    if start.starts_with(commands) { format!("\u{2060}{prompt}") } else { prompt.into() }
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}
