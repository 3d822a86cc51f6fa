//! Conversations, search and usage.

use errand_api::{Dimension, Method, Page, ReadLog, Result, Search, Stats};
use jiff::tz::TimeZone;
use serde::Serialize;
use serde_json::{Value, json};

use super::records::page_size;
use super::{Tool, arguments};
use crate::call::Call;
use crate::reply::{BUDGET, clipped, fits, shortened};

const PAGE: usize = 32;
/// Of one item's text, in a page whose size the caller left open.
const TEXT_BYTES: usize = 1000;

arguments! {
    /// A task's conversation, oldest first. Long texts are cut unless you give `limit`.
    pub struct Log {
        id: String,
        turn: Option<u32>,
        limit: Option<usize>,
        cursor: Option<u64>,
    }

    /// Find your tasks' prompts and answers that hold every word of `text`.
    pub struct Find {
        text: String,
        cursor: Option<u64>,
    }

    /// Totals of turns, outcomes, time and tokens.
    pub struct Used {
        #[serde(default)]
        by: Vec<Dimension>,
        /// Only the last so many
        days: Option<u16>,
        cursor: Option<u64>,
    }
}

/// Asks for fewer items until they fit, since only the server can say where the next page starts.
async fn page<T: Serialize, M>(call: &mut Call, limit: Option<usize>, ask: impl Fn(usize) -> M) -> Result<Value>
where
    M: Method<Output = Page<T>> + Sync,
{
    let mut count = page_size(limit)?.unwrap_or(PAGE);
    loop {
        let Page { items, next } = call.api(&ask(count)).await?;
        let item = |item| if limit.is_some() { json!(item) } else { clipped(&json!(item), TEXT_BYTES) };
        let mut page = json!({ "items": Vec::from_iter(items.iter().map(item)) });
        if let Some(cursor) = next {
            page["cursor"] = cursor.into();
            page["more"] = "For the rest, call again with this cursor.".into();
        }
        match items.len() {
            _ if limit.is_some() || fits(&page, BUDGET) => return Ok(page),
            0 | 1 => return Ok(shortened(&page, BUDGET)),
            length => count = length.min(count) / 2,
        }
    }
}

impl Tool for Log {
    async fn run(self, call: &mut Call) -> Result<Value> {
        let Self { id, turn, limit, cursor } = self;
        page(call, limit, |count| ReadLog { id: id.clone(), turn, limit: Some(count), cursor }).await
    }
}

impl Tool for Find {
    async fn run(self, call: &mut Call) -> Result<Value> {
        page(call, None, |count| Search { text: self.text.clone(), limit: Some(count), cursor: self.cursor }).await
    }
}

impl Tool for Used {
    async fn run(self, call: &mut Call) -> Result<Value> {
        let Self { by, days, cursor } = self;
        let zone = TimeZone::system().iana_name().map(String::from);
        page(call, None, |count| Stats { by: by.clone(), days, zone: zone.clone(), limit: Some(count), cursor }).await
    }
}
