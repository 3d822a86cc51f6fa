//! Routes: a fixed upstream and its key, which is added on the way out (P5).

use std::sync::Arc;

use errand_api::{Destination, Error, Result, Secret};
use hyper::body::Incoming;
use hyper::header::{self, HeaderMap, HeaderName, HeaderValue};
use hyper::{Method, Request, StatusCode, Uri};
use serde::{Deserialize, Serialize};

use super::complaint::Complaint;
use super::proxy::{self, Client, Refusal, Reply};
use super::usage::Tally;
use super::{Egress, Mask, Traffic, dial};

/// Headers that carry a credential, or that could make a gateway take the request for another.
#[rustfmt::skip]
const DROPPED: &[&str] = &[
    "authorization", "x-api-key", "x-goog-api-key", "api-key", "cookie", "range", "forwarded", "x-forwarded-host",
    "x-http-method", "x-http-method-override", "x-method-override", "x-original-url", "x-rewrite-url",
    "chatgpt-account-id",
];

/// A shorter key is a placeholder such as `ollama`, and masking that in a good reply would spoil the model's words.
const SHORTEST_KEY: usize = 12;

/// Decides which paths are for inference, and how usage is read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    Anthropic,
    OpenAi,
    Gemini,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Credential {
    Bearer(Secret),
    Header {
        name: String,
        value: Secret,
    },
    /// A subscription's token that is never renewed.
    Token(Access),
    /// The owner's login, whose token the [`Observer`](super::Observer) gives for each request.
    Login,
    /// For a server that needs none.
    None,
}

/// A subscription's bearer token, and the headers that go with it. They add to those that the agent sends.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Access {
    pub token: Secret,
    pub headers: Vec<(String, String)>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Route {
    pub name: String,
    pub protocol: Protocol,
    /// The base URL. The path of a request, after the route's name, is added to it.
    pub upstream: String,
    pub credential: Credential,
}

#[derive(Debug, PartialEq)]
enum Call {
    /// Asks the model for a reply.
    Generate,
    /// Counts tokens or lists models.
    Side,
}

impl Protocol {
    fn call(self, method: &Method, path: &str) -> Option<Call> {
        let plain = |part: &&str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_.:".contains(&b))
        };
        let parts: Vec<_> = path.split('/').collect();
        let parts = match &parts[..] {
            all if !all.iter().all(plain) => return None,
            ["v1" | "v1beta" | "v1alpha", rest @ ..] | rest => rest,
        };
        match (self, method.as_str(), parts) {
            (Self::Anthropic, "POST", ["messages"])
            | (Self::OpenAi, "POST", ["responses"] | ["responses", "compact"] | ["chat", "completions"]) => {
                Some(Call::Generate)
            }
            (Self::Anthropic, "POST", ["messages", "count_tokens"])
            | (Self::OpenAi, "POST", ["embeddings"] | ["responses", "input_tokens"])
            | (_, "GET", ["models"] | ["models", _]) => Some(Call::Side),
            (Self::Gemini, "POST", ["models", call]) => match call.split_once(':')?.1 {
                "generateContent" | "streamGenerateContent" => Some(Call::Generate),
                "countTokens" | "embedContent" | "batchEmbedContents" => Some(Call::Side),
                _ => None,
            },
            _ => None,
        }
    }
}

impl Credential {
    /// Keys are often pasted with a line end.
    pub fn key(&self) -> &str {
        match self {
            Self::Bearer(key) | Self::Header { value: key, .. } | Self::Token(Access { token: key, .. }) => {
                key.expose().trim()
            }
            Self::Login | Self::None => "",
        }
    }

    fn header(&self) -> Result<Option<(HeaderName, HeaderValue)>> {
        let (name, value) = match self {
            Self::Bearer(_) | Self::Token(_) => ("authorization", format!("Bearer {}", self.key())),
            Self::Header { name, .. } => (name.as_str(), self.key().to_owned()),
            Self::Login | Self::None => return Ok(None),
        };
        sensitive(name, &value).map(Some).ok_or_else(|| {
            Error::invalid("the model's key, or its header's name, has a character that HTTP cannot carry")
                .hint("set the key again, on one line")
        })
    }

    fn sign(&self, headers: &mut HeaderMap) -> Result<()> {
        unsign(headers);
        headers.extend(self.header()?);
        if let Self::Token(access) = self {
            for (name, value) in &access.headers {
                let sent = headers.get_all(name).iter().filter_map(|sent| sent.to_str().ok());
                let all: Vec<_> = sent.flat_map(|sent| sent.split(',')).filter(|sent| sent.trim() != value).collect();
                if let Some((name, joined)) = sensitive(name, &[&all[..], &[value]].concat().join(",")) {
                    headers.insert(name, joined);
                }
            }
        }
        Ok(())
    }
}

pub(super) fn sensitive(name: &str, value: &str) -> Option<(HeaderName, HeaderValue)> {
    let mut value = HeaderValue::try_from(value).ok()?;
    value.set_sensitive(true);
    Some((name.try_into().ok()?, value))
}

/// Readies a request for errand's credential, and for a reply that is read on its way back.
pub(super) fn unsign(headers: &mut HeaderMap) {
    DROPPED.iter().for_each(|name| drop(headers.remove(*name)));
    headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
}

