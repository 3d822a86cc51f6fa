//! What a credential's name stands for, and which names a sandbox gets.

use std::collections::BTreeMap;
use std::path::PathBuf;

use errand_api::{Confinement, Error, Inert, Result, Tier};
use serde::Deserialize;

use super::source::Source;
use crate::config::Config;

/// In place of a name: leave out those that the settings give to every sandbox.
pub const NONE: &str = "none";
const MOST: usize = 32;

#[derive(Debug, Clone, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case", deny_unknown_fields)]
pub enum Definition {
    Github {
        host: Option<String>,
        from: Option<Source>,
    },
    Git {
        url: String,
        user: Option<String>,
        from: Option<Source>,
    },
    Header {
        url: String,
        header: Option<String>,
        from: Source,
    },
    Cookies {
        url: String,
        names: Vec<String>,
        from: Source,
    },
    Env {
        name: String,
        from: Option<Source>,
    },
    /// It appears at `path`, or where the variable `path_in` says.
    File {
        path: Option<PathBuf>,
        path_in: Option<String>,
        from: Option<Source>,
    },
}

impl Definition {
    fn needs_network(&self) -> bool {
        !matches!(self, Self::Env { .. } | Self::File { .. })
    }
}

#[derive(Debug, Default, Deserialize)]
pub struct Definitions(BTreeMap<String, Definition>);

impl Definitions {
    pub fn find(&self, name: &str) -> Result<Definition> {
        if let Some(defined) = self.0.get(name) {
            return Ok(defined.clone());
        }
        Ok(match name.split_once(':').filter(|(_, what)| !what.is_empty()) {
            None if name == "github" => Definition::Github { host: None, from: None },
            Some(("github", host)) => Definition::Github { host: Some(host.into()), from: None },
            // These names are stored and shown, so one that holds a secret is neither taken nor repeated.
            Some(("git", url)) if !url.contains(['@', '?']) => {
                let url = if url.contains("://") { url.into() } else { format!("https://{url}") };
                Definition::Git { url, user: None, from: None }
            }
            Some(("env", name)) if !name.contains('=') => Definition::Env { name: name.into(), from: None },
            Some(("file", path)) => Definition::File { path: Some(path.into()), path_in: None, from: None },
            _ => {
                let is_name = name.len() <= 20 && !name.contains(['=', '@', '?']);
                let shown = if is_name { format!("`{}`", Inert::line(name)) } else { "of that name".into() };
                let defined: String = self.0.keys().map(|name| format!("{}, ", Inert::line(name))).collect();
                return Err(Error::invalid(format!("there is no credential {shown}")).hint(format!(
                    "choose from {defined}github, git:HOST, env:NAME and file:PATH, or define it in the settings"
                )));
            }
        })
    }
}

/// The names that a new sandbox gets. One that a sandbox starts gets only those that it asks for.
pub fn choose(settings: &Config, asked: &Confinement, tier: Tier, by_owner: bool) -> Result<Vec<String>> {
    let is_offline = asked.offline || tier == Tier::Strict;
    let has_usual = by_owner && !is_offline && tier != Tier::None && !asked.credentials.iter().any(|name| name == NONE);
    let mut names: Vec<String> = Vec::new();
    for name in settings.sandbox.credentials.iter().filter(|_| has_usual).chain(&asked.credentials) {
        if name == NONE || names.contains(name) {
            continue;
        } else if settings.credentials.find(name)?.needs_network() && is_offline {
            return Err(Error::invalid(format!("the credential `{}` needs the network", Inert::line(name)))
                .hint("leave out --offline and `--sandbox strict`; a credential opens only its own site"));
        } else if names.len() == MOST {
            return Err(Error::limit(format!("a sandbox has at most {MOST} credentials")));
        }
        names.push(name.clone());
    }
    Ok(names)
}
