use errand_api::{Result, Submit};

use crate::flags;
use crate::session::Session;

/// Submit a message: the whole text as one submission, or nothing and an error
///
/// To a task, it starts a new turn of the same conversation.
/// A blocked terminal is refused, and its screen shown. So is one in which a person has typed a draft.
#[derive(clap::Args)]
pub struct Args {
    /// The terminal's id or name
    terminal: String,
    /// The message; `-` reads standard input
    #[arg(allow_hyphen_values = true)]
    text: String,
}

pub fn run(args: Args, session: &mut Session) -> Result<u8> {
    let submit = Submit { id: args.terminal, text: flags::text(args.text)?, env: session.env.clone() };
    let terminal = session.call(&submit)?;
    session.show(&terminal, |_| "")
}
