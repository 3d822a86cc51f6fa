//! The owner's settings that builds depend on: versions, mirrors and the git identity. Only listed keys are copied into
//! the private home, as the same files also hold tokens.

use std::fs;
use std::path::Path;

use errand_api::Result;
use toml::{Table, Value};

use crate::environment::PNPM_STORE;
use crate::home::seed_home;
use crate::{Host, Policy};

enum Keep {
    All,
    /// Section headings, and the `key = value` lines whose key ends in one of these.
    Lines(&'static [&'static str]),
    /// These keys at the top of a TOML file.
    Toml(&'static [&'static str]),
}

const PIP: Keep = Keep::Lines(&["index-url", "trusted-host", "timeout"]);
const FILES: &[(&str, Keep)] = &[
    (".tool-versions", Keep::All),
    (".nvmrc", Keep::All),
    (".node-version", Keep::All),
    (".python-version", Keep::All),
    (".config/uv/.python-version", Keep::All),
    (".config/mise/config.toml", Keep::Toml(&["tools", "alias", "tool_alias", "settings"])),
    (".cargo/config.toml", Keep::Toml(&["source", "registries", "alias", "profile", "target"])),
    (".config/uv/uv.toml", Keep::Toml(&["index", "index-url", "extra-index-url", "native-tls", "python-preference"])),
    (".npmrc", Keep::Lines(&["registry", "ignore-scripts", "min-release-age"])),
    (".config/pip/pip.conf", PIP),
    (".pip/pip.conf", PIP),
    (".config/go/env", Keep::Lines(&["GOPROXY", "GOSUMDB", "GOPRIVATE", "GONOSUMDB", "GOTOOLCHAIN"])),
];

pub(crate) fn seed(host: &Host, policy: &Policy) -> Result<()> {
    for (name, keep) in FILES {
        let path = host.locate(name);
        if path.is_file()
            && let Ok(text) = fs::read_to_string(path)
        {
            seed_home(&policy.dir, Path::new(name), filter(&text, keep).as_bytes())?;
        }
    }
    // Before version 11, pnpm has no variable for this that npm does not warn of.
    if host.find("pnpm").is_some() {
        seed_home(&policy.dir, Path::new(".config/pnpm/rc"), format!("store-dir=~/{PNPM_STORE}\n").as_bytes())?;
    }
    if let Some((name, email)) = &policy.git_identity {
        let config = format!("[user]\n\tname = {}\n\temail = {}\n", quote(name), quote(email));
        seed_home(&policy.dir, Path::new(".config/git/config"), config.as_bytes())?;
    }
    Ok(())
}

fn quote(value: &str) -> String {
    format!("\"{}\"", value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}

fn filter(text: &str, keep: &Keep) -> String {
    let text = text.trim_start_matches('\u{feff}');
    match keep {
        Keep::All => text.into(),
        Keep::Lines(keys) => {
            let kept = |line: &&str| match line.split_once('=') {
                Some((key, value)) => {
                    keys.iter().any(|end| key.trim().ends_with(end))
                        && !key.starts_with(['#', ';'])
                        && !has_login(value)
                }
                None => line.starts_with('['),
            };
            text.lines().map(str::trim).filter(kept).flat_map(|line| [line, "\n"]).collect()
        }
        Keep::Toml(keys) => {
            let mut table: Table = text.parse().unwrap_or_default();
            table.retain(|key, value| keys.contains(&key) && strip(value));
            table.to_string()
        }
    }
}

/// Takes the credentials out of a value, and says whether the rest may stay.
fn strip(value: &mut Value) -> bool {
    let secret = |key: &str| ["token", "password", "secret", "credential", "env"].iter().any(|word| key.contains(word));
    match value {
        Value::String(text) => return !has_login(text),
        Value::Array(items) => items.retain_mut(strip),
        Value::Table(table) => table.retain(|key, value| !secret(&key.to_lowercase()) && strip(value)),
        _ => {}
    }
    true
}

/// Whether a URL in the text has a user, a password or a query.
fn has_login(text: &str) -> bool {
    text.split("://").skip(1).any(|rest| rest.contains(['@', '?']))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn copied(name: &str, text: &str) -> String {
        filter(text, &FILES.iter().find(|(file, _)| *file == name).unwrap().1)
    }

    #[test]
    fn p5_mirrors_are_copied_and_tokens_are_not() {
        let npm =
            "\u{feff}registry=https://m.test/\r\n//m.test/:_authToken=hush\r\n@a:registry=https://u:hush@m.test/\r\n";
        assert_eq!(copied(".npmrc", npm), "registry=https://m.test/\n");
        let pip = "[global]\nindex-url = https://m.test/\nextra-index-url =\n  https://u:hush@m.test/\n";
        assert_eq!(copied(".pip/pip.conf", pip), "[global]\nindex-url = https://m.test/\nextra-index-url =\n");
        let cargo = "[registries.m]\nindex = 'https://m.test/'\ntoken = 'hush'\n[env]\nKEY = 'hush'\n";
        assert_eq!(copied(".cargo/config.toml", cargo), "[registries.m]\nindex = \"https://m.test/\"\n");
        let mise = "[env]\nKEY = 'hush'\n[tools]\nnode = '26'\n";
        assert_eq!(copied(".config/mise/config.toml", mise), "[tools]\nnode = \"26\"\n");
    }
}
