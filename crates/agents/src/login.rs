//! Subscription logins, as the agents keep them on disk: how each is read, renewed and locked.
//!
//! A refresh token works once. So errand renews a login in the agent's own file and under the agent's own locks, and
//! never makes a copy (B8).

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use errand_api::{Env, Secret, Time};
use errand_sandbox::{Access, Credential, Protocol, Route};
use serde_json::{Value, json};

pub const LOGINS: &[&dyn Login] = &[&ClaudeLogin, &CodexLogin];

/// `saved` is the JSON in the login's file.
pub trait Login: Sync {
    fn agent(&self) -> &'static str;

    /// The command with which a person signs in.
    fn sign_in(&self) -> &'static str;

    fn file(&self, owner: &Env) -> Option<PathBuf>;

    /// The way to the model for an owner who has set no key. `stored` stands for the tokens in the file.
    fn route(&self, owner: &Env, saved: &Value, stored: Credential) -> Option<Route>;

    fn tokens(&self, saved: &Value) -> Option<Tokens>;

    /// The URL that renews it, and what to add to the request of RFC 6749, section 6.
    fn renewal(&self, owner: &Env, saved: &Value) -> (String, Value);

    /// Puts the login server's reply in the place of the old tokens.
    fn renew(&self, saved: &mut Value, reply: &Value);

    /// What the agent holds while it renews, in order, and what it adds while it writes.
    fn locks(&self, file: &Path) -> (Vec<Lock>, Lock);
}

pub struct Tokens {
    pub access: Access,
    pub refresh: Option<Secret>,
    pub expires: Option<SystemTime>,
}

pub enum Lock {
    /// It is held while the folder exists and its time of change is recent.
    Folder(PathBuf),
    /// It is held by `flock`.
    File(PathBuf),
}

pub fn login(agent: &str) -> Option<&'static dyn Login> {
    LOGINS.iter().copied().find(|login| login.agent() == agent)
}

fn variable<'a>(owner: &'a Env, name: &str) -> Option<&'a str> {
    owner.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
}

fn folder(owner: &Env, moved: &str, usual: &str) -> Option<PathBuf> {
    let in_home = || Some(Path::new(variable(owner, "HOME")?).join(usual));
    variable(owner, moved).map(PathBuf::from).or_else(in_home).filter(|folder| folder.is_absolute())
}

/// An agent that has been signed out leaves empty strings.
fn secret(value: &Value) -> Option<Secret> {
    value.as_str().filter(|token| !token.is_empty()).map(Secret::new)
}

fn copy(reply: &Value, into: &mut Value, names: &[(&str, &str)]) {
    for (from, to) in names.iter().filter(|(from, _)| secret(&reply[from]).is_some()) {
        into[to] = reply[from].clone();
    }
}

struct ClaudeLogin;

impl ClaudeLogin {
    fn access(token: Secret) -> Access {
        Access { token, headers: vec![("anthropic-beta".into(), "oauth-2025-04-20".into())] }
    }
}

