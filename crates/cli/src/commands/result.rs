use errand_api::{GetReceipt, Result};

use crate::receipt;
use crate::session::Session;

/// Print a task's receipt
#[derive(clap::Args)]
pub struct Args {
    /// The task's id or name
    task: String,
    /// An earlier turn's, not the latest
    #[arg(long, value_name = "N")]
    turn: Option<u32>,
}

pub fn run(Args { task, turn }: Args, session: &mut Session) -> Result<u8> {
    let receipt = session.call(&GetReceipt { id: task, turn })?;
    receipt::show(&receipt, session)
}
