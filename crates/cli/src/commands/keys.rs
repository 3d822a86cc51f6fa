use errand_api::{Keys, Result};

use crate::session::Session;

/// Press keys, in the program's own keyboard mode
#[derive(clap::Args)]
pub struct Args {
    /// The terminal's id or name
    terminal: String,
    /// Such as x, Enter, Esc, Up, F5, ctrl+c or shift+Tab
    #[arg(required = true, value_name = "KEY")]
    keys: Vec<String>,
}

pub fn run(Args { terminal, keys }: Args, session: &mut Session) -> Result<u8> {
    let done = session.call(&Keys { id: terminal, keys })?;
    session.show(&done, |_| "")
}
