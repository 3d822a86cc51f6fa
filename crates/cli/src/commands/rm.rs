use errand_api::{Done, Remove, Result};

use crate::session::Session;

/// Remove ended terminals, with their screens, workspaces and receipts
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
    for id in terminals {
        session.call(&Remove { id, force })?;
    }
    session.show(&Done {}, |_| "")
}
