//! Using and renewing the owner's own login (B8).
//!
//! The agent's file is the only copy, and is read for each request: the agent itself may have renewed it meanwhile.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::{Seek, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};
use std::{fs, io};

use errand_agents::{Agent, Login, Tokens};
use errand_api::{Context, Env, Error, Result, Secret};
use errand_sandbox::{Access, Credential, Egress, Route};
use serde_json::Value;

use super::{lock, redaction};
use crate::entry::Entry;

/// A token is renewed this long before it ends.
const EARLY: Duration = Duration::from_mins(5);
/// Longer than it takes for a dead program's lock to go stale.
const PATIENCE: Duration = Duration::from_secs(90);
/// How long the outcome of a renewal stands, so that no agent's retries can flood the login server.
const RENEWED: Duration = Duration::from_secs(60);
const FAILED: Duration = Duration::from_secs(5);
/// What new tokens may add to the file.
const ROOM: usize = 32 << 10;

/// When a file was renewed, the access token that it had after that, and how it went.
type Renewal = (Instant, Secret, Result<()>);

thread_local! {
    static LAST: RefCell<BTreeMap<PathBuf, Renewal>> = RefCell::default();
}

fn read(file: &Path) -> Result<Value> {
    let text = match fs::read_to_string(file) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(Value::Null),
        text => text.with_context(|| format!("cannot read {}", file.display()))?,
    };
    serde_json::from_str(text.trim_prefix('\u{feff}')).with_context(|| format!("cannot read {}", file.display()))
}

/// `keyless` is the error of an agent that found no key.
pub(super) fn route(agent: &dyn Agent, owner: &Env, keyless: Error) -> Result<Route> {
    let Ok(Account { login, file, .. }) = Account::of(agent.name(), owner.clone()) else { return Err(keyless) };
    let saved = read(&file);
    login.route(owner, saved.as_ref().unwrap_or(&Value::Null), Credential::Login).ok_or_else(|| {
        let error = saved.err().map_or(keyless.clone(), |error| Error::denied(error.message));
        let otherwise = keyless.hint.map(|hint| format!(", or {hint}")).unwrap_or_default();
        error.hint(format!("sign in with `{}`{otherwise}", login.sign_in()))
    })
}

/// The file of an agent's login, unless that has ended and cannot be renewed.
pub(super) fn usable_file(agent: &str, owner: &Env) -> Result<PathBuf> {
    let account = Account::of(agent, owner.clone())?;
    match account.login.tokens(&read(&account.file)?) {
        Some(tokens) if tokens.refresh.is_none() && is_due(&tokens, None, Duration::ZERO) => {
            Err(account.signed_out("has expired"))
        }
        _ => Ok(account.file),
    }
}

/// All in a login's file that must not leave the host.
pub(super) fn secrets(login: &dyn Login, owner: &Env) -> Vec<Secret> {
    let saved = login.file(owner).and_then(|file| read(&file).ok()).unwrap_or_default();
    let key = login.route(owner, &saved, Credential::Login).map(|route| Secret::new(route.credential.key()));
    let tokens = login.tokens(&saved).into_iter().flat_map(|tokens| [Some(tokens.access.token), tokens.refresh]);
    tokens.chain([key]).flatten().collect()
}

struct Account {
    login: &'static dyn Login,
    file: PathBuf,
    owner: Env,
}

impl Entry {
    /// An access token for the task's model, other than the one that was `refused`. An error of the kind `Denied`
    /// means that a person must sign in.
    pub async fn access(&self, agent: &str, refused: Option<Secret>) -> Result<Access> {
        let egress = self.egress.borrow().clone().ok_or_else(|| Error::failed("the task has ended"))?;
        let account = Account::of(agent, self.owner().env)?;
        let (_, tokens) = account.load()?;
        if !is_due(&tokens, refused.as_ref(), EARLY) {
            return Ok(tokens.access);
        }
        let _busy = crate::rpc::Busy::new(self.server);
        match account.renew(&egress, refused.as_ref()).await {
            Err(error) if !is_due(&tokens, refused.as_ref(), Duration::ZERO) => {
                tracing::warn!("{error}");
                Ok(tokens.access)
            }
            renewed => renewed,
        }
    }
}

fn is_due(tokens: &Tokens, refused: Option<&Secret>, early: Duration) -> bool {
    refused == Some(&tokens.access.token) || tokens.expires.is_some_and(|time| time <= SystemTime::now() + early)
}

impl Account {
    fn of(agent: &str, owner: Env) -> Result<Self> {
        let found = errand_agents::login(agent).and_then(|login| Some((login, login.file(&owner)?)));
        let (login, file) = found.ok_or_else(|| Error::failed(format!("{agent} has no login")))?;
        Ok(Self { login, file, owner })
    }

