//! Real programs' output at 120x40, with tmux as a second opinion.

use std::fs;
use std::process::Command;

use errand_api::{Markup, Status};
use errand_terminal::{Screen, View};
use tempfile::TempDir;

use crate::{after, cursor, feed, size};

fn recording(name: &str) -> Vec<u8> {
    fs::read(format!("{}/tests/recordings/{name}.raw", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

pub fn all() -> [(&'static str, Vec<u8>); 8] {
    ["claude", "codex", "gemini", "opencode", "pi", "vim", "less", "top"].map(|name| (name, recording(name)))
}

/// A private server, which ends with this value.
struct Tmux(TempDir);

impl Tmux {
    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new("tmux");
        command.args(["-u", "-S", "socket", "-f", "/dev/null"]).args(args).current_dir(&self.0);
        command.env_remove("TMUX").env("LC_ALL", "C.UTF-8").env("SHELL", "/bin/sh");
        command
    }

    fn run(&self, args: &[&str]) -> String {
        let output = self.command(args).output().expect("tmux must be installed");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// The rows with their colours, and the cursor.
    fn show(&self, session: &str, bytes: &[u8]) -> (String, (u16, u16)) {
        // No recording asks for a status report, so the answer to this one shows that tmux has read all.
        fs::write(self.0.path().join("output"), [bytes, b"\x1b[5n"].concat()).unwrap();
        let script = "stty raw -echo; cat output; seen=; \
            until case $seen in *'[0n') ;; *) false;; esac; do seen=$seen$(dd bs=4096 count=1 2>/dev/null); done; \
            tmux -S socket wait-for -S read; exec cat";
        self.run(&["new-session", "-d", "-s", session, "-x", "120", "-y", "40", script, ";", "wait-for", "read"]);
        let rows = self.run(&["capture-pane", "-p", "-e", "-N", "-t", session]);
        let cursor = self.run(&["display-message", "-p", "-t", session, "#{cursor_y} #{cursor_x}"]);
        let (row, col) = cursor.trim().split_once(' ').unwrap();
        (rows, (row.parse().unwrap(), col.parse::<u16>().unwrap().min(119)))
    }

    #[track_caller]
    fn assert_shows(&self, session: &str, bytes: &[u8], ours: &Screen) {
        let (rows, at) = self.show(session, bytes);
        let theirs = after(120, 40, rows.strip_suffix('\n').unwrap().replace('\n', "\r\n"));
        assert_eq!(ours.rows(Markup::Text), theirs.rows(Markup::Text), "{session}");
        assert_eq!(inked(ours.rows(Markup::Ansi)), inked(theirs.rows(Markup::Ansi)), "{session}");
        assert_eq!(cursor(ours), at, "{session}");
    }
}

impl Drop for Tmux {
    fn drop(&mut self) {
        let _ = self.command(&["kill-server"]).output();
    }
}

/// Each character that is not a space, with its pen. tmux does not print the colour of cells that were only erased.
fn inked(rows: Vec<String>) -> Vec<Vec<(String, String)>> {
    let row = |row: String| {
        let runs = format!("0m{row}").split("\x1b[").map(String::from).collect::<Vec<_>>();
        let runs = runs.iter().filter_map(|run| run.split_once('m'));
        runs.flat_map(|(pen, text)| text.chars().filter(|&c| c != ' ').map(|c| (pen.into(), c.into()))).collect()
    };
    rows.into_iter().map(row).collect()
}

#[test]
fn screens_match_tmux_at_several_points_of_each_recording() {
    let tmux = Tmux(TempDir::new().unwrap());
    for (name, bytes) in all() {
        for sixth in 1..=6 {
            // Just before a CSI, nothing is left half said.
            let from = bytes.len() * sixth / 6;
            let cut = bytes[from..].windows(2).position(|pair| pair == b"\x1b[").map_or(bytes.len(), |at| from + at);
            tmux.assert_shows(&format!("{name}-{cut}"), &bytes[..cut], &after(120, 40, &bytes[..cut]));
        }
    }
}

#[test]
fn a_view_draws_the_same_on_tmux() {
    let tmux = Tmux(TempDir::new().unwrap());
    for (name, bytes) in all() {
        let (mut screen, mut view, mut sent) =
            (after(120, 40, ""), View::new(size(120, 40), false), View::ENTER.to_vec());
        for read in bytes[..bytes.len() * 3 / 4].chunks(700) {
            feed(&mut screen, read);
            view.update(&screen, &mut sent);
        }
        tmux.assert_shows(name, &sent, &screen);

        let shell = b"$ ls\r\nfile\r\n\x1b[32m$ ";
        let detached = [shell, &sent[..sent.len() / 2], View::LEAVE, b"next"].concat();
        tmux.assert_shows(&format!("{name}-left"), &detached, &after(120, 40, [shell, &b"next"[..]].concat()));
    }
}

#[test]
fn the_agents_report_their_turns() {
    for name in ["claude", "codex", "opencode", "pi"] {
        let transitions = after(120, 40, recording(name)).take_transitions();
        let states: Vec<_> = transitions.iter().map(|report| report.state).collect();
        assert_eq!(states[..3], [Status::Idle, Status::Working, Status::Done], "{name}");
        assert!(states.contains(&Status::Error) && transitions[0].app.as_ref().unwrap().starts_with(name), "{name}");
    }
}
