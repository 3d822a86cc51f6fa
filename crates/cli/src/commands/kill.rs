use errand_api::{Kill, Result};

use crate::session::Session;

/// End all that a program started, politely and then by force
///
/// It returns when they are gone. A task's work so far is kept, and gets a receipt.
#[derive(clap::Args)]
pub struct Args {
    /// The terminal's id or name
    terminal: String,
    /// End the terminals that it started too
    #[arg(long)]
    children: bool,
}

pub fn run(Args { terminal, children }: Args, session: &mut Session) -> Result<u8> {
    let terminal = session.call(&Kill { id: terminal, children })?;
    session.show(&terminal, |_| "")
}
