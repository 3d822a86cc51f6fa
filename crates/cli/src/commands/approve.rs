use errand_api::{Decide, Result};

use super::audit;
use crate::session::Session;

/// Approve one request from the inbox
#[derive(clap::Args)]
pub struct Args {
    /// Its id, such as a3
    approval: String,
}

pub fn run(Args { approval }: Args, session: &mut Session) -> Result<u8> {
    let approval = session.call(&Decide { approval, approve: true })?;
    session.show(&approval, |approval| audit::render([approval]))
}
