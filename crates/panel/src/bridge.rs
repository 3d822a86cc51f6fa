//! One WebSocket is one connection to the server, with a message for each line.

use errand_api::rpc::{self, REQUEST_BYTES};
use errand_api::{Answer, Apply, ListAgents, Method, Origin, StartTask, Submit};
use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};

/// Returns when either side hangs up.
pub async fn carry(page: impl AsyncRead + AsyncWrite + Unpin, mut server: UnixStream, origin: &Origin) {
    let limits = WebSocketConfig::default().max_message_size(Some(REQUEST_BYTES)).max_frame_size(Some(REQUEST_BYTES));
    let (mut to_page, mut from_page) = WebSocketStream::from_raw_socket(page, Role::Server, Some(limits)).await.split();
    let (from_server, mut to_server) = server.split();
    let calls = async {
        while let Some(Ok(message)) = from_page.next().await {
            if let Message::Text(call) = message {
                to_server.write_all(&complete(&call, origin)?).await.ok()?;
            }
        }
        Some(())
    };
    let replies = async {
        let mut lines = BufReader::with_capacity(64 << 10, from_server).lines();
        while let Ok(Some(line)) = lines.next_line().await {
            to_page.send(Message::text(line)).await.ok()?;
        }
        Some(())
    };
    tokio::select! {
        _ = calls => {}
        _ = replies => {}
    }
}

/// Adds what the command line would send of its environment. It holds keys, so the page does not have it (P5).
fn complete(call: &str, origin: &Origin) -> Option<Vec<u8>> {
    let mut call: Value = serde_json::from_str(call).ok()?;
    let method = call["method"].as_str()?.to_owned();
    let params = call.get_mut("params").and_then(Value::as_object_mut);
    match (&*method, params) {
        (StartTask::NAME, Some(params)) => {
            let cwd = params.get("origin").and_then(|asked| asked["cwd"].as_str()).unwrap_or_default();
            let own = origin.env.get("HOME").zip(cwd.strip_prefix("~/").or((cwd == "~").then_some("")));
            let cwd = own.map_or_else(|| origin.cwd.join(cwd), |(home, rest)| origin.cwd.join(home).join(rest));
            params.insert("origin".into(), json!(Origin { cwd, ..origin.clone() }));
        }
        (Submit::NAME | Answer::NAME | Apply::NAME | ListAgents::NAME, Some(params)) => {
            params.insert("env".into(), json!(origin.env));
        }
        _ => {}
    }
    rpc::line(&call).ok()
}
