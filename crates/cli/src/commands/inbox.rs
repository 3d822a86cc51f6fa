use std::thread;
use std::time::Duration;

use errand_api::{Approval, Brief, Inert, List, ListApprovals, Result, Terminal, Time};
use serde::Serialize;

use super::wait;
use crate::output;
use crate::session::Session;

/// List what needs a person: approvals, questions and blocked terminals
#[derive(clap::Args)]
pub struct Args {}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
enum Item {
    Approval(Approval),
    Blocked(Box<Terminal>),
}

pub fn run(Args {}: Args, session: &mut Session) -> Result<u8> {
    let approvals = session.call(&ListApprovals::default())?.into_iter().map(Item::Approval);
    let blocked = session.call(&List::default())?.into_iter().filter(wait::is_blocked);
    let items: Vec<Item> = approvals.chain(blocked.map(|terminal| Item::Blocked(terminal.into()))).collect();
    if items.is_empty() && !session.json {
        output::note("Nothing needs you.");
    }
    session.show(&items, |items| output::table(items.iter().map(row)))
}

fn row(item: &Item) -> [String; 3] {
    match item {
        Item::Approval(approval @ Approval { id, request, expires, .. }) => {
            let left = Brief(expires.since(Time::now()));
            [
                id.clone(),
                format!("{} asks to {request}", approval.who()),
                format!("errand approve|deny {id}, within {left}"),
            ]
        }
        Item::Blocked(terminal)
            if let Some(task) = terminal.task.as_ref().filter(|task| !task.questions.is_empty()) =>
        {
            let asked: Vec<_> = task.questions.iter().map(ToString::to_string).collect();
            let reply = format!("errand answer {}{}", terminal.id, " TEXT".repeat(asked.len()));
            [terminal.id.to_string(), format!("asks: {}", Inert::line(&asked.join("; "))), reply]
        }
        Item::Blocked(terminal) => {
            let why = terminal.blocked_on.map(|kind| format!(" ({kind})")).unwrap_or_default();
            [terminal.id.to_string(), format!("is blocked{why}"), format!("errand attach {}", terminal.id)]
        }
    }
}

/// For as long as this command runs, tells of each request of these terminals that waits for a person.
pub fn announce_requests(of: Vec<String>, session: &Session, tell: impl Fn(String) + Send + 'static) {
    let Some(mut session) = session.second() else { return };
    thread::spawn(move || {
        // Most commands are over by then, and cost the server no second connection.
        thread::sleep(Duration::from_millis(200));
        let mut known = Vec::new();
        while let Ok(waiting) = session.call(&ListApprovals { all: false, of: of.clone(), known: Some(known.clone()) })
        {
            for approval in waiting.iter().filter(|approval| !known.contains(&approval.id)) {
                let Approval { id, request, expires, .. } = approval;
                let (who, left) = (approval.who(), Brief(expires.since(Time::now())));
                tell(format!(
                    "errand: {who} asks to {request}\nerrand: in another terminal, run `errand approve {id}` or \
                     `errand deny {id}` within {left}"
                ));
            }
            known = waiting.into_iter().map(|approval| approval.id).collect();
        }
    });
}
