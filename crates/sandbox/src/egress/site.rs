//! Sites: an origin whose requests get a credential on the way out (P5).
//!
//! A program asks for the site in plain HTTP, and the proxy adds both TLS and the credential. So the secret never
//! enters, and the sandbox needs no certificate of errand's. A redirect goes back to the program, which has nothing to
//! carry to the next host.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;

use errand_api::{Context, Destination, Error, Result, Secret};
use hyper::body::Incoming;
use hyper::header::{self, HeaderName, HeaderValue};
use hyper::{Method, Request, StatusCode, Uri};
use serde::{Deserialize, Serialize};
use tokio::net::UnixListener;

use super::proxy::{self, Client, Door, Refusal, Reply};
use super::{Egress, Mask, Traffic, dial, route};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Site {
    /// The credential's name.
    pub name: String,
    /// An origin, and the path beneath which the credential is added.
    pub url: String,
    /// Whether it is only for git's own requests, as the same password may open the host's API.
    pub only_git: bool,
    pub header: String,
    pub value: Secret,
    /// What is masked in replies.
    pub secrets: Vec<Secret>,
}

impl Site {
    pub fn check(&self) -> Result<()> {
        self.signature()?;
        self.base().map(drop)
    }

    /// Where a program in the sandbox finds it, with no final slash.
    pub fn url_inside(&self) -> Result<String> {
        let (to, secure, path) = self.base()?;
        Ok(format!("http://{}{path}", self.authority_inside(&to, secure)))
    }

    /// Refuses a URL that cannot be a site's.
    pub fn host(url: &str) -> Result<String> {
        Self::split(url).map(|(to, ..)| to.host())
    }

    fn split(url: &str) -> Result<(Destination, bool, String)> {
        dial::base(url).filter(|(to, secure, _)| *secure || dial::is_loopback(to)).ok_or_else(|| {
            Error::invalid("its URL is not valid")
                .hint("give an https:// URL with no user name or query; http:// is only for this machine")
        })
    }

    fn base(&self) -> Result<(Destination, bool, String)> {
        Self::split(&self.url)
    }

    /// Programs go round the proxy for loopback, so such a site gets a name.
    fn authority_inside(&self, to: &Destination, secure: bool) -> String {
        match dial::is_loopback(to) {
            true => format!("port-{}.errand.invalid", to.port()),
            false => proxy::authority(to, secure),
        }
    }

    fn signature(&self) -> Result<(HeaderName, HeaderValue)> {
        route::sensitive(&self.header, self.value.expose()).ok_or_else(|| {
            Error::invalid("it, or its header's name, has a character that HTTP cannot carry")
                .hint("keep it to one line")
        })
    }

    /// The length of its path, if this request is for it. The longest path wins.
    fn takes(&self, uri: &Uri) -> Option<usize> {
        let (to, secure, base) = self.base().ok()?;
        let rest = uri.path().strip_prefix(&base)?;
        // Git may add `.git` to the name of a repository.
        let rest = if self.only_git { rest.trim_prefix(".git") } else { rest };
        let is_git = ["/info/refs", "/git-upload-pack", "/git-receive-pack"].iter().any(|end| rest.ends_with(end))
            || rest.contains("/info/lfs/");
        (uri.authority()?.as_str().eq_ignore_ascii_case(&self.authority_inside(&to, secure))
            && (rest.is_empty() || rest.starts_with('/'))
            && (is_git || !self.only_git)
            && (base.is_empty() && !self.only_git || is_plain(rest)))
        .then_some(base.len())
    }
}

/// Whether every server takes this path for what it seems to be.
fn is_plain(path: &str) -> bool {
    let path = path.to_ascii_lowercase();
    !["/..", "\\", ";", "%2e", "%2f", "%5c", "%25", "%3f", "%23", "%3b"].iter().any(|trick| path.contains(trick))
}

