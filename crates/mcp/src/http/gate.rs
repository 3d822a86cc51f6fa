//! What a request passes before the protocol sees it: its names, its token, and the bounds on its body.

use std::collections::HashMap;
use std::convert::Infallible;
use std::hash::{BuildHasher, RandomState};
use std::net::IpAddr;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use errand_api::{Error, ErrorKind};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Bytes, Incoming};
use hyper::header::{AUTHORIZATION, CONNECTION, CONTENT_TYPE, HeaderName, HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE};
use hyper::{HeaderMap, Request, StatusCode};
use rmcp::model::{ClientJsonRpcMessage, ClientNotification, ClientRequest, ErrorCode, RequestId};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::sync::{Notify, Semaphore};

use super::PATH;
use super::seats::Seat;
use super::site::Names;
use crate::Bridge;
use crate::handler::Handler;
use crate::link::Link;
use crate::message::{self, MESSAGE_BYTES, REFUSED, Refusal};

const SESSION: HeaderName = HeaderName::from_static("mcp-session-id");
/// Only a few bodies that are longer than this are read at a time, which bounds memory.
const LONG_BODY: usize = 256 << 10;
const MOST_LONG_BODIES: usize = 8;
const BODY_TIME: Duration = Duration::from_mins(1);

type Response = hyper::Response<BoxBody<Bytes, Infallible>>;
/// A token's name, what its client calls its session, and a request's id.
type CallKey = (String, Option<HeaderValue>, RequestId);

/// Goes with a request to its handler.
pub struct Admitted {
    link: Mutex<Option<Link>>,
    pub cancelled: Notify,
}

impl Admitted {
    pub fn take_link(&self) -> Option<Link> {
        self.link.lock().ok()?.take()
    }
}

pub struct Gate {
    bridge: Arc<Bridge>,
    names: Names,
    protocol: StreamableHttpService<Handler, NeverSessionManager>,
    long_bodies: Semaphore,
    /// Clients of the revisions before 2026 cancel a call with a second request.
    calls: Mutex<HashMap<CallKey, Weak<Admitted>>>,
}

impl Gate {
    pub fn new(bridge: Arc<Bridge>, names: Names) -> Self {
        // `Names` checks hosts, before a token is looked at.
        let config = StreamableHttpServerConfig::default()
            .disable_allowed_hosts()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .with_sse_keep_alive(None)
            .with_max_request_body_bytes(MESSAGE_BYTES);
        let shared = Arc::clone(&bridge);
        let handler = move || Ok(Handler::new(Arc::clone(&shared), None));
        let protocol = StreamableHttpService::new(handler, Arc::default(), config);
        Self { bridge, names, protocol, long_bodies: Semaphore::new(MOST_LONG_BODIES), calls: Mutex::default() }
    }

    pub async fn answer(&self, request: Request<Incoming>, local: IpAddr, seat: &Seat) -> Response {
        self.pass(request, local, seat).await.unwrap_or_else(|(status, refusal)| refuse(status, &refusal))
    }

    async fn pass(&self, request: Request<Incoming>, local: IpAddr, seat: &Seat) -> Result<Response, Refused> {
        let (mut head, body) = request.into_parts();
        self.names.check(&head.headers, local).map_err(|error| refused(StatusCode::FORBIDDEN, error))?;
        if head.uri.path().trim_suffix('/') != PATH {
            return Err(refused(StatusCode::NOT_FOUND, Error::not_found(format!("the MCP endpoint is {PATH}"))));
        }
        let link = self.authenticate(&head.headers, seat).await.map_err(|error| match error.kind {
            ErrorKind::Denied => refused(StatusCode::UNAUTHORIZED, error),
            ErrorKind::Limit => refused(StatusCode::TOO_MANY_REQUESTS, error),
            // The cause may name the owner's files, and the caller is still a stranger.
            _ => {
                eprintln!("errand: {}", errand_api::Inert::line(&error.message));
                refused(StatusCode::SERVICE_UNAVAILABLE, Error::failed("errand's server does not answer"))
            }
        })?;
        let late = |_| refused(StatusCode::REQUEST_TIMEOUT, Error::limit("the body took over a minute"));
        let body = tokio::time::timeout(BODY_TIME, self.read(body)).await.map_err(late)??;

        let (name, session) = (link.name().to_owned(), head.headers.get(SESSION).cloned());
        let admitted = Arc::new(Admitted { link: Mutex::new(Some(link)), cancelled: Notify::new() });
        let mut initializes = false;
        if head.method == hyper::Method::POST {
            let message = message::decode(&body).map_err(|refusal| (StatusCode::BAD_REQUEST, refusal))?;
            if !head.headers.contains_key("mcp-protocol-version") {
                message::refuse_probe(&message).map_err(|refusal| (StatusCode::OK, refusal))?;
            }
            initializes = matches!(&message, ClientJsonRpcMessage::Request(first)
                if matches!(first.request, ClientRequest::InitializeRequest(_)));
            self.track(message, |id| (name, session, id), &admitted);
        }
        head.extensions.insert(admitted);
        let mut response = self.protocol.handle(Request::from_parts(head, Full::new(body))).await;
        if initializes {
            // It is never looked up. It only keeps apart the request ids of clients that share a token.
            response.headers_mut().insert(SESSION, RandomState::new().hash_one(()).into());
        }
        Ok(response)
    }

