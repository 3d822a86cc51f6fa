//! `config.toml`. It is read again when it changes, so an edit needs no restart.

mod mask;

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, SystemTime};
use std::{fs, io};

use errand_api::{Context, Error, Inert, Limit, Limits, Result, parse_duration};
use serde::{Deserialize, Deserializer, de};

const LONGEST_FILE: u64 = 1 << 20;
const MOST_HISTORY: usize = 1_000_000;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub terminals: Terminals,
    pub tasks: Tasks,
    pub sandbox: Sandbox,
    pub approvals: Approvals,
    pub delegation: Delegation,
    pub agents: BTreeMap<String, errand_agents::Settings>,
    pub notify: crate::task::Notify,
    pub projects: BTreeMap<PathBuf, crate::setup::ProjectSettings>,
    pub webhooks: Vec<crate::webhooks::Webhook>,
    pub routes: crate::credentials::Routes,
    pub credentials: crate::credentials::Definitions,
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Terminals {
    /// Lines of history.
    #[serde(deserialize_with = "history")]
    pub history: usize,
    /// How long an ended terminal stays.
    #[serde(deserialize_with = "duration")]
    pub retention: Duration,
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tasks {
    /// How many work at once.
    pub parallel: NonZero<usize>,
    /// How many more may wait.
    pub queued: usize,
    /// The time limit of a turn, and of a check.
    #[serde(deserialize_with = "time_limit")]
    pub timeout: Duration,
    /// How long an agent stays alive after its turn.
    #[serde(deserialize_with = "duration")]
    pub idle: Duration,
    /// How long a model's server may keep failing before the turn does.
    #[serde(deserialize_with = "duration")]
    pub patience: Duration,
    /// The only folders that tasks and sandboxes may start in.
    pub folders: Option<Vec<PathBuf>>,
    pub carry: Vec<String>,
    /// How long prompts and answers stay.
    pub history_days: u16,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sandbox {
    pub allow: Vec<String>,
    /// Whether sandboxes see the packages in the owner's caches. By default they do.
    pub own_caches: Option<bool>,
    /// Those that every sandbox of the owner's gets.
    pub credentials: Vec<String>,
    #[serde(deserialize_with = "limits")]
    pub limits: Limits,
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Approvals {
    #[serde(deserialize_with = "duration")]
    pub timeout: Duration,
}

/// Bounds on one sandbox of the owner's, together with all that it starts.
#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Delegation {
    pub depth: usize,
    pub running: usize,
    /// Tasks and terminals, ended ones included.
    pub kept: usize,
    /// Past this many turns of a task, only the owner starts another.
    pub turns: u32,
}

impl Default for Delegation {
    fn default() -> Self {
        Self { depth: 3, running: 16, kept: 100, turns: 200 }
    }
}

impl Default for Terminals {
    fn default() -> Self {
        Self { history: 10_000, retention: Duration::from_hours(24) }
    }
}

impl Default for Tasks {
    fn default() -> Self {
        Self {
            parallel: const { NonZero::new(16).unwrap() },
            queued: 1000,
            timeout: Duration::from_hours(2),
            idle: Duration::from_mins(10),
            patience: Duration::from_mins(1),
            folders: None,
            carry: Vec::new(),
            history_days: 90,
        }
    }
}

impl Default for Approvals {
    fn default() -> Self {
        Self { timeout: Duration::from_mins(5) }
    }
}

/// An amount, written as a number or as text with its unit.
fn amount(value: toml::Value) -> String {
    match value {
        toml::Value::String(text) => text,
        toml::Value::Integer(number) => number.to_string(),
        toml::Value::Float(number) => number.to_string(),
        other => other.type_str().into(),
    }
}

fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    parse_duration(&amount(Deserialize::deserialize(deserializer)?)).map_err(de::Error::custom)
}

fn time_limit<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let limit = Some(duration(deserializer)?).filter(|limit| !limit.is_zero());
    limit.ok_or_else(|| de::Error::custom("nothing can run in a time of 0"))
}

