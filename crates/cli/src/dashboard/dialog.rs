//! Questions that come before an action that cannot be undone.

use errand_api::{Approval, Brief, Inert, Phase, Terminal, Time};

use super::action::Action;
use super::board::purpose;
use super::form::Form;

pub enum Dialog {
    Help { scroll: usize },
    Filter,
    Form(Form),
    Confirm(Confirm),
}

/// What must stay as it was for a question to stand.
#[derive(PartialEq, Eq)]
pub enum Premise {
    Pending(String),
    /// A terminal, with the turn that the person has seen.
    Turn(String, Option<u32>),
}

pub struct Confirm {
    pub title: String,
    /// Paragraphs. The second is the thing itself, and stands out.
    pub text: [String; 3],
    /// The key, its word and its action. The first needs all of the text to have been on the screen.
    pub choices: Vec<(char, &'static str, Action)>,
    pub premise: Premise,
    pub scroll: usize,
    /// How many rows, from the first, have been on the screen, and how many there are.
    pub seen: (usize, usize),
}

impl Confirm {
    fn new(title: String, text: [String; 3], choices: Vec<(char, &'static str, Action)>, premise: Premise) -> Self {
        Self { title, text, choices, premise, scroll: 0, seen: (0, usize::MAX) }
    }

    pub fn is_read(&self) -> bool {
        self.seen.0 >= self.seen.1
    }

    pub fn approval(approval: &Approval) -> Self {
        let Approval { id, request, expires, .. } = approval;
        let decide = |approve| Action::Decide { approval: id.clone(), approve };
        let text = [
            format!("{} asks to", approval.who()),
            // On one line, so that it cannot pass for the dialog's own words.
            Inert::line(request).to_string(),
            format!(
                "An approval is for this once. Unanswered, it is refused in {}.",
                Brief(expires.since(Time::now()))
            ),
        ];
        let choices = vec![('y', "approve", decide(true)), ('d', "deny", decide(false))];
        Self::new(format!("Request {id}"), text, choices, Premise::Pending(id.clone()))
    }

    pub fn apply(terminal: &Terminal, folder: &str) -> Self {
        let id = terminal.id.to_string();
        let text = [
            format!("Merge the changes of {id} into {folder}?"),
            purpose(terminal),
            "Your own edits are kept, and nothing is committed.".into(),
        ];
        let choices = vec![
            ('y', "apply", Action::Apply { id: id.clone(), branch: None }),
            (
                'b',
                "branch instead",
                Action::Apply { id: id.clone(), branch: terminal.name.clone().or(Some(id.clone())) },
            ),
        ];
        Self::new(format!("Apply {id}"), text, choices, Premise::of(terminal))
    }

    /// Ends what works or runs, and removes what is over.
    pub fn dismiss(terminal: &Terminal) -> Self {
        let (id, premise) = (terminal.id.to_string(), Premise::of(terminal));
        let is_over = terminal.task.as_ref().map_or(terminal.has_ended(), |task| task.phase == Phase::Resting);
        let unapplied = terminal.task.as_ref().is_some_and(|task| task.unapplied);
        if !is_over {
            let kept = if terminal.task.is_some() { "Its work so far is kept." } else { "Its screen is kept." };
            let text = [format!("End {id} and its processes?"), purpose(terminal), kept.into()];
            return Self::new(format!("Kill {id}"), text, vec![('y', "kill", Action::Kill { id })], premise);
        }
        let (word, cost) = match unapplied {
            true => ("discard its work", "Its changes were NOT applied, and will be lost."),
            false if terminal.task.is_some() => ("remove", "Its screen, workspace and receipts go with it."),
            false => ("remove", "Its screen goes with it."),
        };
        let text = [format!("Remove {id}?"), purpose(terminal), cost.into()];
        let remove = Action::Remove { id: id.clone(), force: unapplied };
        Self::new(format!("Remove {id}"), text, vec![('y', word, remove)], premise)
    }
}

impl Premise {
    pub fn of(terminal: &Terminal) -> Self {
        Self::Turn(terminal.id.to_string(), terminal.task.as_ref().map(|task| task.turn))
    }
}
