//! The reply to a request that had a credential added: that is masked wherever it is echoed, and tokens are counted.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use http_body_util::BodyExt;
use hyper::Response;
use hyper::body::{Body, Bytes, Frame, Incoming};
use hyper::header::{self, HeaderName, HeaderValue};
use tokio::sync::watch;

use super::complaint::Complaint;
use super::proxy::{self, Reply};
use super::usage::Tally;
use super::{Egress, Mask, Observer, Traffic};

impl Egress {
    /// There is no reply if it is compressed, as it could not be masked.
    pub(super) fn relay(
        &self,
        response: Response<Incoming>,
        mask: Mask,
        tally: Option<Tally>,
        complaint: Option<Complaint>,
        in_flight: Option<watch::Receiver<()>>,
    ) -> Option<Reply> {
        let (mut head, body) = response.into_parts();
        let encodings = [header::CONTENT_ENCODING, header::TRANSFER_ENCODING].map(|name| head.headers.get_all(name));
        if encodings.iter().flatten().any(|encoding| encoding != "identity" && encoding != "chunked") {
            return None;
        }
        proxy::strip_hop(&mut head.headers);
        head.headers.remove(header::SET_COOKIE);
        let echoes = |name: &HeaderName, value: &HeaderValue| {
            name != header::CONTENT_LENGTH && name != header::CONTENT_TYPE && mask.finds(value.as_bytes())
        };
        let kept = head.headers.iter().filter(|(name, value)| !echoes(name, value));
        head.headers = kept.map(|(name, value)| (name.clone(), value.clone())).collect();
        // The upstream's own reason phrase is among these.
        head.extensions.clear();
        let relay = Relay {
            body,
            mask,
            tally,
            complaint,
            observer: self.observer.clone(),
            ended: false,
            _in_flight: in_flight,
        };
        Some(Reply::from_parts(head, relay.boxed_unsync()))
    }
}

struct Relay {
    body: Incoming,
    mask: Mask,
    tally: Option<Tally>,
    complaint: Option<Complaint>,
    observer: Arc<dyn Observer>,
    ended: bool,
    _in_flight: Option<watch::Receiver<()>>,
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
            this.complaint.iter_mut().for_each(|complaint| complaint.feed(&safe));
            // It is reported before the agent can act on the failure.
            this.complaint.take_if(|_| this.ended);
            if !safe.is_empty() {
                return Poll::Ready(Some(Ok(Frame::data(safe.into()))));
            }
        }
        Poll::Ready(None)
    }
}
