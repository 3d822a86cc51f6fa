//! What a program says of itself: the Program Status Protocol (OSC 7501), and shell prompts (OSC 133).

use std::collections::VecDeque;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use errand_api::{BlockedOn, Error, Inert, Report, Result, Status};
use serde::{Deserialize, Serialize};

/// From ESC through the terminator.
pub const MAX_SEQUENCE: usize = 4096;
const MAX_RECORDS: usize = 256;
const MAX_TRANSITIONS: usize = 64;
const MAX_KEY: usize = 16;
const MAX_NAME: usize = 32;
const MAX_ID: usize = 128;
const MAX_DEPTH: usize = 8;
const MAX_TITLE: usize = 192;
const MAX_MSG: usize = 2048;
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

#[derive(Default, Serialize, Deserialize)]
pub struct Statuses {
    /// The least recently updated first.
    records: Vec<Report>,
    /// What the shell's prompt marks imply.
    shell: Status,
    /// The state and kind in the latest transition.
    latest: (Status, Option<BlockedOn>),
    transitions: VecDeque<Report>,
    pub changes: u64,
}

impl Statuses {
    pub fn is_sound(&self) -> bool {
        self.records.len() <= MAX_RECORDS && self.records.iter().all(|report| check(report).is_ok())
    }

    fn find(&self, id: Option<&str>) -> Option<&Report> {
        self.records.iter().find(|record| record.id.as_deref() == id)
    }

    pub fn root(&self) -> Report {
        self.find(None).cloned().unwrap_or(Report { state: self.shell, ..Report::default() })
    }

    /// In order of id, so the root is first.
    pub fn all(&self) -> Vec<Report> {
        let mut reports = self.records.clone();
        for report in &mut reports {
            let mut id = report.id.as_deref();
            while let (None, Some(child)) = (&report.app, id) {
                id = child.rsplit_once('/').map(|(parent, _)| parent);
                report.app = self.find(id).and_then(|ancestor| ancestor.app.clone());
            }
        }
        reports.sort_by(|a, b| a.id.cmp(&b.id));
        reports
    }

    pub fn take_transitions(&mut self) -> Vec<Report> {
        std::mem::take(&mut self.transitions).into()
    }

    /// Notes that something a watcher shows may be different.
    pub fn changed(&mut self) {
        self.changes = self.changes.wrapping_add(1);
        let now = self.find(None).map_or((self.shell, None), |root| (root.state, root.kind));
        if now != self.latest {
            self.latest = now;
            if self.transitions.len() >= MAX_TRANSITIONS {
                self.transitions.pop_front();
            }
            self.transitions.push_back(self.root());
        }
    }

    pub fn report(&mut self, report: Report) -> Result<()> {
        check(&report)?;
        self.records.retain(|record| record.id != report.id);
        if self.records.len() == MAX_RECORDS {
            self.records.remove(0);
        }
        self.records.push(report);
        self.changed();
        Ok(())
    }

    pub fn clear(&mut self, id: Option<&str>) -> Result<()> {
        id.map(check_id).transpose()?;
        self.records.retain(|record| match (id, &record.id) {
            (None, _) => false,
            (Some(_), None) => true,
            (Some(id), Some(own)) => !own.strip_prefix(id).is_some_and(|rest| rest.is_empty() || rest.starts_with('/')),
        });
        self.changed();
        Ok(())
    }

    pub fn reset(&mut self) {
        self.records.clear();
        self.set_shell(Status::Unknown);
    }

    /// The program that reported is gone, and only its results outlive it.
    pub fn program_ended(&mut self, shell: Status) {
        self.records.retain(|record| matches!(record.state, Status::Done | Status::Error));
        self.set_shell(shell);
    }

    fn set_shell(&mut self, shell: Status) {
        self.shell = shell;
        self.changed();
    }

    /// Takes what follows `133;`.
    pub fn prompt_mark(&mut self, body: &str) {
        match body.split(';').next() {
            Some("A") => self.program_ended(Status::Idle),
            Some("B" | "D") => self.set_shell(Status::Idle),
            Some("C") => self.set_shell(Status::Working),
            _ => {}
        }
    }