impl Egress {
    /// Serves plain HTTP on a Unix socket as if it were HTTPS, which is how the GitHub CLI uses one. It goes on until
    /// it is dropped.
    pub async fn serve_socket(self: Arc<Self>, listener: OwnedFd) -> Result<()> {
        rustix::io::ioctl_fionbio(&listener, true).context("cannot serve the sandbox's socket")?;
        let open = |copy: OwnedFd| UnixListener::from_std(copy.into());
        let next = |listener: &UnixListener, context: &mut std::task::Context<'_>| {
            listener.poll_accept(context).map_ok(|(client, _)| client)
        };
        crate::listener::accept_with(listener.as_fd(), open, next, |client| {
            let egress = self.clone();
            async move { drop(egress.talk(client, Door::Socket).await) }
        })
        .await;
        Ok(())
    }

    pub(super) fn site(&self, uri: &Uri) -> Option<&Site> {
        let taken = self.rules.sites.iter().rev().filter_map(|site| Some((site.takes(uri)?, site)));
        taken.max_by_key(|(length, _)| *length).map(|(_, site)| site)
    }

    pub(super) async fn visit(
        &self,
        site: &Site,
        mut request: Request<Incoming>,
        client: &mut Client,
    ) -> Result<Reply, Refusal> {
        if request.method() == Method::TRACE {
            return Err(Refusal::new(StatusCode::FORBIDDEN, "TRACE would echo the credential"));
        }
        let bad = |error: Error| Refusal::new(StatusCode::BAD_GATEWAY, error);
        let ((to, secure, _), (name, value)) = (site.base().map_err(bad)?, site.signature().map_err(bad)?);
        let scheme = request.uri().scheme_str().unwrap_or("http").to_owned();
        let target = request.uri().path_and_query().map_or("/", |path| path.as_str()).to_owned();
        proxy::address(&mut request, &target, &to, secure)?;
        route::unsign(request.headers_mut());
        request.headers_mut().insert(name, value);

        self.observer.saw(Traffic::Allowed(to.to_string()));
        let sent = client.send(format!("site {secure} {to}"), request, self.open(&to, secure)).await;
        let mut response = sent.map_err(|cause| proxy::unreachable(&to, &cause))?;
        // Git would ask its terminal for a password, and wait.
        if site.only_git && response.status() == StatusCode::UNAUTHORIZED {
            let refused = format_args!("{} refused the credential `{}`", to.host(), site.name);
            return Err(Refusal::new(StatusCode::FORBIDDEN, refused));
        }
        let outside = format!("{}://{}/", if secure { "https" } else { "http" }, proxy::authority(&to, secure));
        if let Some(location) = response.headers_mut().get_mut(header::LOCATION)
            && let Some(rest) = location.to_str().ok().and_then(|url| url.strip_prefix(&outside))
            && let Ok(inside) = format!("{scheme}://{}/{rest}", site.authority_inside(&to, secure)).try_into()
        {
            *location = inside;
        }
        let mask = Mask::new(site.secrets.iter().map(Secret::expose));
        self.relay(response, mask, None, None, None)
            .ok_or_else(|| Refusal::new(StatusCode::BAD_GATEWAY, format_args!("{to} compressed its reply unasked")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn p5_a_site_takes_only_its_own_origin_and_path() {
        let (name, header, value) = ("a".to_owned(), "cookie".to_owned(), Secret::new("a=b"));
        let url = "https://git.test/team/".into();
        let site = Site { name, url, only_git: true, header, value, secrets: Vec::new() };
        let takes = |url: &str| site.takes(&url.parse().unwrap()).is_some();
        assert_eq!(site.url_inside().unwrap(), "http://git.test/team");
        assert!(takes("http://git.test/team/app.git/info/refs?service=git-upload-pack"));
        assert!(takes("http://GIT.test/team/my%20app/git-receive-pack"));
        for url in [
            "http://git.test/teammate/app/info/refs",
            "http://git.test/team/../other/info/refs",
            "http://git.test/team/%2E%2E/other/info/refs",
            "http://git.test/team/settings?/info/refs",
            "http://git.test:8080/team/app/info/refs",
            "http://git.test.example/team/app/info/refs",
            "http://git.test@other.test/team/app/info/refs",
        ] {
            assert!(!takes(url), "{url}");
        }
        assert!(Site::host("http://git.test").is_err() && Site::host("http://localhost:3000").is_ok());
    }
}
