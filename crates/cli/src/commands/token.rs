use std::path::{self, PathBuf};
use std::time::Duration;

use errand_api::{AddToken, Brief, Context, Granted, ListTokens, RemoveToken, Result, Terms, Tier, Time};

use crate::output;
use crate::session::Session;

/// Give MCP clients over HTTP their own grants
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make a token and print it; only its hash is stored
    Add(Add),
    /// List the tokens
    Ls,
    /// Revoke a token at once; its tasks go on
    Rm { name: String },
}

#[derive(clap::Args)]
struct Add {
    name: String,
    /// A folder that it may work in [default: the current one; for an approver, none]
    #[arg(long, value_name = "DIR")]
    folder: Vec<PathBuf>,
    /// Its highest tier: strict, read-only or workspace
    #[arg(long, visible_alias = "tier", value_name = "TIER", default_value = "workspace")]
    sandbox: Tier,
    /// A host, *.wildcard or preset that its sandboxes may reach
    #[arg(long, value_name = "HOST[:PORT]", value_delimiter = ',')]
    allow: Vec<String>,
    /// Let it write files in its folders
    #[arg(long)]
    write: bool,
    /// Let it apply its tasks' changes to your working tree
    #[arg(long)]
    apply: bool,
    /// Let it answer the requests of others; only for a client in which you confirm each call
    #[arg(long)]
    approver: bool,
    /// Requests in a minute
    #[arg(long, value_name = "N", default_value = "600")]
    rate: u32,
    /// Its lifetime, such as 12h or 30d
    #[arg(long, value_name = "TIME", default_value = "90d", value_parser = errand_api::parse_duration)]
    expires: Duration,
}

pub fn run(args: Args, session: &mut Session) -> Result<u8> {
    match args.action {
        Action::Add(Add { name, mut folder, sandbox: tier, allow: hosts, write, apply, approver, rate, expires }) => {
            folder.extend((folder.is_empty() && !approver).then(|| ".".into()));
            let folders =
                folder.iter().map(path::absolute).collect::<Result<_, _>>().context("cannot find a folder")?;
            let (rate, expires) = (Some(rate), Some(Time::now().after(expires)));
            let terms = Terms { folders, tier, hosts, write, apply, approver, rate, expires };
            let made = session.call(&AddToken { name, terms, env: session.env.clone() })?;
            if !session.json {
                output::note(format!(
                    "{}This is the only time that it is shown:",
                    render(std::slice::from_ref(&made.grant))
                ));
            }
            session.show(&made, |made| made.token.expose().to_owned())
        }
        Action::Ls => {
            let tokens = session.call(&ListTokens {})?;
            session.show(&tokens, |tokens| if tokens.is_empty() { String::new() } else { render(tokens) })
        }
        Action::Rm { name } => session.call(&RemoveToken { name }).and_then(|done| session.show(&done, |_| "")),
    }
}

fn render(tokens: &[Granted]) -> String {
    let list = |items: Vec<String>| if items.is_empty() { "-".into() } else { items.join(", ") };
    let row = |Granted { name, terms, .. }: &Granted| {
        let powers = [(terms.write, "write"), (terms.apply, "apply"), (terms.approver, "approve")];
        let left = terms.expires.map(|expires| expires.since(Time::now()));
        [
            name.clone(),
            terms.tier.to_string(),
            list(powers.iter().filter(|(has, _)| *has).map(|(_, power)| power.to_string()).collect()),
            terms.rate.map_or("-".into(), |rate| format!("{rate}/min")),
            left.map_or(
                "-".into(),
                |left| if left.is_zero() { "expired".into() } else { format!("in {}", Brief(left)) },
            ),
            list(terms.hosts.clone()),
            list(terms.folders.iter().map(|folder| folder.display().to_string()).collect()),
        ]
    };
    let head = ["NAME", "TIER", "MAY", "RATE", "EXPIRES", "HOSTS", "FOLDERS"].map(String::from);
    output::table([head].into_iter().chain(tokens.iter().map(row)))
}
