//! The built-in agent: the prompt is a shell command, and the answer is what it printed.

use errand_api::{Env, Result};
use errand_sandbox::Route;

use crate::{Agent, Brief, Launch, text};

pub struct Shell;

impl Agent for Shell {
    fn name(&self) -> &'static str {
        "shell"
    }

    fn program(&self) -> Option<(&'static str, &'static str)> {
        None
    }

    fn route(&self, _: &Env) -> Result<Option<Route>> {
        Ok(None)
    }

    fn takes_model(&self) -> bool {
        false
    }

    fn launch(&self, brief: &Brief<'_>) -> Launch {
        Launch { argv: vec![text(brief.errand), "__shell".into(), brief.prompt.into()], ..Launch::default() }
    }

    fn converses(&self) -> bool {
        false
    }
}
