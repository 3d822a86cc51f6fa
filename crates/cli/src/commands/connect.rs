use std::io::{self, Read};
use std::net::Shutdown;

use errand_api::{Context, Error, Result};

use crate::output;
use crate::session::Session;

/// Carry the API over standard input and output: JSON-RPC 2.0, one message to a line
#[derive(clap::Args)]
pub struct Args {}

pub fn run(Args {}: Args, session: &mut Session) -> Result<u8> {
    let mut socket = session.connect()?;
    let mut sending = socket.try_clone().context("cannot share the connection")?;
    let (sent, all_sent) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        // A plain copy: `io::copy` would splice, and hold the socket's lock while it waits for input.
        let _ = io::copy(&mut (&mut io::stdin() as &mut dyn Read), &mut sending).map(|_| sent.send(()));
        sending.shutdown(Shutdown::Write)
    });
    let mut buffer = vec![0; 64 << 10];
    while let count @ 1.. = socket.read(&mut buffer).context("the server went away")? {
        output::write(&buffer[..count])?;
    }
    all_sent.try_recv().map(|()| 0).map_err(|_| Error::failed("the server went away").hint("connect again"))
}