impl Login for ClaudeLogin {
    fn agent(&self) -> &'static str {
        "claude"
    }

    fn sign_in(&self) -> &'static str {
        "claude auth login"
    }

    fn file(&self, owner: &Env) -> Option<PathBuf> {
        Some(folder(owner, "CLAUDE_CONFIG_DIR", ".claude")?.join(".credentials.json"))
    }

    fn route(&self, owner: &Env, saved: &Value, stored: Credential) -> Option<Route> {
        let credential = match variable(owner, "CLAUDE_CODE_OAUTH_TOKEN") {
            Some(token) => Credential::Token(Self::access(Secret::new(token))),
            None => self.tokens(saved).map(|_| stored)?,
        };
        let upstream = variable(owner, "ANTHROPIC_BASE_URL").unwrap_or("https://api.anthropic.com").into();
        Some(Route { name: "anthropic".into(), protocol: Protocol::Anthropic, upstream, credential })
    }

    fn tokens(&self, saved: &Value) -> Option<Tokens> {
        let saved = &saved["claudeAiOauth"];
        Some(Tokens {
            access: Self::access(secret(&saved["accessToken"])?),
            refresh: secret(&saved["refreshToken"]),
            expires: saved["expiresAt"].as_u64().and_then(|at| UNIX_EPOCH.checked_add(Duration::from_millis(at))),
        })
    }

    fn renewal(&self, owner: &Env, saved: &Value) -> (String, Value) {
        let saved = &saved["claudeAiOauth"];
        let mut request =
            json!({ "client_id": saved["clientId"].as_str().unwrap_or("9d1c250a-e61b-44d9-88ed-5944d1962f5e") });
        if let Some(scopes) = saved["scopes"].as_array().filter(|scopes| !scopes.is_empty()) {
            request["scope"] = scopes.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" ").into();
        }
        let url = variable(owner, "ERRAND_CLAUDE_TOKEN_URL").unwrap_or("https://platform.claude.com/v1/oauth/token");
        (url.into(), request)
    }

    fn renew(&self, saved: &mut Value, reply: &Value) {
        let saved = &mut saved["claudeAiOauth"];
        copy(reply, saved, &[("access_token", "accessToken"), ("refresh_token", "refreshToken")]);
        let after = |seconds| Time::now().after(Duration::from_secs(seconds)).0.as_millisecond();
        saved["expiresAt"] = after(reply["expires_in"].as_u64().unwrap_or(3600)).into();
        if let Some(seconds) = reply["refresh_token_expires_in"].as_u64() {
            saved["refreshTokenExpiresAt"] = after(seconds).into();
        }
    }

    fn locks(&self, file: &Path) -> (Vec<Lock>, Lock) {
        // Older versions take only the lock beside the folder.
        let beside = file.parent().unwrap_or(file).with_added_extension("lock");
        let renewing = [file.with_file_name(".oauth_refresh.lock"), beside];
        (renewing.map(Lock::Folder).into(), Lock::Folder(file.with_file_name(".storage-write.lock")))
    }
}

struct CodexLogin;

impl Login for CodexLogin {
    fn agent(&self) -> &'static str {
        "codex"
    }

    fn sign_in(&self) -> &'static str {
        "codex login"
    }

    fn file(&self, owner: &Env) -> Option<PathBuf> {
        Some(folder(owner, "CODEX_HOME", ".codex")?.join("auth.json"))
    }

    fn route(&self, owner: &Env, saved: &Value, stored: Credential) -> Option<Route> {
        let key = secret(&saved["OPENAI_API_KEY"]).filter(|_| saved["auth_mode"] != "chatgpt");
        let (credential, moved, usual) = match key {
            Some(key) => (Credential::Bearer(key), "OPENAI_BASE_URL", "https://api.openai.com/v1"),
            None => {
                (self.tokens(saved).map(|_| stored)?, "ERRAND_CHATGPT_URL", "https://chatgpt.com/backend-api/codex")
            }
        };
        let upstream = variable(owner, moved).unwrap_or(usual).into();
        Some(Route { name: "openai".into(), protocol: Protocol::OpenAi, upstream, credential })
    }

    fn tokens(&self, saved: &Value) -> Option<Tokens> {
        let saved = &saved["tokens"];
        let token = secret(&saved["access_token"])?;
        // The token is a JWT, and nothing else says when it ends.
        let claims = token.expose().split('.').nth(1).and_then(|part| BASE64_URL_SAFE_NO_PAD.decode(part).ok());
        let expires = claims.and_then(|claims| serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_u64());
        let account = saved["account_id"].as_str().map(|id| ("chatgpt-account-id".into(), id.into()));
        Some(Tokens {
            access: Access { token, headers: account.into_iter().collect() },
            refresh: secret(&saved["refresh_token"]),
            expires: expires.and_then(|at| UNIX_EPOCH.checked_add(Duration::from_secs(at))),
        })
    }

    fn renewal(&self, owner: &Env, _: &Value) -> (String, Value) {
        let url = variable(owner, "CODEX_REFRESH_TOKEN_URL_OVERRIDE").unwrap_or("https://auth.openai.com/oauth/token");
        (url.into(), json!({ "client_id": "app_EMoamEEZ73f0CkXaXp7hrann" }))
    }

    fn renew(&self, saved: &mut Value, reply: &Value) {
        copy(reply, &mut saved["tokens"], &["id_token", "access_token", "refresh_token"].map(|name| (name, name)));
        saved["last_refresh"] = json!(Time::now());
    }

    fn locks(&self, file: &Path) -> (Vec<Lock>, Lock) {
        (vec![Lock::File(file.with_file_name("auth.lock"))], Lock::File(file.with_added_extension("lock")))
    }
}
