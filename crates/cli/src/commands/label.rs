use errand_api::{Label, Result};

use crate::session::Session;
use crate::{flags, output};

/// Set and remove a terminal's labels, and print them
#[derive(clap::Args)]
pub struct Args {
    /// Its id or name
    terminal: String,
    /// Labels to set
    #[arg(value_name = "KEY[=VALUE]", value_parser = flags::label)]
    labels: Vec<(String, String)>,
    /// A label to remove
    #[arg(long, value_name = "KEY")]
    remove: Vec<String>,
}

pub fn run(Args { terminal, labels, remove }: Args, session: &mut Session) -> Result<u8> {
    let terminal = session.call(&Label { id: terminal, set: labels.into_iter().collect(), remove })?;
    session.show(&terminal, |terminal| {
        output::table(terminal.labels.iter().map(|(key, value)| [format!("{key}={value}")]))
    })
}
