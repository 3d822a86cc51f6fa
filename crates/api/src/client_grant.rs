//! Grants for clients that are neither the owner nor a sandbox, such as an MCP client.

use std::path::PathBuf;

use serde_json::Value;

use crate::{Env, Secret, TerminalId, Tier, Time, wire};

wire! { params:
    /// Narrows this connection to a client's grant, for good. It must be the first call, and the connection is closed
    /// if it fails. In a sandbox it changes nothing, and describes the sandbox's own grant.
    pub struct Assume {
        pub claim: Claim,
        /// The owner's environment, from which routes and keys come. That of later calls is ignored.
        #[serde(default)]
        pub env: Env,
    }

    #[serde(rename_all = "kebab-case")]
    pub enum Claim {
        /// Each use counts towards the token's rate.
        Token(Secret),
        /// One folder, at most the `workspace` tier, and the tasks that were started under the same claim.
        Folder { path: PathBuf, write: bool, apply: bool },
    }

    /// Makes a token. Only its hash is stored, so the reply is the one place where it shows.
    pub struct AddToken {
        pub name: String,
        pub terms: Terms,
        /// The caller's environment, which says where their home is.
        #[serde(default)]
        pub env: Env,
    }

    /// Lists the tokens, expired ones too.
    pub struct ListTokens {}

    /// Revokes a token, and ends its connections. Its tasks go on.
    pub struct RemoveToken {
        pub name: String,
    }

    /// Gives the caller's grant, how busy its terminals are, and the settings with every possible secret masked.
    pub struct GetOverview {}

    /// What a grant allows.
    pub struct Terms {
        pub folders: Vec<PathBuf>,
        /// The highest tier.
        pub tier: Tier,
        /// As for `--allow`.
        #[serde(default)]
        pub hosts: Vec<String>,
        /// Whether it may write files in its folders, by the API or from a terminal.
        #[serde(default)]
        pub write: bool,
        /// Whether it may merge a task's changes into the working tree.
        #[serde(default)]
        pub apply: bool,
        /// Whether it may answer the requests of others.
        #[serde(default)]
        pub approver: bool,
        /// Requests in a minute.
        pub rate: Option<u32>,
        pub expires: Option<Time>,
    }
}

wire! {
    pub struct Granted {
        /// A client's id comes from the counter of terminals, so it stands in approvals where a sandbox's would.
        pub id: TerminalId,
        pub name: String,
        pub terms: Terms,
    }

    pub struct NewToken {
        pub token: Secret,
        pub grant: Granted,
    }

    pub struct Overview {
        pub version: String,
        /// `null` for the owner.
        pub grant: Option<Granted>,
        /// How many of the caller's programs are running, and how many are queued.
        pub running: usize,
        pub queued: usize,
        /// What `config.toml` sets.
        pub settings: Value,
    }
}
