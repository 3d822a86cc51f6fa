//! A receipt, as a person reads it.

use std::fmt::Write;

use errand_api::{Brief, Change, Check, FileChange, Inert, Omitted, Outcome, Receipt};

use crate::output::{self, FAILURE, NEEDS_A_PERSON};

const MOST_FILES: usize = 100;
const MOST_NAMES: usize = 8;
const CHECK_LINES: usize = 30;
const BAR: u64 = 40;

pub fn exit_code(receipt: &Receipt) -> u8 {
    match receipt.outcome {
        Outcome::Blocked => NEEDS_A_PERSON,
        _ if receipt.succeeded() => 0,
        _ => FAILURE,
    }
}

pub fn render(receipt: &Receipt) -> String {
    let Receipt { id, outcome, agent, sandbox, .. } = receipt;
    let took = Brief(receipt.ended.since(receipt.started));
    let mut head = format!("{id} {outcome} in {took} · {agent} · sandbox: {sandbox}");
    let _ = match receipt.check {
        Some(Check { exit: Some(0), .. }) => write!(head, " · check passed"),
        Some(Check { exit: Some(code), .. }) => write!(head, " · check failed (exit {code})"),
        Some(Check { exit: None, .. }) => write!(head, " · check did not finish"),
        None => Ok(()),
    };
    let failed_check = receipt.check.as_ref().filter(|check| check.exit != Some(0)).map(|check| {
        let lines: Vec<&str> = check.output.lines().collect();
        format!("$ {}\n{}", check.command, lines[lines.len().saturating_sub(CHECK_LINES)..].join("\n"))
    });
    let files = receipt
        .files
        .as_deref()
        .map(|files| if files.is_empty() { "No files changed.".into() } else { diffstat(files) });
    let parts =
        [Some(head), receipt.cause.clone(), receipt.answer.clone(), files, failed_check, Some(footnotes(receipt))];
    let parts: Vec<&str> = parts.iter().flatten().map(|part| part.trim_end()).filter(|part| !part.is_empty()).collect();
    Inert::lines(&parts.join("\n\n")).to_string()
}

pub fn diffstat(files: &[FileChange]) -> String {
    let shown = &files[..files.len().min(MOST_FILES)];
    let total = |file: &FileChange| Some(file.added? + file.removed?);
    let largest = shown.iter().filter_map(total).max().unwrap_or(0);
    let name = |file: &FileChange| {
        let path = Inert::line(&file.path);
        match (&file.from, file.change) {
            (Some(from), _) => format!("{} → {path}", Inert::line(from)),
            (None, Change::Added) => format!("{path} (new)"),
            (None, Change::Deleted) => format!("{path} (gone)"),
            (None, _) => path.to_string(),
        }
    };
    let width = shown.iter().map(|file| name(file).chars().count()).max().unwrap_or(0).min(60);
    let digits = largest.to_string().len();
    let bar =
        |mark: &str, lines: Option<u64>| mark.repeat((lines.unwrap_or(0) * BAR).div_ceil(largest.max(BAR)) as usize);
    let mut text = String::new();
    for file in shown {
        let size = total(file).map_or("binary".into(), |lines| lines.to_string());
        let _ = writeln!(
            text,
            " {:width$} | {size:>digits$} {}{}",
            name(file),
            bar("+", file.added),
            bar("-", file.removed)
        );
    }
    if files.len() > shown.len() {
        let _ = writeln!(text, " and {}", output::count(files.len() - shown.len(), "more file"));
    }
    text
}

fn footnotes(receipt: &Receipt) -> String {
    let omitted =
        |paths: &[Omitted]| paths.iter().map(|Omitted { path, reason }| format!("{path} ({reason})")).collect();
    let network = receipt.network.clone().unwrap_or_default();
    let from = receipt
        .head
        .as_ref()
        .map(|head| format!("{head:.12}{}", if receipt.uncommitted { " with your uncommitted changes" } else { "" }));
    let rows: [(&str, Vec<String>); _] = [
        ("from", from.into_iter().collect()),
        ("left out", omitted(&receipt.left_out)),
        ("left behind", omitted(&receipt.left_behind)),
        ("other refs", receipt.refs.iter().map(|side| side.name.clone()).collect()),
        ("contacted", network.allowed),
        ("refused", network.denied.iter().map(|host| format!("{host} (pass --allow {host})")).collect()),
        (
            "tokens",
            receipt.usage.iter().map(|used| format!("{} in, {} out", used.input_tokens, used.output_tokens)).collect(),
        ),
    ];
    let listed = rows.into_iter().filter(|(_, items)| !items.is_empty()).map(|(label, mut items)| {
        if items.len() > MOST_NAMES {
            items[MOST_NAMES] = format!("and {} more", items.len() - MOST_NAMES);
            items.truncate(MOST_NAMES + 1);
        }
        [format!("{label}:"), items.join(", ")]
    });
    output::table(listed.chain(receipt.notices.iter().map(|notice| ["note:".into(), notice.clone()])))
}
