use errand_api::{Rename, Result};

use crate::session::Session;

/// Give a terminal a new name
#[derive(clap::Args)]
pub struct Args {
    /// Its id or name
    terminal: String,
    /// Letters, digits, `-`, `_` and `.`
    name: String,
}

pub fn run(Args { terminal, name }: Args, session: &mut Session) -> Result<u8> {
    let terminal = session.call(&Rename { id: terminal, name })?;
    session.show(&terminal, |_| "")
}
