//! Arguments that several commands share.

use std::io::{self, Read};
use std::path::{self, PathBuf};

use errand_api::{Confinement, Context, Env, Error, Limit, Limits, Result, SharedFolder, Size, Terminal, Tier};

use crate::output;
use crate::session::Session;

/// More than any message or prompt may hold.
const INPUT_BYTES: u64 = 5 << 20;

#[derive(clap::Args)]
pub struct Record {
    /// A name to use in place of its id
    #[arg(long)]
    pub name: Option<String>,
    /// A label to find it by
    #[arg(long, value_name = "KEY[=VALUE]", value_parser = label)]
    pub label: Vec<(String, String)>,
    /// Keep its record after it ends, until `errand rm`
    #[arg(long)]
    pub keep: bool,
}

#[derive(clap::Args)]
pub struct Place {
    /// The folder to start in [default: the current one]
    #[arg(long, value_name = "DIR")]
    pub cwd: Option<PathBuf>,
    /// Set a variable, or pass on your own
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
}

impl Place {
    pub fn env(&self, session: &Session) -> Result<Env> {
        let pair =
            |text: &String| match (text.split_once('='), session.env.get(text)) {
                (Some((name, value)), _) => Ok((name.into(), value.into())),
                (None, Some(value)) => Ok((text.clone(), value.clone())),
                (None, None) => Err(Error::invalid(format!("--env {text}: it is not set here"))
                    .hint(format!("write --env {text}=VALUE"))),
            };
        self.env.iter().map(pair).collect()
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Sandbox")]
pub struct Sandbox {
    /// strict, read-only, workspace or none [default: workspace for a task, otherwise none]
    #[arg(long, value_name = "TIER")]
    sandbox: Option<Tier>,
    /// Allow a host, a *.wildcard, or a preset such as npm, crates, pypi or registries
    #[arg(long, value_name = "HOST[:PORT]", value_delimiter = ',')]
    allow: Vec<String>,
    /// Allow no host, whatever the settings say; a task still reaches its model
    #[arg(long, conflicts_with = "allow")]
    offline: bool,
    /// Put a refused host or a wider request in your inbox, and wait for the answer
    #[arg(long)]
    ask: bool,
    /// Add a folder, read-only unless it ends in :rw
    #[arg(long, value_name = "PATH[:rw]")]
    mount: Vec<String>,
    /// Open a port of the sandbox on this machine's loopback
    #[arg(long, value_name = "PORT")]
    publish: Vec<u16>,
    /// Opt in to github, git:HOST, env:NAME, file:PATH or one from the settings; `none` leaves out the usual ones
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    credential: Vec<String>,
    /// Limit memory, processes, file_size, scratch or output, as in memory=4G
    #[arg(long, value_name = "NAME=AMOUNT")]
    limit: Vec<String>,
    /// End it after this long, such as 90 or 10m [default for a task's turn: 2h]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<String>,
}

impl Sandbox {
    pub fn confinement(self) -> Result<Confinement> {
        let mut limits = Limits::default();
        for text in &self.limit {
            let (name, amount) = text.split_once('=').unwrap_or((text, ""));
            let limit = name.replace('-', "_").parse().map_err(|cause| Error::invalid(format!("--limit: {cause}")))?;
            limits.set(limit, amount)?;
        }
        self.timeout.map(|text| limits.set(Limit::Time, &text)).transpose()?;
        let mount = |text: &String| {
            let path = path::absolute(text.strip_suffix(":rw").or(text.strip_suffix(":ro")).unwrap_or(text));
            Ok(SharedFolder { path: path.context("cannot find the folder to mount")?, writable: text.ends_with(":rw") })
        };
        let Self { sandbox: tier, allow, offline, ask, publish, credential: credentials, .. } = self;
        let mounts = self.mount.iter().map(mount).collect::<Result<_>>()?;
        Ok(Confinement { tier, allow, offline, ask, mounts, publish, credentials, limits, approved: false })
    }
}

pub fn label(text: &str) -> Result<(String, String)> {
    let (key, value) = text.split_once('=').unwrap_or((text, ""));
    Ok((key.into(), value.into()))
}

pub fn size(text: &str) -> Result<Size> {
    let size =
        text.split_once('x').and_then(|(cols, rows)| Some(Size { cols: cols.parse().ok()?, rows: rows.parse().ok()? }));
    size.ok_or_else(|| Error::invalid("write columns and rows, as in 120x40"))
}

/// An argument, or for `-` standard input, less what an editor adds to a file: a BOM, CRs and the last line feed.
pub fn text(argument: String) -> Result<String> {
    if argument != "-" {
        return Ok(argument);
    }
    let mut bytes = Vec::new();
    if io::stdin().take(INPUT_BYTES).read_to_end(&mut bytes).context("cannot read standard input")? as u64
        == INPUT_BYTES
    {
        return Err(Error::limit("standard input holds over 4 MiB").hint("put the text in a file, and name that"));
    }
    let text = String::from_utf8(bytes).context("standard input is not UTF-8")?.replace("\r\n", "\n");
    Ok(text.trim_prefix('\u{feff}').trim_suffix('\n').into())
}

/// Tells what the caller should know as soon as a program has started.
pub fn announce(terminal: &Terminal) {
    if terminal.task.as_ref().is_some_and(|task| task.phase == errand_api::Phase::Queued) {
        output::note(format!("{} is queued, until a working task ends or `tasks.parallel` is raised", terminal.id));
    }
    for notice in terminal.task.iter().flat_map(|task| &task.notices) {
        output::note(format!("note: {notice}"));
    }
    for published in terminal.confined.iter().flat_map(|confined| &confined.published) {
        output::note(format!("port {} of {} is open at http://{}", published.port, terminal.id, published.address));
    }
}
