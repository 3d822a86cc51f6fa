//! A model's reply on its way in: the key is masked wherever it is echoed, and tokens are counted.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use hyper::body::{Body, Bytes, Frame, Incoming};
use memchr::memmem;
use tokio::sync::watch;

use super::usage::Tally;
use super::{Observer, Traffic};

/// Overwrites a key with as many stars, so that a stated length stays true.
pub(super) struct Mask {
    /// The key as it is, as some JSON writers escape it, and as a URL has it.
    forms: Vec<String>,
    /// The end of what has come so far, if the key may begin there.
    held: Vec<u8>,
}

impl Mask {
    pub fn new(key: &str) -> Self {
        let in_url = key.replace('+', "%2B").replace('/', "%2F").replace('=', "%3D");
        let mut forms = vec![key.replace('/', r"\/"), key.to_owned(), in_url];
        forms.dedup();
        forms.retain(|form| !form.is_empty());
        Self { forms, held: Vec::new() }
    }

    pub fn finds(&self, text: &[u8]) -> bool {
        self.forms.iter().any(|form| memmem::find(text, form.as_bytes()).is_some())
    }

    /// Returns all that is safe to pass on now.
    fn feed(&mut self, chunk: &[u8], last: bool) -> Vec<u8> {
        let mut text = std::mem::take(&mut self.held);
        text.extend_from_slice(chunk);
        for form in &self.forms {
            let found: Vec<_> = memmem::find_iter(&text, form).collect();
            found.into_iter().for_each(|start| text[start..][..form.len()].fill(b'*'));
        }
        let begun = |form: &String| (1..form.len()).rfind(|&length| text.ends_with(&form.as_bytes()[..length]));
        if !last && let Some(length) = self.forms.iter().filter_map(begun).max() {
            self.held = text.split_off(text.len() - length);
        }
        text
    }
}

pub(super) struct Relay {
    body: Incoming,
    mask: Mask,
    tally: Option<Tally>,
    observer: Arc<dyn Observer>,
    ended: bool,
    _in_flight: watch::Receiver<()>,
}

impl Relay {
    pub fn new(
        body: Incoming,
        mask: Mask,
        tally: Option<Tally>,
        observer: Arc<dyn Observer>,
        in_flight: watch::Receiver<()>,
    ) -> Self {
        Self { body, mask, tally, observer, ended: false, _in_flight: in_flight }
    }
}

impl Body for Relay {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let this = &mut *self;
        while !this.ended {
            let frame = ready!(Pin::new(&mut this.body).poll_frame(cx)).transpose()?;
            this.ended = frame.is_none() || this.body.is_end_stream();
            let chunk = frame.and_then(|frame| frame.into_data().ok()).unwrap_or_default();
            if let Some(used) = this.tally.as_mut().and_then(|tally| tally.feed(&chunk, this.ended)) {
                this.observer.saw(Traffic::Used(used));
            }
            let safe = this.mask.feed(&chunk, this.ended);
            if !safe.is_empty() {
                return Poll::Ready(Some(Ok(Frame::data(safe.into()))));
            }
        }
        Poll::Ready(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn p5_a_key_is_masked_however_the_reply_is_cut() {
        let reply = br"s sk/sk/key, sk\/key or sk%2Fkey? sk/ke";
        for size in 1..=reply.len() {
            let mut mask = Mask::new("sk/key");
            let mut passed: Vec<u8> = reply.chunks(size).flat_map(|chunk| mask.feed(chunk, false)).collect();
            passed.extend(mask.feed(b"", true));
            assert_eq!(String::from_utf8(passed).unwrap(), "s sk/******, ******* or ********? sk/ke");
        }
    }

    #[test]
    fn an_event_is_not_held_back() {
        assert_eq!(Mask::new("sk-key").feed(b"data: s\n\n", false), b"data: s\n\n");
    }
}
