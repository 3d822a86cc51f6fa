//! What a person can ask for. The calls are made off the thread that draws.

use std::path::PathBuf;
use std::sync::mpsc::Sender;

use errand_api::{Answer, Apply, Decide, Interrupt, Kill, Remove, Result, StartTask, Submit};

use super::Message;
use crate::output::count;
use crate::session::Session;

#[derive(Clone, PartialEq, Eq)]
pub enum Action {
    Start { agent: String, prompt: String, folder: PathBuf, check: Option<String> },
    Send { id: String, text: String },
    Answer { id: String, answers: Vec<String> },
    Decide { approval: String, approve: bool },
    Apply { id: String, branch: Option<String> },
    Interrupt { id: String },
    Kill { id: String },
    Remove { id: String, force: bool },
}

pub struct Acted {
    /// The terminal that it changed.
    pub id: String,
    pub summary: String,
}

impl Action {
    pub fn spawn(self, mut session: Session, post: Sender<Message>) {
        std::thread::spawn(move || {
            let outcome = self.clone().perform(&mut session);
            let _ = post.send(Message::Acted(self, outcome));
        });
    }

    /// What is shown until the reply comes.
    pub fn progress(&self) -> String {
        match self {
            Self::Start { agent, .. } => format!("Starting {agent}…"),
            Self::Send { id, .. } | Self::Answer { id, .. } => format!("Sending to {id}…"),
            Self::Decide { approval, .. } => format!("Answering {approval}…"),
            Self::Apply { id, .. } => format!("Applying {id}…"),
            Self::Interrupt { id } => format!("Interrupting {id}…"),
            Self::Kill { id } => format!("Ending {id}…"),
            Self::Remove { id, .. } => format!("Removing {id}…"),
        }
    }

    fn perform(self, session: &mut Session) -> Result<Acted> {
        let env = session.env.clone();
        let acted = |id: &str, summary: String| Acted { id: id.into(), summary };
        match self {
            Self::Start { agent, prompt, folder, check } => {
                let origin = session.origin(Some(folder))?;
                let started = session.call(&StartTask { agent, prompt, check, origin, ..StartTask::default() })?;
                let notices = started.task.iter().flat_map(|task| &task.notices);
                let notices: String = notices.map(|notice| format!("\nNote: {notice}")).collect();
                Ok(acted(&started.id.to_string(), format!("Started {}{notices}", started.id)))
            }
            Self::Send { id, text } => {
                session.call(&Submit { id: id.clone(), text, env }).map(|_| acted(&id, format!("Sent to {id}")))
            }
            Self::Answer { id, answers } => {
                session.call(&Answer { id: id.clone(), answers, env }).map(|_| acted(&id, format!("Answered {id}")))
            }
            Self::Decide { approval, approve } => {
                let decided = session.call(&Decide { approval, approve })?;
                let verb = if approve { "Approved" } else { "Denied" };
                Ok(acted(&decided.asker.to_string(), format!("{verb} {}", decided.id)))
            }
            Self::Apply { id, branch } => {
                let applied = session.call(&Apply { id: id.clone(), branch, env })?;
                let branches: Vec<&str> = applied.refs.iter().map(|made| &*made.name).collect();
                let summary = match (applied.files.len(), &branches[..]) {
                    (0, []) => format!("{id} has nothing new to apply"),
                    (files, []) => format!("Applied {id} to {}", count(files, "file")),
                    _ => format!("Made {}", branches.join(", ")),
                };
                Ok(acted(&id, summary))
            }
            Self::Interrupt { id } => {
                session.call(&Interrupt { id: id.clone() }).map(|_| acted(&id, format!("Interrupted {id}")))
            }
            Self::Kill { id } => {
                session.call(&Kill { id: id.clone(), children: false }).map(|_| acted(&id, format!("Ended {id}")))
            }
            Self::Remove { id, force } => {
                // An agent stays alive for a while after its turn, and force would not spare what it has written since.
                session.call(&Kill { id: id.clone(), children: false })?;
                session.call(&Remove { id: id.clone(), force }).map(|_| acted(&id, format!("Removed {id}")))
            }
        }
    }
}
