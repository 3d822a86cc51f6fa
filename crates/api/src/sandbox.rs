//! How a sandbox is asked for, and what it reports.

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

crate::named!(Tier);
