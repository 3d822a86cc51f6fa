//! Results that come a page at a time.

use errand_api::{Page, Result};
use serde::Serialize;

use crate::output;
use crate::session::Session;

#[derive(clap::Args)]
pub struct Paging {
    /// The most items on the page, up to 1000
    #[arg(long, value_name = "N")]
    pub limit: Option<usize>,
    /// Go on from where an earlier page stopped
    #[arg(long)]
    pub cursor: Option<u64>,
}

pub fn show<T: Serialize>(session: &Session, page: &Page<T>, text: impl FnOnce(&[T]) -> String) -> Result<u8> {
    let code = session.show(page, |page| text(&page.items))?;
    if let Some(next) = page.next.filter(|_| !session.json) {
        output::note(format!("More follows: repeat this with `--cursor {next}`."));
    }
    Ok(code)
}
