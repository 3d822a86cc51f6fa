use errand_api::{Result, Run, Size};

use super::{attach, wait};
use crate::session::Session;
use crate::{flags, output};

/// Start a program in a terminal that stays alive, and print its id
#[derive(clap::Args)]
pub struct Args {
    /// The terminal's size [default: 120x40]
    #[arg(long, value_name = "COLSxROWS", value_parser = flags::size)]
    size: Option<Size>,
    /// Wait for the program, and exit with its code
    #[arg(long)]
    wait: bool,
    /// Attach to it at once
    #[arg(long, conflicts_with = "wait")]
    attach: bool,
    #[command(flatten)]
    record: flags::Record,
    #[command(flatten)]
    place: flags::Place,
    #[command(flatten)]
    sandbox: flags::Sandbox,
    /// The program and its arguments [default: your shell]
    #[arg(trailing_var_arg = true, value_name = "CMD")]
    command: Vec<String>,
}

pub fn run(mut args: Args, session: &mut Session) -> Result<u8> {
    if args.command.is_empty() {
        args.command.push(session.env.get("SHELL").cloned().unwrap_or_else(|| "/bin/sh".into()));
    }
    let terminal = session.call(&Run {
        command: args.command,
        origin: session.origin(args.place.cwd.clone())?,
        env: args.place.env(session)?,
        name: args.record.name,
        labels: args.record.label.into_iter().collect(),
        size: args.size.or(args.attach.then(attach::own_size).transpose()?),
        keep: args.record.keep,
        sandbox: args.sandbox.confinement()?,
    })?;
    flags::announce(&terminal);
    if args.attach {
        return attach::attach(terminal.id.to_string(), false, session);
    }
    if !(args.wait && session.json) {
        session.show(&terminal, |terminal| terminal.id)?;
    }
    if !args.wait {
        return Ok(0);
    }
    super::inbox::announce_requests(vec![terminal.id.to_string()], session, output::note);
    let ended = wait::for_exit(terminal.id, session)?;
    session.show(&ended, |_| "")?;
    wait::note_refusals(&ended);
    wait::exit_code(&ended)
}
