use errand_api::{Done, Remove, Result};

use crate::output;
use crate::session::Session;

/// Remove ended terminals, with their screens, workspaces, receipts and conversations
#[derive(clap::Args)]
pub struct Args {
    /// Ids or names
    #[arg(required = true, value_name = "TERMINAL")]
    terminals: Vec<String>,
    /// Remove one even if it runs, or holds work that was not applied
    #[arg(short, long)]
    force: bool,
}

pub fn run(Args { terminals, force }: Args, session: &mut Session) -> Result<u8> {
    let mut failed = None;
    for id in terminals {
        // One that cannot be removed does not keep the others.
        if let Some(earlier) = session.call(&Remove { id, force }).err().and_then(|error| failed.replace(error)) {
            let _ = output::conclude(Err(earlier), session.json);
        }
    }
    failed.map_or_else(|| session.show(&Done {}, |_| ""), Err)
}
