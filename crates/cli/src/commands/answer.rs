use errand_api::{Answer, Result};

use crate::flags;
use crate::session::Session;

/// Answer the question that a task's agent has asked; its turn then goes on
///
/// `errand inbox` shows the question. Any other dialog is answered with `errand attach`.
#[derive(clap::Args)]
pub struct Args {
    /// The task's id or name
    task: String,
    /// A choice, its number, or any other text; one for each question; `-` reads standard input
    #[arg(required = true, value_name = "TEXT", allow_negative_numbers = true)]
    answers: Vec<String>,
}

pub fn run(args: Args, session: &mut Session) -> Result<u8> {
    let answers = args.answers.into_iter().map(flags::text).collect::<Result<_>>()?;
    let terminal = session.call(&Answer { id: args.task, answers, env: session.env.clone() })?;
    session.show(&terminal, |_| "")
}
