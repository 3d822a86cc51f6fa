//! The server's own life.

use std::path::PathBuf;

use crate::{Env, wire};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

wire! { params:
    /// Says which processes serve this session.
    pub struct ServerStatus {}

    /// Replaces the server. Every program goes on. The reply describes the server that is leaving.
    pub struct Restart {
        /// The `errand` program to use from now on.
        pub binary: Option<PathBuf>,
    }

    /// Checks what errand needs of this machine, as `errand doctor` does.
    pub struct Examine {
        /// The caller's environment, which locates their programs and logins.
        pub env: Env,
    }

    /// Stops the server and the keeper. It is refused while programs run, unless `kill` is set.
    pub struct Stop {
        #[serde(default)]
        pub kill: bool,
    }
}

wire! {
    pub struct ServerInfo {
        pub version: String,
        pub server_pid: i32,
        pub keeper_pid: i32,
        /// All of errand's own processes.
        pub pids: Vec<i32>,
        pub socket: PathBuf,
        /// How many programs are running.
        pub running: usize,
    }
}
