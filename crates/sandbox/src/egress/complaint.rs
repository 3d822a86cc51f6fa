//! What a model's server says when it fails a request. Not every agent passes that on.

use std::sync::Arc;

use serde_json::Value;

use super::{Observer, Traffic};

const BODY_BYTES: usize = 16 << 10;
const TEXT_CHARS: usize = 1000;

/// Reports the failure when it is dropped, with as much of the body as had come.
pub(super) struct Complaint {
    pub observer: Arc<dyn Observer>,
    pub route: String,
    pub status: u16,
    pub body: Vec<u8>,
}

impl Complaint {
    pub fn feed(&mut self, masked: &[u8]) {
        self.body.extend(masked.iter().take(BODY_BYTES - self.body.len()));
    }
}

impl Drop for Complaint {
    fn drop(&mut self) {
        let (route, status) = (std::mem::take(&mut self.route), self.status);
        self.observer.saw(Traffic::Answered { route, status, complaint: words(&self.body) });
    }
}

/// The message in any provider's shape of error, or else the body itself, on one line.
fn words(body: &[u8]) -> Option<String> {
    let (json, whole) = (serde_json::from_slice::<Value>(body).unwrap_or_default(), String::from_utf8_lossy(body));
    let places = ["/error/message", "/0/error/message", "/error", "/message", "/detail"];
    let text = places.iter().find_map(|place| json.pointer(place)?.as_str()).unwrap_or(&whole);
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    (!line.is_empty()).then(|| line.chars().take(TEXT_CHARS).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_message_is_found_in_each_shape() {
        for body in [r#"{"error":{"message":"no\ncredit"}}"#, r#"{"error":"no credit"}"#, " no credit\r\n"] {
            assert_eq!(words(body.as_bytes()).unwrap(), "no credit");
        }
        assert_eq!(words(b"\n"), None);
    }
}
