//! JSON-RPC 2.0, one message to a line.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::{Error, ErrorKind, Result};

/// The longest request.
pub const REQUEST_BYTES: usize = 32 << 20;
/// In a request from anyone but the owner. Once parsed, a value takes many times the bytes that spell it.
pub const MOST_VALUES: usize = 20_000;

#[derive(Serialize, Deserialize)]
enum Version {
    #[serde(rename = "2.0")]
    Two,
}

#[derive(Serialize, Deserialize)]
pub struct Call<P> {
    jsonrpc: Version,
    /// A notification has none, and gets no reply.
    pub id: Option<Value>,
    pub method: String,
    pub params: Option<P>,
}

impl<P> Call<P> {
    pub fn new(id: u64, method: &str, params: P) -> Self {
        Self { jsonrpc: Version::Two, id: Some(id.into()), method: method.into(), params: Some(params) }
    }
}

impl<'a> Call<&'a RawValue> {
    pub fn parse(line: &'a [u8]) -> Result<Self> {
        serde_json::from_slice(line).map_err(|cause| match serde_json::from_slice::<&RawValue>(line) {
            Ok(_) => Error::new(ErrorKind::Malformed, format!("the request is not one JSON-RPC 2.0 call: {cause}")),
            Err(cause) => Error::new(ErrorKind::Parse, format!("the request is not JSON: {cause}")),
        })
    }
}

#[derive(Serialize, Deserialize)]
pub struct Reply<R> {
    jsonrpc: Version,
    pub id: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<R>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Fault>,
}

#[derive(Serialize, Deserialize)]
struct Fault {
    code: i32,
    message: String,
    data: Error,
}

impl<R> Reply<R> {
    pub fn new(id: Value, outcome: Result<R>) -> Self {
        let (result, error) = match outcome {
            Ok(result) => (Some(result), None),
            Err(error) => (None, Some(Fault { code: code(error.kind), message: error.message.clone(), data: error })),
        };
        Self { jsonrpc: Version::Two, id, result, error }
    }

    pub fn into_result(self) -> Result<R> {
        self.result.ok_or_else(|| self.error.map_or_else(|| Error::failed("the reply is empty"), |fault| fault.data))
    }
}

fn code(kind: ErrorKind) -> i32 {
    match kind {
        ErrorKind::Parse => -32700,
        ErrorKind::Malformed => -32600,
        ErrorKind::UnknownMethod => -32601,
        ErrorKind::Invalid => -32602,
        _ => -32000,
    }
}

/// A message as the line that carries it.
pub fn line(message: &impl Serialize) -> serde_json::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}

/// Counts the commas and opening brackets outside strings, which is about the number of values.
pub fn count_values(json: &[u8]) -> usize {
    let (mut count, mut quoted, mut bytes) = (0, false, json.iter());
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => quoted = !quoted,
            b',' | b'[' | b'{' if !quoted => count += 1,
            _ => {}
        }
    }
    count
}
