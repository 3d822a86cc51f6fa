//! Errand as a Model Context Protocol server: tools over standard input and output, or over Streamable HTTP.
//!
//! It is a client of the API, and decides nothing about authority. Each request gets its own connection, which takes
//! on the client's grant before anything else.

mod call;
mod handler;
mod http;
mod install;
mod link;
mod message;
mod reply;
mod stdio;
mod tools;

use std::os::unix::net::UnixStream;
use std::time::Duration;

use errand_api::{Context, Env, Result};
pub use http::{Listener, Site};
pub use install::{CLIENTS, Installed, install};
pub use stdio::{Folder, serve_stdio};

/// What both transports need.
pub struct Bridge {
    /// Opens a connection to the server. Its argument says whether it may start one.
    pub connect: Box<dyn Fn(bool) -> Result<UnixStream> + Send + Sync>,
    /// The owner's, from which the server takes routes and keys.
    pub env: Env,
    /// How long a call waits, unless it says.
    pub patience: Duration,
}

fn runtime() -> Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build().context("cannot start the MCP server")
}
