//! How each kind of credential reaches a sandbox: through the proxy if its protocol allows, or else in memory.

use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use errand_api::{Bytes, Context, Error, Inert, Result, Secret, Time};
use errand_sandbox::{MemoryFile, Site};

use super::definition::Definition;
use super::redaction::secrets_in;
use super::source::{Fetcher, Source};
use super::{Keyring, SOCKET_INSIDE, cookies, route};

/// The most that one variable, file or header holds.
const LARGEST: usize = 100 << 10;
const PLACEHOLDER: &str = "errand-adds-the-token";

impl Keyring {
    pub(super) async fn provide(&mut self, name: &str, definition: Definition, fetcher: &Fetcher<'_>) -> Result<()> {
        match definition {
            Definition::Github { host, from } => self.github(name, host.as_deref(), from, fetcher).await,
            Definition::Git { url, user, from } => {
                Site::host(&url)?;
                let (user, password) = match from {
                    Some(source) => (user.unwrap_or("x-access-token".into()), fetcher.text(&source).await?),
                    None => ask_git(&url, user, fetcher).await?,
                };
                self.git(name, &url, &user, &password)
            }
            Definition::Header { url, header, from } => {
                let secret = fetcher.text(&from).await?;
                let value = if header.is_some() { secret.clone() } else { format!("Bearer {secret}") };
                let inside =
                    self.site(name, &url, false, (header.as_deref().unwrap_or("authorization"), value), &[&secret])?;
                self.announce(name, inside)
            }
            Definition::Cookies { url, names, from } => {
                let (host, jar) = (Site::host(&url)?, fetcher.text(&from).await?);
                let path = url.splitn(4, '/').nth(3).unwrap_or_default();
                let cookies = cookies::pick(&jar, &host, path, &names, Time::now().0.as_second())?;
                let pairs: Vec<_> = cookies.iter().map(|(name, value)| format!("{name}={value}")).collect();
                let values: Vec<_> = cookies.iter().map(|(_, value)| *value).collect();
                let inside = self.site(name, &url, false, ("cookie", pairs.join("; ")), &values)?;
                self.announce(name, inside)
            }
            Definition::Env { name, from } => {
                let value = fetcher.text(&from.unwrap_or(Source::Env(name.clone()))).await?;
                self.admit(value.as_bytes(), fetcher)?;
                self.set(&name, value)
            }
            Definition::File { path, path_in, from } => {
                let link = path.map(|path| fetcher.locate(&path)).transpose()?;
                if link.as_ref().is_some_and(|link| link.parent().is_some_and(|folder| fetcher.is_exposed(folder))) {
                    return Err(
                        Error::invalid("its path is in the project or a mount").hint("use --carry for such a file")
                    );
                }
                let is_placed = link.is_some() || path_in.is_some();
                let source = from.or(link.clone().map(Source::File)).filter(|_| is_placed);
                let source = source.ok_or_else(|| Error::invalid("it needs `path`, or both `from` and `path_in`"))?;
                let content = fetcher.bytes(&source).await?;
                self.admit(&content, fetcher)?;
                let file = link.as_ref().and_then(|link| link.file_name()).unwrap_or("credential".as_ref());
                let name = PathBuf::from(self.files.len().to_string()).join(file);
                let file = MemoryFile { name, content: Bytes(content), link };
                path_in.map(|variable| self.set(&variable, file.path().to_string_lossy().into())).transpose()?;
                self.files.push(file);
                Ok(())
            }
        }
    }

