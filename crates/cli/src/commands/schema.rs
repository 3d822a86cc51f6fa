use errand_api::Result;

use crate::session::Session;

/// Print the API as an OpenRPC document
#[derive(clap::Args)]
pub struct Args {}

pub fn run(Args {}: Args, session: &mut Session) -> Result<u8> {
    session.show(&errand_api::open_rpc(), |schema| format!("{schema:#}"))
}
