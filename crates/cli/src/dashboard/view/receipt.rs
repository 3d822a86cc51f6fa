//! A receipt, fitted to a pane. The agent's words stand behind a bar, so that they cannot pass for errand's.

use errand_api::{Change, FileChange, Outcome, Receipt};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::Line;
use unicode_width::UnicodeWidthStr;

use crate::dashboard::text::{cut_start, inert, pad, wrap};

pub fn lines(receipt: &Receipt, width: usize) -> Vec<Line<'static>> {
    // The first line, a failed check and the footnotes are as `errand result` words them.
    let mut all = receipt.in_all();
    let changed = all.files.take();
    let measured =
        crate::receipt::render(&Receipt { answer: None, cause: None, overall: Some(all), ..receipt.clone() }, false);
    let (head, notes) = measured.split_once("\n\n").unwrap_or((&measured, ""));
    let colour = match receipt.outcome {
        _ if receipt.succeeded() => Color::Green,
        Outcome::Blocked | Outcome::Cancelled => Color::Yellow,
        _ => Color::Red,
    };
    let mut verdict = wrap(head, width, colour);
    verdict.extend(wrap(receipt.cause.as_deref().unwrap_or_default(), width, Style::new()));
    let mut answer =
        wrap(receipt.answer.as_deref().unwrap_or_default().trim_end(), width.saturating_sub(2), Style::new());
    answer.iter_mut().for_each(|line| line.spans.insert(0, "▎ ".dim()));
    let files = changed.as_deref().map(|changed| files(changed, width)).unwrap_or_default();
    let parts = [verdict, answer, files, wrap(notes, width, Style::new().dim())];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(&Line::default())
}

fn files(files: &[FileChange], width: usize) -> Vec<Line<'static>> {
    if files.is_empty() {
        return vec!["No files changed.".dim().into()];
    }
    let name = |file: &FileChange| file.from.iter().map(|from| format!("{from} → ")).collect::<String>() + &file.path;
    let counts = |file: &FileChange| match file.added.zip(file.removed) {
        Some((added, removed)) => [("+", added), ("-", removed)]
            .map(|(sign, count)| if count == 0 { String::new() } else { format!(" {sign}{count}") }),
        None => [" binary".into(), String::new()],
    };
    let figures = files.iter().map(|file| counts(file).concat().len()).max().unwrap_or(0);
    let longest = files.iter().map(|file| inert(&name(file)).width()).max().unwrap_or(0);
    let room = longest.min(width.saturating_sub(figures + 3));
    let line = |file: &FileChange| {
        let letter = match file.change {
            Change::Added => "A ".green(),
            Change::Deleted => "D ".red(),
            Change::Modified => "M ".yellow(),
            Change::Renamed => "R ".cyan(),
        };
        let [added, removed] = counts(file);
        Line::from_iter([letter, pad(&cut_start(&name(file), room), room + 1).into(), added.green(), removed.red()])
    };
    files.iter().map(line).collect()
}