impl Route {
    pub fn check(&self) -> Result<()> {
        if self.name.is_empty() || !self.name.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b)) {
            return Err(Error::invalid(format_args!("{:?} cannot name a route", self.name))
                .hint("use letters, digits, `-` and `_`"));
        }
        self.credential.header()?;
        self.base().map(drop)
    }

    /// The error leaves the URL out, as it may hold a password.
    fn base(&self) -> Result<(Destination, bool, String)> {
        dial::base(&self.upstream).ok_or_else(|| {
            Error::invalid(format_args!("the base URL of the model route `{}` is not valid", self.name))
                .hint("give an http:// or https:// URL with no user name or query, such as https://api.anthropic.com")
        })
    }
}

impl Egress {
    pub(super) async fn route(
        self: &Arc<Self>,
        mut request: Request<Incoming>,
        client: &mut Client,
    ) -> Result<Reply, Refusal> {
        let uri = request.uri().clone();
        let named = uri.path().strip_prefix("/route/").and_then(|rest| rest.split_once('/'));
        let (route, path) = named
            .and_then(|(name, path)| Some((self.rules.routes.iter().find(|route| route.name == name)?, path)))
            .ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, "this sandbox has no such model route"))?;
        let call = (route.protocol.call(request.method(), path))
            .ok_or_else(|| Refusal::new(StatusCode::FORBIDDEN, "a model route carries only requests for inference"))?;
        let fail = |cause: String| {
            let refusal = Refusal::new(StatusCode::BAD_GATEWAY, &cause);
            if call == Call::Generate {
                self.observer.saw(Traffic::Unreachable { route: route.name.clone(), cause });
            }
            refusal
        };

        let (to, secure, base) = route.base().map_err(|error| fail(error.message))?;
        let credential = match &route.credential {
            Credential::Login => {
                &Credential::Token(self.observer.access(None).await.map_err(|error| fail(error.message))?)
            }
            fixed => fixed,
        };
        proxy::address(&mut request, &format!("{base}/{path}{}", query(&uri)), &to, secure)?;
        credential.sign(request.headers_mut()).map_err(|error| fail(error.message))?;

        let in_flight = self.in_flight.subscribe();
        self.observer.saw(Traffic::Allowed(to.to_string()));
        let sent = client.send(format!("route {}", route.name), request, self.open(&to, secure)).await;
        let response = sent.map_err(|cause| fail(format!("cannot reach {to}: {cause}")))?;
        let (status, key) = (response.status(), credential.key());
        if status.is_redirection() {
            return Err(fail(format!("{to} answered {status}, and a route follows no redirect")));
        }
        // Every agent tries again after a 503, which saves keeping each request in memory for a second try.
        if status == StatusCode::UNAUTHORIZED && route.credential == Credential::Login && call == Call::Generate {
            self.observer.access(Some(Secret::new(key))).await.map_err(|error| fail(error.message))?;
            return Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "the login has just been renewed; try again"));
        }

        let mask = Mask::new((!status.is_success() || key.len() >= SHORTEST_KEY).then_some(key));
        let tally = status.is_success().then(|| Tally::new(route.protocol));
        let complaint = (call == Call::Generate && !status.is_success()).then(|| Complaint {
            observer: self.observer.clone(),
            route: route.name.clone(),
            status: status.as_u16(),
            body: Vec::new(),
        });
        let reply = self.relay(response, mask, tally, complaint, Some(in_flight));
        let reply = reply.ok_or_else(|| fail(format!("{to} compressed its reply unasked")))?;
        if call == Call::Generate && status.is_success() {
            self.observer.saw(Traffic::Answered {
                route: route.name.clone(),
                status: status.as_u16(),
                complaint: None,
            });
        }
        Ok(reply)
    }
}

/// The parameters that inference takes. Others can carry a key or override the method.
fn query(uri: &Uri) -> String {
    let known = |pair: &&str| {
        matches!(pair.split('=').next(), Some("alt" | "beta" | "api-version" | "client_version" | "limit"))
    };
    let kept: Vec<_> = uri.query().unwrap_or_default().split('&').filter(known).collect();
    if kept.is_empty() { String::new() } else { format!("?{}", kept.join("&")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn p5_only_inference_paths_pass() {
        let post = |protocol: Protocol, path| protocol.call(&Method::POST, path);
        assert_eq!(post(Protocol::Anthropic, "v1/messages"), Some(Call::Generate));
        assert_eq!(post(Protocol::OpenAi, "responses"), Some(Call::Generate));
        assert_eq!(post(Protocol::Gemini, "v1beta/models/gemini-3.1:countTokens"), Some(Call::Side));
        for path in ["v1/files", "v1/messages/batches", "v1/messages/", "v1//messages", "v1/responses", "", "v1"] {
            assert_eq!(post(Protocol::Anthropic, path), None, "{path}");
        }
        for path in ["v1/models/..", "v1/models/%2e%2e", "v1/models/a%2f..%2ffiles", "v1/models/a/b", "v1/messages"] {
            assert_eq!(Protocol::Anthropic.call(&Method::GET, path), None, "{path}");
        }
    }

    #[test]
    fn a_bad_route_is_refused_without_repeating_its_secrets() {
        let check = |upstream: &str, key| {
            let credential = Credential::Bearer(Secret::new(key));
            Route { name: "a".into(), protocol: Protocol::OpenAi, upstream: upstream.into(), credential }.check()
        };
        assert_eq!(check("https://a.test/v1/", "hush\r\n"), Ok(()));
        assert_eq!(check("http://[::1]:8080", "hush"), Ok(()));
        for url in
            ["", "a.test", "ftp://a.test", "https://u:hush@a.test", "https://a.test?k=hush", "http://a.test:99999"]
        {
            assert!(!format!("{:?}", check(url, "k").expect_err(url)).contains("hush"));
        }
        assert!(!format!("{:?}", check("https://a.test", "hush\nx: y").unwrap_err()).contains("hush"));
    }
}
