//! The processes that errand starts for itself. They are not commands, and skip the argument parser.

mod shell;

use std::io;

use errand_api::{Context, Hook, Result};
use serde_json::Value;

use crate::output;
use crate::session::Session;

/// Gives `None` if this is an ordinary command.
pub fn run() -> Option<Result<u8>> {
    let mut arguments = std::env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned());
    let name = arguments.next()?;
    let mut argument = || arguments.next().unwrap_or_default();
    let outcome = match &*name {
        "__keeper" => errand_keeper::keep(),
        "__server" => errand_server::serve(),
        "__stage" => errand_sandbox::inner_stage(),
        "__collect" => errand_workspace::collect(&argument(), io::stdout().lock()),
        "__shell" => return Some(shell::run(&argument())),
        "__hook" => {
            // Agents give a hook's exit code a meaning, and errand's trouble must not steer them.
            let passed =
                serde_json::from_reader(io::stdin().lock()).context("the hook's input is not JSON").and_then(pass_on);
            passed.unwrap_or_else(|error| output::note(format!("errand: {error}")));
            Ok(())
        }
        _ => return None,
    };
    Some(outcome.map(|()| 0))
}

/// Tells the server, through the task's own endpoint, what its agent said.
fn pass_on(event: Value) -> Result<()> {
    Session::new(None, false)?.call(&Hook { event }).map(drop)
}
