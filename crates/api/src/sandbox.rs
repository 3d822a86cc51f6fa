//! How a sandbox is asked for, and what it reports.

mod host_rule;

use std::fmt::{self, Display};
use std::net::SocketAddr;

pub use host_rule::{Destination, HostRule};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How much a program is confined. A greater tier allows more.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Tier {
    /// A read-only project, a scratch folder and no network.
    Strict,
    /// A read-only project, a private home and the allowed hosts.
    ReadOnly,
    /// A writable project, a private home, caches and the allowed hosts.
    Workspace,
    /// No sandbox.
    None,
}

/// The hosts that a sandbox asked for, each as `host:port`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Network {
    pub allowed: Vec<String>,
    pub denied: Vec<String>,
}

/// Tokens, as the model's server counted them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    /// Cached tokens included.
    pub input_tokens: u64,
    pub output_tokens: u64,
}

/// Bounds on one sandbox. An absent one has its default.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Bytes of memory, for all processes together. By default 80% of the machine's.
    pub memory: Option<u64>,
    /// Processes and threads. By default 8,192.
    pub processes: Option<u64>,
    /// Bytes in one file. By default 64 GiB.
    pub file_size: Option<u64>,
    /// Bytes in all the files written. By default 90% of the free space, up to 256 GiB; 512 MiB in the strict tier.
    pub scratch: Option<u64>,
    /// Seconds.
    pub time: Option<u64>,
    /// Bytes of output.
    pub output: Option<u64>,
}

/// One of the [`Limits`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    Memory,
    Processes,
    FileSize,
    Scratch,
    Time,
    Output,
}

/// The limit that stopped a program.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LimitHit {
    pub limit: Limit,
    /// What it was set to, in the unit that [`Limits`] has for it.
    pub value: u64,
}

impl Display for LimitHit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { limit, value } = *self;
        write!(f, "the {limit} limit of ")?;
        match limit {
            Limit::Processes => write!(f, "{value}"),
            Limit::Time => write!(f, "{value} s"),
            _ => {
                let power = (value.max(1).ilog2() / 10).min(4);
                let tenths = (value as f64 * 10.0 / 1024f64.powi(power as i32)).round();
                write!(f, "{} {}", tenths / 10.0, ["bytes", "KiB", "MiB", "GiB", "TiB"][power as usize])
            }
        }
    }
}

/// A port inside a sandbox, and where it is open on the host's loopback.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Published {
    pub port: u16,
    pub address: SocketAddr,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Level {
    Ok,
    Warning,
    Error,
}

/// One line of `doctor`'s report.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub topic: String,
    pub level: Level,
    pub message: String,
    pub fix: Option<String>,
}

impl Finding {
    pub fn ok(topic: &str, message: impl Display) -> Self {
        Self { topic: topic.into(), level: Level::Ok, message: message.to_string(), fix: None }
    }

    pub fn warning(topic: &str, message: impl Display, fix: impl Display) -> Self {
        Self { level: Level::Warning, fix: Some(fix.to_string()), ..Self::ok(topic, message) }
    }

    pub fn error(topic: &str, error: crate::Error) -> Self {
        Self { level: Level::Error, fix: error.hint, ..Self::ok(topic, error.message) }
    }
}

crate::named!(Tier, Limit, Level);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_named_with_its_value() {
        let say = |limit, value| LimitHit { limit, value }.to_string();
        assert_eq!(say(Limit::Scratch, 512 << 20), "the scratch limit of 512 MiB");
        assert_eq!(say(Limit::FileSize, 1536), "the file_size limit of 1.5 KiB");
        assert_eq!(say(Limit::Output, 0), "the output limit of 0 bytes");
        assert_eq!(say(Limit::Processes, 8192), "the processes limit of 8192");
    }
}
