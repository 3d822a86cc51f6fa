use std::io::{self, IsTerminal};
use std::path::{self, PathBuf};
use std::time::Duration;

use clap::builder::PossibleValuesParser;
use errand_api::{Assume, Claim, Context, Result};
use errand_mcp::{Bridge, CLIENTS, Folder, Listener, Site};

use crate::output;
use crate::session::Session;

/// Most clients give up on a call after 60 seconds.
const PATIENCE: u64 = 45;

/// Serve errand's tools to an MCP client
///
/// On standard input and output, the client gets this folder, at most the workspace tier, and only its own tasks.
/// Over HTTP, each request needs a token from `errand token add`, and gets that token's grant.
#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    client: Client,
    /// Serve Streamable HTTP at HOST:PORT, or at a port on loopback
    #[arg(long, value_name = "ADDR", conflicts_with_all = ["folder", "write", "apply"], help_heading = "HTTP")]
    http: Option<String>,
    /// Serve TLS with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires_all = ["http", "tls_key"], help_heading = "HTTP")]
    tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, value_name = "FILE", requires = "tls_cert", help_heading = "HTTP")]
    tls_key: Option<PathBuf>,
    /// Declare that a reverse proxy at this https address adds TLS
    #[arg(long, value_name = "URL", requires = "http", help_heading = "HTTP")]
    proxy: Option<String>,
    /// Another name that clients call this machine by
    #[arg(long, value_name = "NAME", requires = "http", help_heading = "HTTP")]
    host: Vec<String>,
}

#[derive(clap::Args)]
struct Client {
    /// The folder to grant [default: the one that the client starts errand in]
    #[arg(long, value_name = "DIR")]
    folder: Option<PathBuf>,
    /// Let the client write files in that folder
    #[arg(long)]
    write: bool,
    /// Let the client apply its tasks' changes to your working tree
    #[arg(long)]
    apply: bool,
    /// How long a call waits for a task, unless it says [default: 45]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(..=3600))]
    wait: Option<u64>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add errand to a client's settings, and keep the rest of that file
    Install {
        #[arg(value_name = "CLIENT", value_parser = PossibleValuesParser::new(CLIENTS))]
        name: String,
        #[command(flatten)]
        client: Client,
    },
}

pub fn run(args: Args, session: &mut Session) -> Result<u8> {
    if let Some(Action::Install { name, client }) = args.action {
        return install(&name, client, session);
    }
    let Client { folder, write, apply, wait } = args.client;
    let patience = Duration::from_secs(wait.unwrap_or(PATIENCE));
    let bridge = Bridge { connect: Box::new(session.connector()), env: session.env.clone(), patience };
    let Some(address) = args.http else {
        if io::stdin().is_terminal() {
            output::note("errand: serving MCP on standard input; `errand mcp install CLIENT` has a client start it");
        }
        let path = session.origin(folder)?.cwd;
        return errand_mcp::serve_stdio(bridge, Folder { path, write, apply }).map(|()| 0);
    };
    let site = Site { address, tls: args.tls_cert.zip(args.tls_key), proxy: args.proxy, names: args.host };
    let listener = Listener::open(bridge, &site)?;
    session.show(&serde_json::json!({ "url": listener.url }), |_| &listener.url)?;
    match listener.serve()? {}
}

fn install(name: &str, Client { folder, write, apply, wait }: Client, session: &mut Session) -> Result<u8> {
    let mut flags = Vec::new();
    if let Some(folder) = folder {
        let found = folder.canonicalize().with_context(|| format!("cannot find {}", folder.display()))?;
        // A folder that cannot be granted would otherwise fail only later, inside the client.
        let claim = Claim::Folder { path: found.clone(), write, apply };
        session.call(&Assume { claim, env: session.env.clone() })?;
        flags.extend(["--folder".into(), found.display().to_string()]);
    }
    flags.extend([write.then(|| "--write".into()), apply.then(|| "--apply".into())].into_iter().flatten());
    flags.extend(wait.map(|seconds| format!("--wait={seconds}")));

    let mut env = session.env.clone();
    if let Some(home) = env.get_mut("ERRAND_HOME").filter(|home| !home.is_empty()) {
        *home = path::absolute(&home).context("cannot find ERRAND_HOME")?.display().to_string();
    }
    if session.home.session != errand_api::DEFAULT_SESSION {
        env.insert("ERRAND_SESSION".into(), session.home.session.clone());
    }
    let program = std::env::current_exe().context("cannot find this program")?;
    session.show(&errand_mcp::install(name, &program, flags, &env)?, |installed| match installed.changed {
        true => format!("added errand to {}; restart {name} to use it", installed.file.display()),
        false => format!("{} already has errand", installed.file.display()),
    })
}
