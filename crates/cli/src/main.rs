//! The `errand` program: a thin, blocking client of the API, and the entry to errand's own processes.

mod commands;
mod comparison;
mod dashboard;
mod flags;
mod internal;
mod mobile;
mod output;
mod paging;
mod receipt;
mod session;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

/// Hand work to any coding agent, in a sandbox, and get a receipt.
///
/// With no command, on a terminal, it opens the dashboard.
#[derive(Parser)]
#[command(name = "errand", version)]
struct Cli {
    /// Print results as JSON
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
    /// Use a separate server with this name [env: ERRAND_SESSION]
    #[arg(long, global = true, value_name = "NAME", help_heading = "Global options")]
    session: Option<String>,
    #[command(subcommand)]
    command: Option<commands::Command>,
}

fn main() -> ExitCode {
    #[cfg(static_glibc)]
    use_built_in_name_services();
    if let Some(outcome) = internal::run() {
        return output::conclude(outcome, false);
    }
    let Cli { json, session, command } =
        Cli::try_parse().unwrap_or_else(|error| every_command().try_get_matches().err().unwrap_or(error).exit());
    let run = |mut session| match command {
        Some(command) => command.run(&mut session),
        None if !json && io::stdin().is_terminal() && io::stdout().is_terminal() => dashboard::run(&mut session),
        None => {
            output::note(every_command().render_help());
            Ok(output::USAGE)
        }
    };
    output::conclude(session::Session::new(session, json).and_then(run), json)
}

/// Only the command that is run is built, which saves time. Help needs them all.
fn every_command() -> clap::Command {
    let mut whole = Cli::command();
    whole.build();
    whole
}

/// A static program can crash in the name services that glibc loads as libraries, so it keeps to those built in.
/// Only an account that `/etc/passwd` lacks reaches `sss`.
#[cfg(static_glibc)]
fn use_built_in_name_services() {
    use std::ffi::{c_char, c_int};
    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
    }
    for (database, services) in [(c"hosts", c"files dns"), (c"passwd", c"files sss")] {
        // SAFETY: both are C strings that live for ever, and there is no other thread yet.
        unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
    }
}
