//! Results on standard output; notes and errors on standard error.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use errand_api::{Context, ErrorKind, Inert, Result, inert_json};
use serde::Serialize;

pub const FAILURE: u8 = 1;
pub const USAGE: u8 = 2;
pub const NEEDS_A_PERSON: u8 = 3;
pub const TIMED_OUT: u8 = 124;

/// Prints whole lines, or nothing for an empty text.
pub fn print(text: &str) -> Result<()> {
    let end = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    write([text, end].concat().as_bytes())
}

pub fn write(bytes: &[u8]) -> Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(bytes).and_then(|()| out.flush()) {
        // As the signal would end it: the reader has all that it wants.
        Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => std::process::exit(141),
        written => written.context("cannot write the result"),
    }
}

pub fn json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map(|json| inert_json(&json)).context("cannot encode the result")
}

/// In one write, so that the notes of commands that run side by side do not mix.
pub fn note(text: impl Display) {
    let _ = io::stderr().write_all(format!("{}\n", Inert::lines(&text.to_string())).as_bytes());
}

pub fn conclude(outcome: Result<u8>, as_json: bool) -> ExitCode {
    let error = match outcome {
        Ok(code) => return code.into(),
        Err(error) => error,
    };
    if as_json {
        note(json(&serde_json::json!({ "error": error })).unwrap_or_default());
    } else {
        error.detail.iter().for_each(|detail| note(format!("{detail}\n")));
        note(format!("error: {}", error.message));
        error.hint.iter().for_each(|hint| note(format!("hint: {hint}")));
    }
    ExitCode::from(match error.kind {
        ErrorKind::Invalid => USAGE,
        ErrorKind::Blocked => NEEDS_A_PERSON,
        ErrorKind::TimedOut => TIMED_OUT,
        _ => FAILURE,
    })
}

/// Aligns columns. Each cell is made inert.
pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(|cell| Inert::line(&cell).to_string())).collect();
    let widths: [usize; N] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0));
    let mut text = String::new();
    for row in &rows {
        for (cell, width) in row[..N - 1].iter().zip(widths) {
            text.push_str(cell);
            text.extend(std::iter::repeat_n(' ', width + 2 - cell.chars().count()));
        }
        text.push_str(&row[N - 1]);
        text.truncate(text.trim_end_matches(' ').len());
        text.push('\n');
    }
    text
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
