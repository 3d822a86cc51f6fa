//! The receipts of a race, side by side.

use errand_api::{Brief, Check, Outcome, Receipt};

use crate::output::{self, FAILURE, NEEDS_A_PERSON};

/// A race succeeds if any of its tasks does.
pub fn exit_code(receipts: &[Receipt]) -> u8 {
    match () {
        () if receipts.iter().any(Receipt::succeeded) => 0,
        () if receipts.iter().any(|receipt| receipt.outcome == Outcome::Blocked) => NEEDS_A_PERSON,
        () => FAILURE,
    }
}

/// It holds none of the agents' own words.
pub fn render(receipts: &[Receipt]) -> String {
    let head = ["TASK", "AGENT", "OUTCOME", "CHECK", "DIFF", "TIME", "TOKENS", "NOTES"].map(String::from);
    output::table([head].into_iter().chain(receipts.iter().map(row)))
}

fn row(receipt: &Receipt) -> [String; 8] {
    let (all, unknown) = (receipt.in_all(), || "-".to_owned());
    let check = match receipt.check {
        Some(Check { exit: Some(0), .. }) => "passed".into(),
        Some(Check { exit: Some(code), .. }) => format!("failed ({code})"),
        Some(Check { exit: None, .. }) => "unfinished".into(),
        None => unknown(),
    };
    let diff = all.files.map_or_else(unknown, |files| {
        let added: u64 = files.iter().filter_map(|file| file.added).sum();
        let removed: u64 = files.iter().filter_map(|file| file.removed).sum();
        format!("{} +{added} -{removed}", output::count(files.len(), "file"))
    });
    let notes = [
        (all.retries > 0).then(|| format!("retries: {}", all.retries)),
        (!receipt.tests_changed.is_empty()).then(|| "changed tests".into()),
    ];
    [
        receipt.id.to_string(),
        receipt.model.iter().fold(receipt.agent.clone(), |agent, model| format!("{agent}:{model}")),
        receipt.outcome.to_string(),
        check,
        diff,
        Brief(receipt.ended.since(all.started)).to_string(),
        all.usage.map_or_else(unknown, |used| format!("{} in, {} out", used.input_tokens, used.output_tokens)),
        Vec::from_iter(notes.into_iter().flatten()).join(", "),
    ]
}
