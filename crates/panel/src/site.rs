//! The HTTP side: the page's files, three small calls, and the way onto the WebSocket.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Instant;

use errand_api::{Client, Context, Error, ErrorKind, Origin, Result};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::header::{CONTENT_TYPE, HeaderValue, SEC_WEBSOCKET_PROTOCOL};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio::task::spawn_local;
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;

use crate::desktop::Viewer;
use crate::{Panel, bridge};

type Response = hyper::Response<Full<Bytes>>;

const BODY_BYTES: usize = 4096;

/// With no policy for trusted types, no string can become markup or script, whatever the page's code does (P10).
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; worker-src 'none'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; \
    trusted-types 'none'; connect-src 'self'";

const HEADERS: [(&str, &str); 5] = [
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
];

macro_rules! files {
    ($($kind:literal: $($name:literal),+;)+) => {
        &[$($(($name, $kind, include_bytes!(concat!("../dist/", $name))),)+)+]
    };
}

static FILES: &[(&str, &str, &[u8])] = files! {
    "text/html; charset=utf-8": "index.html";
    "text/javascript; charset=utf-8": "index.js", "screen.js", "syntax.js";
    "text/css; charset=utf-8": "style.css";
    "image/svg+xml": "icon.svg";
    "text/plain; charset=utf-8": "licenses.txt";
};

pub async fn converse(panel: Rc<Panel>, socket: TcpStream, peer: SocketAddr) {
    let _ = socket.set_nodelay(true);
    let service = service_fn(|request| async {
        let mut response = route(&panel, request, peer).await.unwrap_or_else(refusal);
        let headers = response.headers_mut();
        for (name, value) in HEADERS {
            headers.insert(name, HeaderValue::from_static(value));
        }
        // Not every browser counts a WebSocket as `self`.
        if let Ok(policy) = format!("{POLICY} ws://{}", panel.gate.address()).parse() {
            headers.insert("content-security-policy", policy);
        }
        Ok::<_, Infallible>(response)
    });
    let _ = http1::Builder::new()
        .timer(TokioTimer::new())
        .serve_connection(TokioIo::new(socket), service)
        .with_upgrades()
        .await;
}

async fn route(panel: &Rc<Panel>, request: Request<Incoming>, peer: SocketAddr) -> Result<Response> {
    panel.gate.check_site(&request)?;
    let signed_in = panel.gate.check_token(request.headers());
    match (request.method().as_str(), request.uri().path()) {
        ("POST", "/login") => {
            let Login { code } = body(request).await?;
            Ok(reply(&json!({ "token": panel.gate.redeem(&code, peer, Instant::now())? })))
        }
        ("POST", "/session") => {
            signed_in.and_then(|()| panel.connect())?;
            let Origin { cwd, env, .. } = &panel.origin;
            Ok(reply(&json!({ "cwd": cwd, "home": env.get("HOME"), "session": panel.home.session })))
        }
        ("POST", "/open") => {
            signed_in?;
            let Open { id, with } = body(request).await?;
            Ok(reply(&json!(panel.desktop.open(Client::new(panel.connect()?), id, with).await?)))
        }
        ("GET", "/api") => signed_in.and_then(|()| upgrade(panel, request)),
        ("GET" | "HEAD", path) => {
            let name = if path == "/" { "index.html" } else { path.trim_start_matches('/') };
            let file = FILES.iter().find(|(known, ..)| *known == name);
            let (_, kind, content) = file.ok_or_else(|| Error::not_found("there is no such page"))?;
            Ok(respond(kind, Bytes::from_static(content)))
        }
        _ => Err(Error::not_found("there is no such call")),
    }
}

#[derive(Deserialize)]
struct Login {
    code: String,
}

/// The page names a task and nothing else: neither a path nor a program.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Open {
    id: String,
    with: Viewer,
}

async fn body<T: DeserializeOwned>(request: Request<Incoming>) -> Result<T> {
    let bytes = Limited::new(request.into_body(), BODY_BYTES).collect().await.map_err(Error::invalid)?;
    serde_json::from_slice(&bytes.to_bytes()).map_err(|cause| Error::invalid(format!("bad request: {cause}")))
}

fn upgrade(panel: &Rc<Panel>, request: Request<Incoming>) -> Result<Response> {
    let mut response = create_response_with_body(&request, Full::default).map_err(Error::invalid)?;
    response.headers_mut().insert(SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static("errand"));
    let server = panel.connect()?;
    let server = server.set_nonblocking(true).and_then(|()| server.try_into()).context("cannot reach the server")?;
    let panel = Rc::clone(panel);
    spawn_local(async move {
        if let Ok(page) = hyper::upgrade::on(request).await {
            bridge::carry(TokioIo::new(page), server, &panel.origin).await;
        }
    });
    Ok(response)
}

fn respond(kind: &'static str, content: Bytes) -> Response {
    let mut response = Response::new(Full::new(content));
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(kind));
    response
}

fn reply(value: &Value) -> Response {
    respond("application/json", value.to_string().into())
}

fn refusal(error: Error) -> Response {
    let mut response = reply(&json!(error));
    *response.status_mut() = match error.kind {
        ErrorKind::Denied => StatusCode::FORBIDDEN,
        ErrorKind::NotFound => StatusCode::NOT_FOUND,
        ErrorKind::Invalid | ErrorKind::Limit => StatusCode::BAD_REQUEST,
        ErrorKind::Conflict => StatusCode::CONFLICT,
        _ => StatusCode::SERVICE_UNAVAILABLE,
    };
    response
}
