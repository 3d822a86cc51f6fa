//! What of the user's own set-up goes into a task's home: settings, instructions and skills, never credentials.

use std::path::{Path, PathBuf};

use errand_api::{Context, Env, Result};
use serde_json::Value;

/// Settings that run the user's programs, choose a server, or hold commands and addresses, where keys get pasted.
/// A permission to `ask` would stop an agent that nobody watches.
#[rustfmt::skip]
const LEFT_OUT: &[&str] = &[
    "allow", "allowed", "ask", "command", "env", "environment", "extensions", "formatter", "lsp", "notify", "otel",
    "packages", "profile", "profiles", "projects", "proxy", "sandbox", "security", "statusline", "telemetry",
];

/// As above, for any part of a name.
#[rustfmt::skip]
const MARKS: &[&str] = &[
    "apikey", "auth", "bearer", "cookie", "credential", "dsn", "endpoint", "environmentpolicy", "header", "helper",
    "hook", "login", "marketplace", "mcp", "password", "plugin", "provider", "proxy", "secret", "sessiondir", "token", "url",
];

/// Only what is named here is copied, so history and logins never are.
pub struct Belongings {
    /// The agent's folder, relative to a home.
    pub folder: &'static str,
    /// The variable that moves it, and what to add to that variable's value.
    pub moved: (&'static str, &'static str),
    /// Files of settings, which are copied through [`scrub`].
    pub settings: &'static [&'static str],
    /// Files and folders that are copied as they are.
    pub others: &'static [&'static str],
}

impl Belongings {
    pub fn source(&self, home: &Path, owner: &Env) -> PathBuf {
        let moved = owner.get(self.moved.0).map(Path::new).filter(|folder| folder.is_absolute());
        moved.map_or_else(|| home.join(self.folder), |folder| folder.join(self.moved.1))
    }
}

/// A file of settings, in TOML or JSON with comments, less all that may hold a credential.
///
/// An agent will not start if a setting names a file that is missing, and such a file may hold a key. So those
/// settings go too, and their names are added to `dangling`.
pub fn scrub(name: &str, text: &str, dangling: &mut Vec<String>) -> Result<String> {
    // The parsers' own messages quote the text.
    let (text, broken) = (text.trim_prefix('\u{feff}'), || errand_api::Error::failed("it cannot be parsed"));
    if name.ends_with(".toml") {
        let mut settings = toml::from_str(text).map_err(|_| broken())?;
        prune(&mut settings, dangling);
        toml::to_string(&settings).context("it cannot be written")
    } else {
        let mut settings: Value =
            jsonc_parser::parse_to_serde_value(text, &Default::default()).map_err(|_| broken())?;
        prune(&mut settings, dangling);
        Ok(if settings.is_null() { "{}".into() } else { format!("{settings:#}") })
    }
}

fn prune(value: &mut Value, dangling: &mut Vec<String>) {
    match value {
        Value::Object(fields) => fields.retain(|key, value| {
            let name = key.to_lowercase().replace(['_', '-'], "");
            // A number is a limit, such as on tokens. A switch can turn the hooks off, but it holds no secret.
            let is_plain = value.is_number() || value.is_boolean() && !name.contains("hook");
            let is_marked = name.ends_with("key") || MARKS.iter().any(|mark| name.contains(mark));
            if !is_plain && (is_marked || LEFT_OUT.contains(&&*name)) {
                return false;
            } else if is_reference(value) || value.is_string() && (name.ends_with("file") || name.ends_with("json")) {
                dangling.push(key.clone());
                return false;
            }
            prune(value, dangling);
            true
        }),
        Value::Array(items) => items.iter_mut().for_each(|item| prune(item, dangling)),
        _ => {}
    }
}

/// OpenCode puts a file's content in the place of `{file:PATH}`.
fn is_reference(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(is_reference),
        value => value.as_str().is_some_and(|text| text.contains("{file:")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn p5_settings_lose_their_credentials_and_keep_the_rest() {
        let scrub = |name, text| scrub(name, text, &mut Vec::new());
        let json =
            "\u{feff}{ // mine\r\n\"model\": \"kept\", \"env\": {\"A\": \"hush\"}, \"apiKeyHelper\": \"echo hush\",
            \"permissions\": {\"allow\": [\"Bash(curl -u hush)\"], \"deny\": [\"kept\"]}, \"disableAllHooks\": true,
            \"mcpServers\": {\"a\": {\"args\": [\"hush\"]}}, \"agent\": [{\"options\": {\"api_key\": \"hush\"}}], }";
        let wanted =
            serde_json::json!({ "model": "kept", "permissions": { "deny": ["kept"] }, "agent": [{ "options": {} }] });
        assert_eq!(scrub("settings.json", json).unwrap(), format!("{wanted:#}"));
        let toml =
            "token_limit = 5\n[mcp_servers.a]\nhttp_headers.A = 'hush'\n[shell_environment_policy.set]\nA = 'hush'";
        assert_eq!(scrub("config.toml", toml).unwrap(), "token_limit = 5\n");
        assert!(!scrub("config.toml", "hush = ").unwrap_err().message.contains("hush"));
    }
}
