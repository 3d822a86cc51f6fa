//! One file for each command: an argument struct whose comment is its help, and `run`, which gives the exit code.

mod agents;
mod answer;
mod apply;
mod approve;
pub mod attach;
mod audit;
mod connect;
mod deny;
mod diff;
mod do_task;
mod doctor;
mod events;
mod exec;
mod file;
mod get;
mod inbox;
mod interrupt;
mod keys;
mod kill;
mod label;
mod log;
pub mod ls;
mod mcp;
mod mobile;
mod panel;
mod put;
mod read;
mod rename;
mod report;
mod resize;
mod result;
mod rm;
mod run;
mod schema;
mod search;
mod send;
mod server;
mod skill;
mod stats;
mod token;
mod wait;

use errand_api::Result;

use crate::session::Session;

macro_rules! commands {
    ($($variant:ident $module:ident,)+) => {
        #[derive(clap::Subcommand)]
        #[command(defer = true)]
        #[allow(clippy::large_enum_variant, reason = "a process has only one")]
        pub enum Command {
            $($variant($module::Args),)+
        }

        impl Command {
            pub fn run(self, session: &mut Session) -> Result<u8> {
                match self {
                    $(Self::$variant(args) => $module::run(args, session),)+
                }
            }
        }
    };
}

commands! {
    Do do_task,
    Result result,
    Diff diff,
    Apply apply,
    Agents agents,
    Log log,
    Search search,
    Stats stats,
    Run run,
    Exec exec,
    Ls ls,
    Get get,
    Read read,
    Attach attach,
    Send send,
    Keys keys,
    Interrupt interrupt,
    Resize resize,
    Wait wait,
    Kill kill,
    Rm rm,
    Label label,
    Rename rename,
    Report report,
    Events events,
    Put put,
    File file,
    Inbox inbox,
    Answer answer,
    Approve approve,
    Deny deny,
    Audit audit,
    Doctor doctor,
    Token token,
    Panel panel,
    Mobile mobile,
    Mcp mcp,
    Connect connect,
    Schema schema,
    Skill skill,
    Server server,
}
