//! Bytes from a client → a message that is safe to handle, or the protocol's error.

use errand_api::rpc::{MOST_VALUES, count_values};
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, ErrorCode, ErrorData, GetMeta, RequestId};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

/// Holds the largest file that can be written, even if each letter is spelled as an escape.
pub const MESSAGE_BYTES: usize = 16 << 20;
/// JSON-RPC leaves this code to servers.
pub const REFUSED: ErrorCode = ErrorCode(-32000);

pub struct Refusal {
    id: Option<RequestId>,
    pub error: Box<ErrorData>,
}

impl Refusal {
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { id: None, error: ErrorData::new(code, message.into(), None).into() }
    }

    /// With the request's id, if that is among the bytes, so that its sender stops waiting.
    fn of(self, bytes: &[u8]) -> Self {
        Self { id: find_id(bytes), ..self }
    }

    pub fn too_large(start: &[u8]) -> Self {
        Self::new(ErrorCode::INVALID_REQUEST, format!("a message holds at most {} MiB", MESSAGE_BYTES >> 20)).of(start)
    }

    pub fn to_json(&self) -> Value {
        json!({ "jsonrpc": "2.0", "id": self.id, "error": self.error })
    }
}

pub fn decode(bytes: &[u8]) -> Result<ClientJsonRpcMessage, Refusal> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let invalid = |message: String| Refusal::new(ErrorCode::INVALID_REQUEST, message).of(bytes);
    if count_values(bytes) > MOST_VALUES {
        return Err(invalid(format!("a message holds at most {MOST_VALUES} values")));
    }
    // The parser refuses more than 128 levels.
    let value: Value = serde_json::from_slice(bytes)
        .map_err(|cause| Refusal::new(ErrorCode::PARSE_ERROR, format!("cannot read the JSON: {cause}")).of(bytes))?;
    let has_id = value.get("id").is_some();
    match serde_json::from_value(value) {
        // An id of the wrong type would pass for none, and get no reply.
        Ok(ClientJsonRpcMessage::Notification(_)) if has_id => Err(invalid("an id is a string or an integer".into())),
        Ok(message) => Ok(message),
        Err(_) => Err(invalid("the message is not one JSON-RPC 2.0 request; batches are not supported".into())),
    }
}

/// A `server/discover` that names no revision only asks whether the method exists. Its sender can use no answer but
/// "no", which sends it on to `initialize`.
pub fn refuse_probe(message: &ClientJsonRpcMessage) -> Result<(), Refusal> {
    match message {
        ClientJsonRpcMessage::Request(probe)
            if probe.request.method() == "server/discover" && names_no_revision(&probe.request) =>
        {
            let advice = "server/discover needs a protocol version in _meta; without one, send initialize";
            Err(Refusal { id: Some(probe.id.clone()), ..Refusal::new(ErrorCode::METHOD_NOT_FOUND, advice) })
        }
        _ => Ok(()),
    }
}

fn names_no_revision(request: &ClientRequest) -> bool {
    request.get_meta().protocol_version().is_none()
}

/// Reads as far as the JSON goes, and keeps none of it.
fn find_id(bytes: &[u8]) -> Option<RequestId> {
    struct Finder<'a>(&'a mut Option<RequestId>);

    impl<'de> serde::de::Visitor<'de> for Finder<'_> {
        type Value = ();

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: serde::de::MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
            while map.next_key::<String>()?.is_some_and(|key| key != "id") {
                map.next_value::<IgnoredAny>()?;
            }
            let id = map.next_value::<&serde_json::value::RawValue>()?;
            *self.0 = Some(id).filter(|id| id.get().len() < 1024).and_then(|id| RequestId::deserialize(id).ok());
            Ok(())
        }
    }

    let mut id = None;
    let _ = serde::Deserializer::deserialize_map(&mut serde_json::Deserializer::from_slice(bytes), Finder(&mut id));
    id
}
