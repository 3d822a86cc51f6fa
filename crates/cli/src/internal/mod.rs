//! The processes that errand starts for itself. They are not commands, and skip the argument parser.

mod acp;
mod hook;
mod shell;

use std::io;

use errand_api::Result;

use crate::mobile;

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
        "__door" => mobile::door::serve(mobile::Folder(argument().into()), argument(), argument()),
        "__phone" => return Some(mobile::land(&mobile::Folder(argument().into()))),
        "__shell" => return Some(shell::run(&argument())),
        "__command" => return Some(shell::run_program(argument(), &arguments.collect::<Vec<_>>())),
        "__acp" => return Some(acp::run(&argument(), &argument(), &arguments.collect::<Vec<_>>())),
        "__hook" => return Some(Ok(hook::run(argument() == "transcript"))),
        _ => return None,
    };
    Some(outcome.map(|()| 0))
}
