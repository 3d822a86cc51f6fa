//! Reads the model server's own count of tokens from a reply: a stream of events, or one JSON value.

use errand_api::Usage;
use serde_json::Value;

use super::Protocol;

/// An event or a whole reply that is larger passes uncounted.
const LARGEST: usize = 32 << 20;

pub(super) struct Tally {
    protocol: Protocol,
    /// Known from the first byte, as not every server labels a stream.
    whole: Option<bool>,
    pending: Vec<u8>,
    /// Each report is a running total for the reply.
    total: Usage,
}

impl Tally {
    pub fn new(protocol: Protocol) -> Self {
        Self { protocol, whole: None, pending: Vec::new(), total: Usage::default() }
    }

    /// Returns what this chunk adds to the count.
    pub fn feed(&mut self, chunk: &[u8], last: bool) -> Option<Usage> {
        let before = self.total;
        self.whole = self.whole.or_else(|| chunk.trim_ascii_start().first().map(|first| b"{[".contains(first)));
        for piece in chunk.split_inclusive(|&byte| byte == b'\n') {
            if self.pending.len() < LARGEST {
                self.pending.extend_from_slice(piece);
            }
            if self.whole != Some(true) && piece.ends_with(b"\n") {
                self.flush();
            }
        }
        if last {
            self.flush();
        }
        (self.total != before).then(|| Usage {
            input_tokens: self.total.input_tokens - before.input_tokens,
            output_tokens: self.total.output_tokens - before.output_tokens,
        })
    }

    fn flush(&mut self) {
        let json = self.pending.strip_prefix(b"data:").unwrap_or(&self.pending);
        if memchr::memmem::find(json, b"\"usage").is_some()
            && let Ok(value) = serde_json::from_slice::<Value>(json)
        {
            for event in value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice) {
                let Usage { input_tokens, output_tokens } = read(self.protocol, event);
                self.total.input_tokens = self.total.input_tokens.max(input_tokens);
                self.total.output_tokens = self.total.output_tokens.max(output_tokens);
            }
        }
        self.pending.clear();
    }
}

fn read(protocol: Protocol, event: &Value) -> Usage {
    let (places, input, output): (&[&str], &[&str], &[&str]) = match protocol {
        Protocol::Anthropic => (
            &["/usage", "/message/usage"],
            &["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"],
            &["output_tokens"],
        ),
        Protocol::OpenAi => (
            &["/usage", "/response/usage"],
            &["input_tokens", "prompt_tokens"],
            &["output_tokens", "completion_tokens"],
        ),
        Protocol::Gemini => (
            &["/usageMetadata"],
            &["promptTokenCount", "toolUsePromptTokenCount"],
            &["candidatesTokenCount", "thoughtsTokenCount"],
        ),
    };
    let usage = places.iter().find_map(|place| event.pointer(place)).unwrap_or(&Value::Null);
    let count = |names: &[&str]| {
        let counts = names.iter().filter_map(|name| usage[name].as_u64());
        // OpenAI's two names are for one number, and some gateways give both.
        counts.fold(0, if protocol == Protocol::OpenAi { u64::max } else { u64::saturating_add })
    };
    Usage { input_tokens: count(input), output_tokens: count(output) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count(protocol: Protocol, reply: &str) -> (u64, u64) {
        let by_size = |size| {
            let mut tally = Tally::new(protocol);
            let mut parts: Vec<_> =
                reply.as_bytes().chunks(size).filter_map(|chunk| tally.feed(chunk, false)).collect();
            parts.extend(tally.feed(b"", true));
            parts.iter().fold((0, 0), |sum, part| (sum.0 + part.input_tokens, sum.1 + part.output_tokens))
        };
        assert!((1..reply.len()).all(|size| by_size(size) == by_size(reply.len())));
        by_size(reply.len())
    }

    #[test]
    fn cached_and_thinking_tokens_count_once_however_the_reply_is_cut() {
        let events = concat!(
            "event: message_start\r\n",
            r#"data: {"message":{"usage":{"input_tokens":3,"cache_read_input_tokens":40,"output_tokens":1}}}"#,
            "\r\n\r\n",
            r#"data: {"delta":{"text":"\"usage\":{\"output_tokens\":999}"}}"#,
            "\n\n",
            r#"data:{"usage":{"input_tokens":3,"output_tokens":9}}"#,
        );
        assert_eq!(count(Protocol::Anthropic, events), (43, 9));
        let array = r#" [{"usageMetadata": {"promptTokenCount": 5}},
            {"usageMetadata": {"promptTokenCount": 5, "candidatesTokenCount": 2, "thoughtsTokenCount": 4}}]"#;
        assert_eq!(count(Protocol::Gemini, array), (5, 6));
    }
}