    fn signed_out(&self, why: &str) -> Error {
        Error::denied(format!("{}'s login {why}", self.login.agent()))
            .hint(format!("sign in again with `{}`", self.login.sign_in()))
    }

    fn load(&self) -> Result<(Value, Tokens)> {
        let saved = read(&self.file)?;
        let tokens = self.login.tokens(&saved).ok_or_else(|| self.signed_out("is gone"))?;
        redaction::remember(tokens.refresh.iter().chain([&tokens.access.token]));
        Ok((saved, tokens))
    }

    async fn renew(&self, egress: &Egress, refused: Option<&Secret>) -> Result<Access> {
        let mut held = Vec::new();
        for lock in self.login.locks(&self.file).0 {
            held.push(lock::take(&lock, PATIENCE).await?);
        }
        // Whoever had the lock has most likely done the work.
        let (saved, tokens) = self.load()?;
        if !is_due(&tokens, refused, EARLY) {
            return Ok(tokens.access);
        }
        let last = LAST.with_borrow(|last| last.get(&self.file).cloned());
        match last.filter(|(_, token, _)| *token == tokens.access.token) {
            Some((when, _, Err(error))) if when.elapsed() < FAILED => return Err(error),
            Some((when, token, Ok(()))) if when.elapsed() < RENEWED => {
                let is_refused = refused == Some(&token);
                return if is_refused {
                    Err(self.signed_out("is refused, although it is new"))
                } else {
                    Ok(tokens.access)
                };
            }
            _ => {}
        }
        let outcome = self.exchange(egress, saved, tokens.refresh).await;
        let access = self.load()?.1.access;
        LAST.with_borrow_mut(|last| {
            last.insert(self.file.clone(), (Instant::now(), access.token.clone(), outcome.clone()))
        });
        // An agent that takes no lock may have been first.
        if access.token == tokens.access.token { outcome.map(|()| access) } else { Ok(access) }
    }

    async fn exchange(&self, egress: &Egress, saved: Value, refresh: Option<Secret>) -> Result<()> {
        let refresh = refresh.ok_or_else(|| self.signed_out("has expired"))?;
        let doing = format!("cannot renew {}'s login", self.login.agent());
        // The old token is spent by asking, so first make sure that the new one can be saved.
        let saving = format!("{doing}: cannot write {}", self.file.display());
        let draft = Draft::reserve(&self.file, format!("{saved:#}").len() + ROOM).context(&saving)?;
        let (url, mut request) = self.login.renewal(&self.owner, &saved);
        (request["grant_type"], request["refresh_token"]) = ("refresh_token".into(), refresh.expose().into());
        let reply = match egress.post(&url, &request).await.context(&doing)? {
            (200, reply) if reply["access_token"].as_str().is_some_and(|token| !token.is_empty()) => reply,
            (400 | 401, _) => return Err(self.signed_out("has expired or was revoked")),
            (status, _) => {
                return Err(Error::failed(format!("{doing}: its server answered with status {status} and no token")));
            }
        };
        // To lose the new tokens would be worse than to write without the lock.
        let _writing = lock::take(&self.login.locks(&self.file).1, Duration::from_secs(10)).await;
        let mut saved = read(&self.file).unwrap_or(saved);
        // The owner has signed out meanwhile, or in as someone else.
        if self.login.tokens(&saved).and_then(|tokens| tokens.refresh) != Some(refresh) {
            return Ok(());
        }
        self.login.renew(&mut saved, &reply);
        draft.commit(format!("{saved:#}\n").as_bytes()).context(saving)
    }
}

/// Space on the disk for a file's next content.
struct Draft {
    file: fs::File,
    path: PathBuf,
    target: PathBuf,
}

impl Draft {
    fn reserve(target: &Path, bytes: usize) -> io::Result<Self> {
        // A link to the file stays a link.
        let target = target.canonicalize()?;
        let path = target.with_added_extension("errand");
        let _ = fs::remove_file(&path);
        let file = fs::File::options().write(true).create_new(true).mode(0o600).open(&path)?;
        let mut draft = Self { file, path, target };
        draft.file.write_all(&vec![b' '; bytes])?;
        Ok(draft)
    }

    fn commit(mut self, content: &[u8]) -> io::Result<()> {
        self.file.rewind()?;
        self.file.write_all(content)?;
        self.file.set_len(content.len() as u64)?;
        self.file.sync_all()?;
        // A file that is mounted by itself, as in a container, cannot be replaced.
        fs::rename(&self.path, &self.target).or_else(|_| fs::write(&self.target, content))?;
        fs::File::open(self.target.with_file_name("")).and_then(|folder| folder.sync_all())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
