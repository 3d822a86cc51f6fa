use errand_api::{Approval, ListApprovals, Result};

use crate::output;
use crate::session::Session;

/// List every approval: who asked for what, and who decided
#[derive(clap::Args)]
pub struct Args {}

pub fn run(Args {}: Args, session: &mut Session) -> Result<u8> {
    let approvals = session.call(&ListApprovals { all: true })?;
    session.show(&approvals, |approvals| render(approvals))
}

pub fn render<'a>(approvals: impl IntoIterator<Item = &'a Approval>) -> String {
    output::table(approvals.into_iter().map(|Approval { id, asker, request, verdict, asked, decider, .. }| {
        let by = decider.as_ref().map(|decider| format!(" by {decider}")).unwrap_or_default();
        [id.clone(), format!("{:.0}", asked.0), format!("{asker} asked to {request}"), format!("{verdict}{by}")]
    }))
}
