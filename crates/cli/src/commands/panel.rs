use std::cell::Cell;

use errand_api::{Error, Result};
use errand_panel::{LINK_LIFE, Options};
use serde_json::json;

use crate::output;
use crate::session::Session;

/// Open the web panel: tasks, terminals, diffs and approvals in a browser
///
/// It serves on loopback until you press Ctrl+C, and prints a link that works once. Enter prints another.
#[derive(clap::Args)]
pub struct Args {
    /// Only print the link
    #[arg(long)]
    no_open: bool,
    /// Listen on this port, and not on any free one
    #[arg(long)]
    port: Option<u16>,
    /// The editor that opens a task's files, such as 'code -n'
    #[arg(long, value_name = "CMD")]
    editor: Option<String>,
}

pub fn run(Args { no_open, port, editor }: Args, session: &mut Session) -> Result<u8> {
    let inside = || Error::denied("the panel is for the owner's own server").hint("run it without ERRAND_SOCKET");
    let mut second = session.second().ok_or_else(inside)?;
    session.connect()?;
    let options = Options {
        port: port.unwrap_or(0),
        editor,
        browse: !no_open,
        home: session.home.clone(),
        origin: session.origin(None)?,
        connect: Box::new(move || second.connect()),
    };
    let has_explained = Cell::new(session.json);
    let tell = |link: &str| {
        session.show(&json!({ "url": link }), |_| link)?;
        if !has_explained.replace(true) {
            let minutes = LINK_LIFE.as_secs() / 60;
            output::note(format!("The link works once, within {minutes} minutes. Enter prints another. Ctrl+C stops."));
        }
        Ok(())
    };
    errand_panel::serve(options, tell, |error| output::note(format!("errand: {error}; open the link yourself")))
        .map(|()| 0)
}
