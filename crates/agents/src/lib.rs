//! How each coding agent is started, and what its hooks say. An agent's peculiarities live in its own file.
//!
//! Everything here is pure: this crate starts nothing, and knows nothing of the server.

mod claude;
mod dialog;
mod login;
mod settings;
mod shell;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use dialog::{Reply, Stroke};
use errand_api::{Env, Error, Inert, Question, Result};
use errand_sandbox::Route;
pub use login::{LOGINS, Lock, Login, Tokens, login};
use serde_json::Value;
pub use settings::Settings;

/// The kernel's limit on one argument, less its final NUL.
const ARGUMENT_BYTES: usize = (128 << 10) - 1;

pub trait Agent: Send + Sync {
    fn name(&self) -> &str;

    /// The program to find on the owner's PATH, and the command that installs it.
    fn program(&self) -> Option<(&str, &str)>;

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
    fn hear(&self, event: &Value) -> Option<Heard>;

    /// Whether it stays after a turn and reports its status. Otherwise its exit ends the turn.
    fn converses(&self) -> bool;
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
    /// The conversation to go on with.
    pub resume: Option<&'a str>,
}

#[derive(Debug, Default)]
pub struct Launch {
    pub argv: Vec<String>,
    pub env: Env,
    /// What a new private home holds, by relative path.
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
    Asked(Vec<Question>),
    Failed(String),
}

pub fn find(name: &str, configured: &BTreeMap<String, Settings>) -> Result<Arc<dyn Agent>> {
    all().into_iter().find(|agent| agent.name() == name).ok_or_else(|| {
        let known: Vec<_> =
            all().iter().map(|agent| agent.name().to_owned()).chain(configured.keys().cloned()).collect();
        Error::invalid(format!("there is no agent `{}`", Inert::line(name)))
            .hint(format!("choose from: {}", known.join(", ")))
    })
}

/// The built-in agents.
pub fn all() -> Vec<Arc<dyn Agent>> {
    vec![Arc::new(claude::Claude), Arc::new(shell::Shell)]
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

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}
