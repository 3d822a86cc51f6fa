use std::io::{self, IsTerminal, Read};
use std::net::{IpAddr, SocketAddr};

use errand_api::{Context, Error, Inert, Result};
use qrcode::QrCode;
use qrcode::render::unicode::Dense1x2;
use serde_json::json;

use crate::mobile::door::{self, Request, Status};
use crate::mobile::keys::{self, Key};
use crate::mobile::{Folder, address, sshd};
use crate::output::{self, FAILURE, count};
use crate::session::Session;

const PORT: u16 = 2222;
/// More than any key file holds.
const KEY_BYTES: u64 = 32 << 10;

/// Open the dashboard to your phone, over SSH on a private address
///
/// Add the phone's public key first. It goes on until `errand mobile stop`. A listed key can do all that the dashboard
/// can, and so all that you can.
#[derive(clap::Args)]
pub struct Args {
    /// A private address of this machine [default: its Tailscale address]
    #[arg(long, value_name = "IP")]
    address: Option<IpAddr>,
    /// The port to listen on [default: 2222]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..))]
    port: Option<u16>,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Let a phone's Ed25519 public key in
    Add {
        /// The key itself, or its file; `-` reads standard input
        #[arg(required = true)]
        key: Vec<String>,
        /// What to call it [default: the key's comment]
        #[arg(long)]
        name: Option<String>,
    },
    /// List the keys
    #[command(alias = "list")]
    Ls,
    /// Remove a key, and end its connections
    #[command(alias = "remove")]
    Rm {
        /// Its name or fingerprint
        key: String,
    },
    /// Print the address and the host key's fingerprint; exits 1 if it is not listening
    Status,
    /// Stop listening, and end every connection; the keys stay
    Stop,
}

pub fn run(Args { address, port, action }: Args, session: &mut Session) -> Result<u8> {
    if session.second().is_none() {
        return Err(
            Error::denied("only the owner opens the dashboard to a phone").hint("run this without ERRAND_SOCKET")
        );
    } else if action.is_some() && (address.is_some() || port.is_some()) {
        return Err(Error::invalid("--address and --port go with `errand mobile` alone"));
    }
    // Standard input can take a while, and others would wait for the lock.
    let offered = if let Some(Action::Add { key, .. }) = &action { read_key(&key.join(" "))? } else { String::new() };
    let (folder, _lock) = Folder::lock(&session.home)?;
    let status =
        door::tell(&folder, if matches!(action, Some(Action::Stop)) { &Request::Stop } else { &Request::Status })?;
    match (action, status) {
        (None, status) => show(&folder, &start(&folder, address, port, status, session)?, session),
        (Some(Action::Add { name, .. }), _) => add(&folder, Key::parse(&offered)?, name, session),
        (Some(Action::Ls), status) => list(&folder, status, session),
        (Some(Action::Rm { key }), _) => remove(&folder, &key, session),
        (Some(Action::Status), Some(status)) => show(&folder, &status, session),
        (Some(Action::Status), None) => show_closed("Not listening.", session).map(|_| FAILURE),
        (Some(Action::Stop), None) => show_closed("Not listening.", session),
        (Some(Action::Stop), Some(status)) => {
            // The port is free once it has gone.
            let _ = errand_keeper::Process::open(status.pid).map(|door| door.wait(15));
            show_closed("Stopped listening.", session)
        }
    }
}

fn start(
    folder: &Folder,
    named: Option<IpAddr>,
    port: Option<u16>,
    open: Option<Status>,
    session: &Session,
) -> Result<Status> {
    if let Some(status) = open {
        let Status { address, session: name, .. } = &status;
        let is_same = named.is_none_or(|named| named.to_canonical() == address.ip())
            && port.is_none_or(|port| port == address.port());
        let conflict = Error::conflict(format!("it already listens on {address}, for the session `{name}`"));
        let is_same = is_same && *name == session.home.session;
        return if is_same { Ok(status) } else { Err(conflict.hint("run `errand mobile stop` first")) };
    }
    let address = SocketAddr::new(address::choose(named)?, port.unwrap_or(PORT));
    if keys::load(folder)?.is_empty() {
        return Err(Error::failed("no key is listed, so no phone could connect")
            .hint("make an Ed25519 key in the phone's SSH app, and run `errand mobile add 'ssh-ed25519 AAAA…'`"));
    }
    let binary = std::env::current_exe().context("cannot find this program")?;
    sshd::host_key(folder, &session.home)?;
    door::open(folder, address, &sshd::prepare(folder, &binary, &session.home)?, &binary, session)
}

