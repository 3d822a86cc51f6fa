use errand_api::{Context, Error, Restart, Result, ServerInfo, ServerStatus, Stop};
use errand_keeper::Process;

use crate::output::{self, FAILURE};
use crate::session::Session;

/// Longer than the server waits for calls and model requests that are under way.
const PATIENCE: i64 = 60;

/// Start, inspect, restart or stop the server
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Start it now; otherwise the first command that needs it does
    Start,
    /// Print its processes; exits 1 if it is not running
    Status,
    /// Replace it with this program; every terminal goes on
    Restart,
    /// Stop it; refused while programs run
    Stop {
        /// End every program first
        #[arg(long)]
        kill: bool,
    },
}

pub fn run(args: Args, session: &mut Session) -> Result<u8> {
    match (args.action, session.is_served()) {
        (Action::Status, false) => return show_stopped(session, "is not running").map(|_| FAILURE),
        (Action::Stop { .. }, false) => return show_stopped(session, "is not running"),
        (Action::Stop { kill }, true) => {
            wait_for(&session.call(&Stop { kill })?.pids)?;
            return show_stopped(session, "has stopped");
        }
        (Action::Restart, true) => {
            let binary = std::env::current_exe().context("cannot find this program")?;
            wait_for(&[session.call(&Restart { binary: Some(binary) })?.server_pid])?;
        }
        (Action::Start | Action::Restart | Action::Status, _) => {}
    }
    let server = session.call(&ServerStatus {})?;
    session.show(&server, |ServerInfo { version, server_pid, keeper_pid, socket, running, .. }| {
        let (running, socket) = (output::count(*running, "program"), socket.display());
        format!(
            "errand {version} is running {running}\nserver pid {server_pid}, keeper pid {keeper_pid}\nsocket {socket}"
        )
    })
}

fn show_stopped(session: &Session, state: &str) -> Result<u8> {
    session.show(&serde_json::json!({ "server_pid": null, "pids": [] }), |_| format!("the server {state}"))
}

fn wait_for(pids: &[i32]) -> Result<()> {
    match pids.iter().find(|pid| Process::open(**pid).is_ok_and(|process| !process.wait(PATIENCE))) {
        Some(pid) => Err(Error::failed(format!("errand's process {pid} has not ended"))),
        None => Ok(()),
    }
}