fn limits<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Limits, D::Error> {
    let mut limits = Limits::default();
    for (limit, value) in HashMap::<Limit, toml::Value>::deserialize(deserializer)? {
        limits.set(limit, &amount(value)).map_err(de::Error::custom)?;
    }
    Ok(limits)
}

fn history<'de, D: Deserializer<'de>>(deserializer: D) -> Result<usize, D::Error> {
    let lines = Some(usize::deserialize(deserializer)?).filter(|lines| *lines <= MOST_HISTORY);
    lines.ok_or_else(|| de::Error::custom(format!("history holds at most {MOST_HISTORY} lines")))
}

/// Reads a TOML file's text. An error names the line.
pub fn parse<T: de::DeserializeOwned>(text: &str, path: &Path) -> Result<T> {
    toml::from_str(text).map_err(|cause: toml::de::Error| {
        let before = &text.as_bytes()[..cause.span().map_or(0, |span| span.start)];
        let place = format!("{}, line {}", path.display(), 1 + before.iter().filter(|b| **b == b'\n').count());
        let [unknown, known @ ..] = &quoted_keys(&cause)[..] else {
            return Error::failed(format!("{place}: {}", cause.message())).hint("correct the file");
        };
        let tables: Vec<_> = keys_in::<T>("").into_iter().map(|table| format!("[{table}]")).collect();
        let homes: Vec<_> = tables.into_iter().filter(|table| keys_in::<T>(table).contains(unknown)).collect();
        let nearest = known.iter().min_by_key(|known| strsim::damerau_levenshtein(unknown, known));
        let hint = match nearest {
            _ if !homes.is_empty() => format!("put it under {}", homes.join(" or ")),
            Some(nearest) => format!("did you mean `{nearest}`?"),
            None => "remove it".into(),
        };
        Error::failed(format!("{place}: unknown key `{}`", Inert::line(unknown))).hint(hint)
    })
}

/// Serde's message quotes an unknown key, and then each key that it knows there.
fn quoted_keys(cause: &toml::de::Error) -> Vec<String> {
    let message = Some(cause.message()).filter(|message| message.starts_with("unknown ")).unwrap_or_default();
    message.split('`').skip(1).step_by(2).map(String::from).collect()
}

fn keys_in<T: de::DeserializeOwned>(table: &str) -> Vec<String> {
    toml::from_str::<T>(&format!("{table}\n- = 0")).err().iter().flat_map(quoted_keys).skip(1).collect()
}

type Stamp = Option<(SystemTime, u64)>;

pub struct Settings {
    path: PathBuf,
    /// The last good settings, and the state of the file that they came from.
    last: RefCell<(Stamp, Rc<Config>)>,
    pub reloaded: tokio::sync::Notify,
}

impl Settings {
    pub fn new(path: PathBuf) -> Self {
        let settings = Self { path, last: RefCell::default(), reloaded: Default::default() };
        let _ = settings.refresh();
        settings
    }

    /// The last good settings: a slip in the file must not disturb what is running.
    pub fn get(&self) -> Rc<Config> {
        Rc::clone(&self.last.borrow().1)
    }

    pub fn masked(&self) -> Result<serde_json::Value> {
        self.refresh()?;
        let table = toml::from_str(&fs::read_to_string(&self.path).unwrap_or_default()).unwrap_or_default();
        Ok(mask::mask("", toml::Value::Table(table)))
    }

    pub fn refresh(&self) -> Result<()> {
        let doing = || format!("cannot read {}", self.path.display());
        let stamp = match fs::metadata(&self.path).and_then(|about| Ok((about.modified()?, about.len()))) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => None,
            about => Some(about.with_context(doing)?),
        };
        if stamp != self.last.borrow().0 {
            let config = match stamp {
                None => Config::default(),
                Some((_, LONGEST_FILE..)) => return Err(Error::limit(format!("{}: it is over 1 MiB", doing()))),
                Some(_) => {
                    let text = String::from_utf8(fs::read(&self.path).with_context(doing)?).with_context(doing);
                    parse(&text.map_err(|error| error.hint("save it as UTF-8"))?, &self.path)?
                }
            };
            self.last.replace((stamp, Rc::new(config)));
            self.reloaded.notify_one();
        }
        Ok(())
    }
}
