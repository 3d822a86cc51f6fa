//! What a caller can choose from when it starts a task.

use crate::*;

wire! { params:
    /// Lists the agents, models and roles that `task.start` can name. Any grant may call it.
    pub struct ListAgents {
        /// The caller's environment, for its PATH. Only the owner's counts.
        #[serde(default)]
        pub env: Env,
    }
}

wire! {
    pub struct Offer {
        pub agents: Vec<OfferedAgent>,
        pub roles: Vec<OfferedRole>,
    }

    pub struct OfferedAgent {
        pub name: String,
        /// Whether its program is on the owner's PATH. It may still lack a key.
        pub installed: bool,
        pub takes_model: bool,
        /// Those that the settings and the roles name for it. It takes other names too.
        pub models: Vec<String>,
    }

    #[derive(Default)]
    pub struct OfferedRole {
        pub name: String,
        pub description: Option<String>,
        /// With one, a caller need not name an agent.
        pub agent: Option<String>,
        pub model: Option<String>,
        pub tier: Option<Tier>,
        /// Why its file cannot be used.
        pub error: Option<String>,
    }
}
