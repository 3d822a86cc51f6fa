//! The `shell` agent's process: it runs a command, shows its output, and passes that on as the answer.

use std::collections::VecDeque;
use std::io::{self, PipeReader, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::sync::Arc;

use errand_api::{ANSWER_BYTES, Context, Result};
use errand_keeper::Process;
use rustix::event::{PollFd, PollFlags, poll};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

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
    let (code, printed) = capture(script).context("cannot run the command")?;
    super::pass_on(serde_json::json!({ "printed": printed.text() }))?;
    Ok(code as u8)
}

fn capture(script: &str) -> io::Result<(i32, Printed)> {
    // These reach the command too. This process outlasts it, to pass on what it printed.
    for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::default())?;
    }
    // The kernel would add carriage returns on the way through a terminal, so the command writes to a pipe.
    let (mut output, writer) = io::pipe()?;
    let mut child = Command::new("/bin/sh")
        .args(["-c", "--", script])
        .stdout(writer.try_clone()?)
        .stderr(writer.try_clone()?)
        .spawn()?;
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