    /// Takes what follows `7501;`. A report that breaks a rule has no effect at all.
    pub fn sequence(&mut self, body: &str) -> Option<()> {
        let [mut state, mut id, mut kind, mut progress, mut app, mut title, mut msg] = [None; 7];
        for (key, value) in body.split(':').filter_map(|pair| pair.split_once('=')) {
            let (key, value) = (key.trim_ascii(), value.trim_ascii());
            let (slot, limit) = match key {
                "state" => (&mut state, MAX_SEQUENCE),
                "id" => (&mut id, MAX_ID),
                "kind" => (&mut kind, MAX_SEQUENCE),
                "progress" => (&mut progress, MAX_SEQUENCE),
                "app" => (&mut app, MAX_NAME),
                "title" => (&mut title, MAX_TITLE.div_ceil(3) * 4),
                "msg" => (&mut msg, MAX_MSG.div_ceil(3) * 4),
                _ if key.len() > MAX_KEY => return None,
                _ => continue,
            };
            if value.len() > limit {
                return None;
            }
            // Skipping a malformed id would turn a report on some part into one on the whole program.
            if key == "id" || value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.,+/=-".contains(&byte)) {
                *slot = Some(value);
            }
        }
        let decode = |text: Option<&str>| match text {
            None | Some("") => Some(None),
            Some(text) => String::from_utf8(BASE64.decode(text).ok()?).ok().map(Some),
        };
        let (title, msg) = (decode(title)?, decode(msg)?);
        if state? == "clear" {
            check_texts(title.as_deref(), msg.as_deref()).ok()?;
            return self.clear(id).ok();
        }
        let state = state?.parse().ok()?;
        let progress = progress.filter(|digits| !digits.starts_with('+')).and_then(|digits| digits.parse().ok());
        let report = Report {
            id: id.map(String::from),
            state,
            kind: kind.and_then(|kind| kind.parse().ok()).filter(|_| state == Status::Blocked),
            progress: progress.filter(|&percent| percent <= 100 && has_progress(state)),
            app: app.filter(|app| is_name(app)).map(String::from),
            title,
            msg,
        };
        self.report(report).ok()
    }
}

fn has_progress(state: Status) -> bool {
    matches!(state, Status::Working | Status::Blocked)
}

fn is_name(name: &str) -> bool {
    (1..=MAX_NAME).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.+-".contains(&byte))
}

fn check_id(id: &str) -> Result<()> {
    if id.len() <= MAX_ID && id.split('/').count() <= MAX_DEPTH && id.split('/').all(is_name) {
        return Ok(());
    }
    Err(Error::invalid(format_args!("`{}` is not a report id", Inert::line(id))).hint(format_args!(
        "use up to {MAX_DEPTH} parts joined by `/`, each of 1 to {MAX_NAME} letters, digits or `_.+-`, and {MAX_ID} bytes in all"
    )))
}

fn check_texts(title: Option<&str>, msg: Option<&str>) -> Result<()> {
    for (name, text, limit) in [("title", title, MAX_TITLE), ("message", msg, MAX_MSG)] {
        let text = text.unwrap_or_default();
        if text.len() > limit {
            return Err(Error::limit(format_args!("the report's {name} has {} bytes", text.len()))
                .hint(format_args!("shorten it to {limit} bytes")));
        }
        if text.contains(char::is_control) {
            return Err(Error::invalid(format_args!("the report's {name} has a control character"))
                .hint("keep it to one line of plain text"));
        }
    }
    Ok(())
}

fn check(report: &Report) -> Result<()> {
    let refuse = |message: &str, hint: &str| Err(Error::invalid(message).hint(hint));
    if report.state == Status::Unknown {
        return refuse("a report needs a state", "use idle, working, blocked, done or error");
    }
    if report.kind.is_some() && report.state != Status::Blocked {
        return refuse("only a blocked report has a kind", "leave the kind out");
    }
    if report.progress.is_some() && !has_progress(report.state) {
        return refuse("only a working or blocked report has progress", "leave the progress out");
    }
    if report.progress > Some(100) {
        return refuse("the report's progress is over 100", "give a percentage from 0 to 100");
    }
    if let Some(app) = report.app.as_deref().filter(|app| !is_name(app)) {
        return Err(Error::invalid(format_args!("`{}` is not an app name", Inert::line(app)))
            .hint(format_args!("use 1 to {MAX_NAME} letters, digits or `_.+-`")));
    }
    report.id.as_deref().map(check_id).transpose()?;
    check_texts(report.title.as_deref(), report.msg.as_deref())
}
