//! Bounds the memory that all the connections of one sandbox or client can have the server hold. Past it, they wait.

use std::sync::Arc;

use errand_api::rpc::{MOST_VALUES, count_values};
use errand_api::{Error, Request, Result, Until};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Grant;

/// What the calls under way may weigh together. A call weighs 1, and 1 more for each MiB of its request.
const WEIGHT: usize = 128;
/// Only a few connections at a time are read past this much of one request.
const LONG_LINE: usize = 256 << 10;
const MOST_LONG_LINES: usize = 2;

pub type Share = Option<OwnedSemaphorePermit>;

/// The owner's has no bound.
#[derive(Clone)]
pub struct Allowance(Option<Bounds>);

#[derive(Clone)]
struct Bounds {
    calls: Arc<Semaphore>,
    long_lines: Arc<Semaphore>,
}

impl Allowance {
    pub fn new(grant: Grant) -> Self {
        let permits = |count| Arc::new(Semaphore::new(count));
        // A client may speak for many people, who all wait at once.
        let weight = if grant.holder().is_some() { WEIGHT } else { 8 * WEIGHT };
        Self(grant.id().map(|_| Bounds { calls: permits(weight), long_lines: permits(MOST_LONG_LINES) }))
    }

    /// Waits until a connection that has `pending` bytes of a request may read on. It keeps what it `held` until its
    /// buffer is empty, which frees the memory.
    pub async fn to_read(&self, pending: usize, held: Share) -> Share {
        match held.filter(|_| pending > 0) {
            None if pending > LONG_LINE => self.0.as_ref()?.long_lines.clone().acquire_owned().await.ok(),
            held => held,
        }
    }

    pub fn check_shape(&self, line: &[u8]) -> Result<()> {
        if self.0.is_some() && count_values(line) > MOST_VALUES {
            return Err(Error::limit(format!("a request holds at most {MOST_VALUES} values")));
        }
        Ok(())
    }

    /// Waits until there is room for a call, and for its reply.
    pub async fn to_call(&self, bytes: usize, request: &Request) -> Share {
        let reply = match request {
            Request::Diff(_) => 48,
            Request::Read(_) | Request::GetReceipt(_) => 8,
            Request::Wait(wait) if matches!(wait.until, Until::Output(_)) => 4,
            _ => 1,
        };
        self.0.as_ref()?.calls.clone().acquire_many_owned(reply + (bytes >> 20) as u32).await.ok()
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;
    use std::task::{Context, Poll, Waker};

    use errand_api::TerminalId;

    use super::*;

    fn at_once(share: impl Future<Output = Share>) -> Poll<Share> {
        pin!(share).poll(&mut Context::from_waker(Waker::noop()))
    }

    #[test]
    fn text_in_strings_is_no_value() {
        assert_eq!(count_values(br#"{"a,[{":[1,"\",\\",2]}"#), 4);
    }

    #[test]
    fn large_requests_of_a_sandbox_take_turns() {
        let request = Request::parse("terminal.list", "{}").unwrap();
        for (grant, calls, lines) in [(Grant::Inside(TerminalId(1)), 4, 2), (Grant::Owner, 10, 10)] {
            let allowance = Allowance::new(grant);
            let held: Vec<_> = (0..10).map(|_| at_once(allowance.to_call(31 << 20, &request))).collect();
            assert_eq!(held.iter().filter(|share| share.is_ready()).count(), calls);
            let held: Vec<_> = (0..10).map(|_| at_once(allowance.to_read(1 << 20, None))).collect();
            assert_eq!(held.iter().filter(|share| share.is_ready()).count(), lines);
            assert!(at_once(allowance.to_read(1000, None)).is_ready());
        }
    }
}
