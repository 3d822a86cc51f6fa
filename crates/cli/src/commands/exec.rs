use std::fs::File;
use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;

use errand_api::{Context, Error, Exec, Kill, Limit, LimitHit, Result, Terminal};

use super::wait;
use crate::session::Session;
use crate::{flags, output};

/// Run a program with no terminal: exact bytes in and out, and its exit code
///
/// If this command is ended, so is the program. With --json, its record follows on standard error.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    place: flags::Place,
    #[command(flatten)]
    sandbox: flags::Sandbox,
    /// The program and its arguments
    #[arg(trailing_var_arg = true, required = true, value_name = "CMD")]
    command: Vec<String>,
}

pub fn run(args: Args, session: &mut Session) -> Result<u8> {
    // The program gets pipes, never our own descriptors: through those it could reach a terminal or reopen a file.
    let pipe = || io::pipe().context("cannot make a pipe");
    let ((stdin, mut input), (output, stdout), (errors, stderr)) = (pipe()?, pipe()?, pipe()?);
    let (origin, env) = (session.origin(args.place.cwd.clone())?, args.place.env(session)?);
    let (command, sandbox) = (args.command, args.sandbox.confinement()?);
    let started = session.connected(false, |client| {
        let (stdin, stdout, stderr) =
            (client.pass(stdin.as_fd())?, client.pass(stdout.as_fd())?, client.pass(stderr.as_fd())?);
        let (command, origin, env, sandbox) = (command.clone(), origin.clone(), env.clone(), sandbox.clone());
        client.call(&Exec { command, origin, env, stdin, stdout, stderr, sandbox })
    })?;
    drop((stdin, stdout, stderr));
    flags::announce(&started);
    if started.confined.is_some() {
        super::inbox::announce_requests(vec![started.id.to_string()], session, output::note);
    }

    thread::spawn(move || io::copy(&mut io::stdin().lock(), &mut input));
    let limit = started.confined.as_ref().and_then(|confined| confined.limits.output);
    let allowance = Arc::new(AtomicU64::new(limit.unwrap_or(u64::MAX)));
    let (tell, relays) = mpsc::channel();
    for (from, is_output) in [(output, true), (errors, false)] {
        let (tell, allowance) = (tell.clone(), Arc::clone(&allowance));
        let to = if is_output { rustix::stdio::stdout() } else { rustix::stdio::stderr() };
        thread::spawn(move || tell.send((is_output, relay(from, to, &allowance))));
    }
    // When one output passes the limit, the other may stay open and silent for ever.
    let mut written = Ok(());
    for (is_output, relayed) in relays.iter().take(2) {
        match relayed {
            Ok(false) => {
                session.call(&Kill { id: started.id.to_string(), children: false })?;
                let hit = LimitHit { limit: Limit::Output, value: limit.unwrap_or_default() };
                return Err(Error::limit(format!("{} hit {hit}", started.id)).hint("raise it with --limit output=SIZE"));
            }
            Err(cause) if is_output && cause.kind() != io::ErrorKind::BrokenPipe => written = Err(cause),
            _ => {}
        }
    }
    let ended = wait::for_exit(started.id, session)?;
    report(&ended, session)?;
    written.context("cannot write the output")?;
    wait::exit_code(&ended)
}

/// Copies to the end, and says whether that was within the allowance that both outputs share.
fn relay(mut from: PipeReader, to: BorrowedFd<'_>, allowance: &AtomicU64) -> io::Result<bool> {
    let mut to = File::from(to.try_clone_to_owned()?);
    loop {
        let step = allowance.load(Ordering::Relaxed).min(1 << 20);
        if step == 0 {
            return Ok(from.read(&mut [0])? == 0);
        }
        let copied = io::copy(&mut (&mut from).take(step), &mut to)?;
        allowance.update(Ordering::Relaxed, Ordering::Relaxed, |left| left.saturating_sub(copied));
        if copied < step {
            return Ok(true);
        }
    }
}

fn report(ended: &Terminal, session: &Session) -> Result<()> {
    if session.json {
        output::note(output::json(ended)?);
        return Ok(());
    }
    wait::note_refusals(ended);
    Ok(())
}