fn show(folder: &Folder, status: &Status, session: &Session) -> Result<u8> {
    let Status { pid, address, session: name, connections } = status;
    let (user, fingerprint) = (sshd::user(&session.home)?, sshd::host_key(folder, &session.home)?.fingerprint);
    let url = format!("ssh://{user}@{address}");
    let code = QrCode::new(&url).context("cannot make the QR code")?.render::<Dense1x2>().build();
    // A camera wants dark on light, whatever the terminal's theme.
    let (ink, reset) = if io::stdout().is_terminal() { ("\x1b[38;5;16;48;5;231m", "\x1b[0m") } else { ("", "") };
    let code: String = code.lines().map(|row| format!("{ink}{row}{reset}\n")).collect();
    let result = json!({
        "listening": true, "url": url, "address": address.ip(), "port": address.port(), "user": user,
        "fingerprint": fingerprint, "session": name, "connections": connections.len(), "pid": pid,
    });
    session.show(&result, |_| {
        format!(
            "{code}\n{url}\nHost key: {fingerprint}\n\nCheck that the phone shows this host key. {} now. \
             `errand mobile stop` ends it.",
            count(connections.len(), "connection")
        )
    })
}

fn show_closed(text: &str, session: &Session) -> Result<u8> {
    session.show(&json!({ "listening": false }), |_| text)
}

fn read_key(argument: &str) -> Result<String> {
    let source: Box<dyn Read> = match std::fs::File::open(argument) {
        _ if argument == "-" => Box::new(io::stdin()),
        Ok(file) => Box::new(file),
        Err(_) if argument.contains(" AAAA") || argument.contains("KEY") => return Ok(argument.into()),
        Err(cause) => {
            return Err(Error::invalid(format!("cannot read `{:.40}`: {cause}", Inert::line(argument).to_string()))
                .hint("give a file, or the whole key: ssh-ed25519 AAAA…"));
        }
    };
    let mut bytes = Vec::new();
    source.take(KEY_BYTES).read_to_end(&mut bytes).context("cannot read the key")?;
    Ok(String::from_utf8_lossy(&bytes).into())
}

fn add(folder: &Folder, key: Key, name: Option<String>, session: &Session) -> Result<u8> {
    let key = name.into_iter().fold(key, |key, name| key.named(&name));
    let mut keys = keys::load(folder)?;
    keys.retain(|known| known.fingerprint != key.fingerprint);
    if keys.iter().any(|known| known.name == key.name) {
        return Err(Error::conflict(format!("another key is named `{}`", key.name)).hint("choose a name with --name"));
    }
    keys.push(key.clone());
    keys::save(folder, &keys)?;
    session.show(&key, |key| format!("added {} ({})", key.name, key.fingerprint))
}

fn list(folder: &Folder, status: Option<Status>, session: &Session) -> Result<u8> {
    let (keys, connected) = (keys::load(folder)?, status.map(|status| status.connections).unwrap_or_default());
    let uses = |key: &Key| connected.iter().filter(|fingerprint| **fingerprint == key.fingerprint).count();
    let listed =
        keys.iter().map(|key| json!({ "name": key.name, "fingerprint": key.fingerprint, "connections": uses(key) }));
    if keys.is_empty() && !session.json {
        output::note("No key is listed. `errand mobile add` adds one.");
    }
    let row = |key: &Key| [key.name.clone(), key.fingerprint.clone(), count(uses(key), "connection")];
    session.show(&listed.collect::<Vec<_>>(), |_| output::table(keys.iter().map(row)))
}

fn remove(folder: &Folder, target: &str, session: &Session) -> Result<u8> {
    let mut keys = keys::load(folder)?;
    let found =
        keys.iter().position(|key| key.fingerprint == target).or(keys.iter().position(|key| key.name == target));
    let missing =
        || Error::not_found(format!("there is no key `{}`", Inert::line(target))).hint("`errand mobile ls` lists them");
    let key = keys.remove(found.ok_or_else(missing)?);
    keys::save(folder, &keys)?;
    door::tell(folder, &Request::Sweep)?;
    session.show(&key, |key| format!("removed {} ({})", key.name, key.fingerprint))
}
