//! Telling a person whether an agent can reach its model.

use std::path::Path;

use errand_api::{Env, Inert, Result};
use errand_sandbox::Credential;

use super::login;
use super::route::{Origin, keyless};
use super::source::Fetcher;
use crate::config::Settings;

/// Says where an agent's key or login would come from, as in "the variable ANTHROPIC_API_KEY", or `None` if it needs
/// none. An error's hint says how to get one.
///
/// It needs no server, runs no command, sends nothing and gives away no secret. `settings` is the path of `config.toml`.
pub fn locate_key(settings: &Path, agent: &str, owner: &Env) -> Result<Option<String>> {
    let settings = Settings::new(settings.into());
    let config = settings.refresh().map(|()| settings.get())?;
    let agent = errand_agents::find(agent, &config.agents)?;
    let Some((route, origin)) = config.routes.choose(&*agent, None, owner)? else { return Ok(None) };
    let holds_key = |(name, value): &(&String, &String)| {
        let is_known = matches!(route.credential, Credential::Token(_)) && name.ends_with("_OAUTH_TOKEN")
            || errand_agents::Provider::key_variables().any(|known| known == *name);
        is_known && !value.trim().is_empty() && value.trim() == route.credential.key()
    };
    Ok(Some(match (origin, owner.iter().find(holds_key)) {
        (Origin::Settings(setting), _) => {
            let source = setting.key.as_ref().map(|source| Fetcher::unexposed(owner).describe(source));
            let source = source.transpose().map_err(|error| keyless(&route.name, error))?;
            format!("[routes.{}], with {}", route.name, source.as_deref().unwrap_or("no key"))
        }
        (_, Some((name, _))) => format!("the variable {}", Inert::line(name)),
        (_, None) => format!("its login in {}", login::usable_file(agent.name(), owner)?.display()),
    }))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn p5_where_a_key_comes_from_is_told_without_the_key() {
        let home = tempfile::tempdir().unwrap();
        let (home, shown) = (home.path(), home.path().canonicalize().unwrap().display().to_string());
        let write = |path: &str, text: &str| fs::write(home.join(path), text).unwrap();
        let told = |agent, set: &[&str]| {
            let mut owner: Env = set.iter().map(|name| (name.to_string(), "hush".into())).collect();
            owner.insert("HOME".into(), shown.clone());
            let told = match locate_key(&home.join("config.toml"), agent, &owner) {
                Ok(found) => found.unwrap_or("none needed".into()),
                Err(error) => format!("{}; {}", error.message, error.hint.unwrap()),
            };
            assert!(!told.contains("hush"), "{told}");
            told.replace(&shown, "~")
        };
        assert_eq!(told("shell", &[]), "none needed");
        assert!(told("claude", &[]).contains("sign in with `claude auth login`, or set ANTHROPIC_AUTH_TOKEN"));
        assert!(told("gemini", &["OPENAI_API_KEY"]).contains("; set GEMINI_API_KEY"));
        assert_eq!(told("pi", &["A", "OPENAI_API_KEY"]), "the variable OPENAI_API_KEY");
        assert_eq!(told("claude", &["A", "CLAUDE_CODE_OAUTH_TOKEN"]), "the variable CLAUDE_CODE_OAUTH_TOKEN");

        fs::create_dir(home.join(".claude")).unwrap();
        let sign_in = |refresh| {
            let login = serde_json::json!({ "accessToken": "hush", "refreshToken": refresh, "expiresAt": 1 });
            write(".claude/.credentials.json", &format!(r#"{{ "claudeAiOauth": {login} }}"#));
        };
        sign_in("hush");
        assert_eq!(told("claude", &[]), "its login in ~/.claude/.credentials.json");
        sign_in("");
        assert_eq!(told("claude", &[]), "claude's login has expired; sign in again with `claude auth login`");

        write("config.toml", "[routes]\nanthropic.key.file = '~/key'\nopenai.key.command = 'echo hush'\ngoogle = {}");
        assert!(told("claude", &["ANTHROPIC_API_KEY"]).contains("check `key` under [routes.anthropic]"));
        write("key", "hush");
        assert_eq!(told("claude", &[]), "[routes.anthropic], with the file ~/key");
        assert_eq!(told("codex", &[]), "[routes.openai], with a command, which was not run");
        assert_eq!(told("gemini", &[]), "[routes.google], with no key");
        write("config.toml", "routes.opnai = {}");
        assert!(told("codex", &[]).contains("did you mean `openai`?"));
    }
}
