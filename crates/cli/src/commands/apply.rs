use errand_api::{Applied, Apply, Inert, Result};

use crate::session::Session;
use crate::{output, receipt};

/// Merge a task's changes into your working tree, all or nothing
///
/// Your own changes since the task started are kept. Nothing is staged or committed. Inside a sandbox, the
/// changes go to that sandbox's own tree.
#[derive(clap::Args)]
pub struct Args {
    /// The task's id or name
    task: String,
    /// Make a branch of the changes, and leave the working tree alone
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
}

pub fn run(Args { task, branch }: Args, session: &mut Session) -> Result<u8> {
    let applied = session.call(&Apply { id: task, branch, env: session.env.clone() })?;
    session.show(&applied, |Applied { id, files, refs }| match (&files[..], &refs[..]) {
        ([], []) => format!("{id} has nothing new to apply"),
        (_, []) => format!("applied {id} to {}\n{}", output::count(files.len(), "file"), receipt::diffstat(files)),
        _ => refs.iter().map(|made| format!("made {} at {:.12}\n", Inert::line(&made.name), made.commit)).collect(),
    })
}