    async fn authenticate(&self, headers: &HeaderMap, seat: &Seat) -> errand_api::Result<Link> {
        let value = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let (_, token) = value.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).ok_or_else(|| {
            Error::denied("a token is needed").hint("send `Authorization: Bearer TOKEN`; `errand token add` makes one")
        })?;
        let link = Link::for_token(&self.bridge, token.trim()).await?;
        seat.claim(link.name()).map(|()| link)
    }

    async fn read(&self, mut body: Incoming) -> Result<Bytes, Refused> {
        // A client that is cut off while it sends never sees the reply, so a body is read somewhat past the limit.
        const DRAINED: u64 = 4 * MESSAGE_BYTES as u64;
        let (mut bytes, mut length, mut turn) = (Vec::new(), 0, None);
        while length + body.size_hint().lower() <= DRAINED {
            let Some(frame) = body.frame().await else { break };
            let broken = |cause| refused(StatusCode::BAD_REQUEST, Error::invalid(format!("the body is cut: {cause}")));
            let data = frame.map_err(broken)?.into_data().unwrap_or_default();
            length += data.len() as u64;
            if length > LONG_BODY as u64 && turn.is_none() {
                turn = self.long_bodies.acquire().await.ok();
            }
            if length <= MESSAGE_BYTES as u64 {
                bytes.extend_from_slice(&data);
            }
        }
        if length + body.size_hint().lower() > MESSAGE_BYTES as u64 {
            return Err((StatusCode::PAYLOAD_TOO_LARGE, Refusal::too_large(&bytes)));
        }
        Ok(bytes.into())
    }

    fn track(&self, message: ClientJsonRpcMessage, key: impl FnOnce(RequestId) -> CallKey, admitted: &Arc<Admitted>) {
        let Ok(mut calls) = self.calls.lock() else { return };
        calls.retain(|_, call| call.strong_count() > 0);
        match message {
            ClientJsonRpcMessage::Request(request) => drop(calls.insert(key(request.id), Arc::downgrade(admitted))),
            ClientJsonRpcMessage::Notification(notice) => {
                if let ClientNotification::CancelledNotification(cancel) = notice.notification
                    && let Some(call) = cancel.params.request_id.and_then(|id| calls.get(&key(id))?.upgrade())
                {
                    call.cancelled.notify_one();
                }
            }
            _ => {}
        }
    }
}

type Refused = (StatusCode, Refusal);

fn refused(status: StatusCode, error: Error) -> Refused {
    let code = if status == StatusCode::BAD_REQUEST { ErrorCode::INVALID_REQUEST } else { REFUSED };
    let hint = error.hint.map_or_default(|hint| format!("; {hint}"));
    (status, Refusal::new(code, error.message + &hint))
}

fn refuse(status: StatusCode, refusal: &Refusal) -> Response {
    let mut response = Response::new(Full::from(refusal.to_json().to_string()).boxed());
    *response.status_mut() = status;
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    headers.insert(CONNECTION, HeaderValue::from_static("close"));
    if status == StatusCode::UNAUTHORIZED {
        headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer realm=\"errand\""));
    } else if status == StatusCode::TOO_MANY_REQUESTS {
        // Only the server knows when the token's rate allows another request, and its hint says so.
        let seconds = refusal.error.message.strip_suffix(" s").and_then(|text| text.rsplit(' ').next()?.parse().ok());
        headers.insert(RETRY_AFTER, seconds.unwrap_or(1_u32).into());
    }
    response
}