    /// Notes a value that enters the sandbox, unless it holds what never may.
    fn admit(&mut self, value: &[u8], fetcher: &Fetcher<'_>) -> Result<()> {
        if value.len() > LARGEST {
            return Err(Error::limit(format!("it is over {} KiB", LARGEST >> 10)));
        }
        let (text, model) = (String::from_utf8_lossy(value), route::model_secrets(fetcher.env, self.route.as_ref()));
        if model.iter().any(|secret| text.contains(secret.expose())) {
            return Err(Error::invalid("it holds a model's key or login, and those stay on the host")
                .hint(r#"a task reaches its model without it; for your own program, define a credential with kind = "header""#));
        }
        self.inside.extend(secrets_in(&text));
        Ok(())
    }

    fn set(&mut self, name: &str, value: String) -> Result<()> {
        if value.contains('\0') {
            return Err(Error::invalid("it holds a NUL character, which a variable cannot"));
        }
        match self.env.insert(name.into(), value.clone()) {
            Some(old) if old != value => Err(Error::conflict(format!("another sets {} too", Inert::line(name)))),
            _ => Ok(()),
        }
    }

    /// Returns the site's URL inside the sandbox.
    fn site(
        &mut self,
        name: &str,
        url: &str,
        only_git: bool,
        header: (&str, String),
        parts: &[&str],
    ) -> Result<String> {
        if header.1.len() > LARGEST {
            return Err(Error::limit(format!("it is over {} KiB", LARGEST >> 10)));
        }
        let secrets: Vec<_> = parts.iter().flat_map(|part| secrets_in(part)).collect();
        self.outside.extend(secrets.clone());
        let (header, value) = (header.0.into(), Secret::new(header.1));
        let site = Site { name: name.into(), url: url.into(), only_git, header, value, secrets };
        let inside = site.check().and_then(|()| site.url_inside());
        self.sites.push(site);
        inside
    }

    fn announce(&mut self, name: &str, url: String) -> Result<()> {
        let name = name.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        self.set(&format!("ERRAND_URL_{name}"), url)
    }

    /// Has git send what is meant for `url`, over HTTPS or SSH, to the proxy in plain HTTP.
    fn git(&mut self, name: &str, url: &str, user: &str, password: &str) -> Result<()> {
        let login = BASE64_STANDARD.encode(format!("{user}:{password}"));
        let inside = self.site(name, url, true, ("authorization", format!("Basic {login}")), &[password, &login])?;
        let (url, host) = (url.trim().trim_end_matches('/'), Site::host(url)?);
        let path = url.splitn(4, '/').nth(3).unwrap_or_default();
        // Git compares prefixes, so a host ends in a slash. A path may be a whole repository's, and cannot.
        let end = if path.is_empty() { "/" } else { "" };
        for written in [format!("{url}{end}"), format!("ssh://git@{host}/{path}"), format!("git@{host}:{path}")] {
            let count: usize =
                self.env.get("GIT_CONFIG_COUNT").map_or(Ok(0), |n| n.parse()).context("GIT_CONFIG_COUNT")?;
            self.env.insert(format!("GIT_CONFIG_KEY_{count}"), format!("url.{inside}{end}.insteadOf"));
            self.env.insert(format!("GIT_CONFIG_VALUE_{count}"), written);
            self.env.insert("GIT_CONFIG_COUNT".into(), (count + 1).to_string());
        }
        Ok(())
    }

    async fn github(
        &mut self,
        name: &str,
        host: Option<&str>,
        from: Option<Source>,
        fetcher: &Fetcher<'_>,
    ) -> Result<()> {
        let url = format!("https://{}", host.unwrap_or("github.com"));
        let host = Site::host(&url)?;
        let is_cloud = host == "github.com" || host.ends_with(".ghe.com");
        let variables =
            if is_cloud { ["GH_TOKEN", "GITHUB_TOKEN"] } else { ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"] };
        let set = variables.iter().find(|name| fetcher.variable(name).is_some());
        let token = match from.or(set.map(|name| Source::Env(name.to_string()))) {
            Some(source) => fetcher.text(&source).await?,
            None => {
                let printed = fetcher.run("`gh auth token`", &["gh", "auth", "token", "--hostname", &host], "").await;
                let hint = format!("sign in with `gh auth login`, or set {}", variables[0]);
                String::from_utf8_lossy(&printed.map_err(|error| error.hint(hint))?).trim().into()
            }
        };
        let apis = match is_cloud {
            true => vec![format!("https://api.{host}"), format!("https://uploads.{host}")],
            false => vec![url.clone()],
        };
        // Of two sites for one path, the first has a request that both would take.
        self.git(name, &url, "x-access-token", &token)?;
        for api in apis {
            self.site(name, &api, false, ("authorization", format!("token {token}")), &[&token])?;
        }
        let settings = format!("version: \"1\"\nhttp_unix_socket: {SOCKET_INSIDE}\n");
        let file = MemoryFile { name: "gh/config.yml".into(), content: Bytes(settings.into()), link: None };
        self.set("GH_CONFIG_DIR", file.path().with_file_name("").to_string_lossy().into())?;
        self.set("GH_NO_UPDATE_NOTIFIER", "1".into())?;
        self.set(variables[0], PLACEHOLDER.into())?;
        self.env.entry("GH_HOST".into()).or_insert(host);
        self.files.push(file);
        self.socket = true;
        Ok(())
    }
}

/// The user name and password that the owner's own credential helper has for `url`.
async fn ask_git(url: &str, user: Option<String>, fetcher: &Fetcher<'_>) -> Result<(String, String)> {
    let user = user.map(|user| format!("username={}\n", Inert::line(&user))).unwrap_or_default();
    let question = format!("url={}\n{user}\n", url.trim());
    let printed = fetcher.run("`git credential fill`", &["git", "credential", "fill"], &question).await;
    let printed =
        printed.map_err(|error| error.hint("fetch from that host once yourself, with a credential helper set"))?;
    let printed = String::from_utf8_lossy(&printed);
    let field = |name| printed.lines().find_map(|line| line.strip_prefix(name)).map(String::from);
    field("username=").zip(field("password=")).ok_or_else(|| Error::denied("git's credential helper gave no password"))
}
