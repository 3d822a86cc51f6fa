use errand_api::{Resize, Result, Size};

use crate::flags;
use crate::session::Session;

/// Change a terminal's size
#[derive(clap::Args)]
pub struct Args {
    /// Its id or name
    terminal: String,
    /// Such as 80x24
    #[arg(value_name = "COLSxROWS", value_parser = flags::size)]
    size: Size,
}

pub fn run(Args { terminal, size }: Args, session: &mut Session) -> Result<u8> {
    let terminal = session.call(&Resize { id: terminal, size })?;
    session.show(&terminal, |_| "")
}
