//! The process of the `shell` agent, or of one that is a plain command: it runs a command, shows its output, and passes that on as the answer.

use std::collections::VecDeque;
use std::io::{self, PipeReader, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::sync::Arc;

use errand_api::{ANSWER_BYTES, Context, Error, Result};
use errand_keeper::Process;
use rustix::event::{PollFd, PollFlags, poll};
use serde_json::json;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use super::hook::pass_on;

/// Leaves room for the note that says what was cut.
const HALF: usize = ANSWER_BYTES / 2 - 64;

/// The start and the end of an output of any length.
#[derive(Default)]
struct Printed {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    cut: usize,
}

impl Printed {
    fn push(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(HALF - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        self.cut += self.tail.drain(..self.tail.len().saturating_sub(HALF)).len();
    }

    fn text(mut self) -> String {
        if self.cut > 0 {
            let _ = write!(self.head, "\n[errand: {} bytes left out]\n", self.cut);
        }
        self.head.extend(self.tail);
        String::from_utf8_lossy(&self.head).into_owned()
    }
}

pub fn run(script: &str) -> Result<u8> {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", "--", script]);
    answer(capture(shell, true).context("cannot run the command")?)
}

/// An agent that is a plain command. Its standard output is the answer, and `input`, unless empty, its standard input.
pub fn run_program(input: String, argv: &[String]) -> Result<u8> {
    let (program, arguments) = argv.split_first().ok_or_else(|| Error::invalid("there is no program to run"))?;
    let mut command = Command::new(program);
    command.args(arguments);
    if !input.is_empty() {
        let (reader, mut writer) = io::pipe().context("cannot make a pipe")?;
        command.stdin(reader);
        std::thread::spawn(move || writer.write_all(input.as_bytes()));
    }
    pass_on(json!({ "hook_event_name": "UserPromptSubmit", "session_id": "latest" }))?;
    answer(capture(command, false).with_context(|| format!("cannot run {program}"))?)
}

fn answer((code, printed): (i32, Printed)) -> Result<u8> {
    pass_on(json!({ "hook_event_name": "Stop", "last_assistant_message": printed.text() })).map(|()| code as u8)
}

fn capture(mut command: Command, with_errors: bool) -> io::Result<(i32, Printed)> {
    // These reach the command too. This process outlasts it, to pass on what it printed.
    for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::default())?;
    }
    // The kernel would add carriage returns on the way through a terminal, so the command writes to a pipe.
    let (mut output, writer) = io::pipe()?;
    if with_errors {
        command.stderr(writer.try_clone()?);
    }
    let mut child = command.stdout(writer.try_clone()?).spawn()?;
    let (process, mut printed) = (Process::open(child.id().cast_signed())?, Printed::default());
    loop {
        let mut polled = [PollFd::new(&output, PollFlags::IN), PollFd::new(&process, PollFlags::IN)];
        rustix::io::retry_on_intr(|| poll(&mut polled, None))?;
        // What it left in the background may hold the pipe open, so its exit ends the reading.
        let ended = !polled[1].revents().is_empty();
        show_waiting(&mut output, &mut printed)?;
        if ended {
            let status = child.wait()?;
            return Ok((status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)), printed));
        }
    }
}

fn show_waiting(output: &mut PipeReader, printed: &mut Printed) -> io::Result<()> {
    let mut bytes = vec![0; rustix::io::ioctl_fionread(&*output)? as usize];
    output.read_exact(&mut bytes)?;
    printed.push(&bytes);
    let _ = io::stdout().write_all(&bytes).and_then(|()| io::stdout().flush());
    Ok(())
}
