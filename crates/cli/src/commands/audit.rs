use errand_api::{Approval, ListApprovals, Result};

use crate::output;
use crate::session::Session;

/// List every approval: who asked for what, and who decided
#[derive(clap::Args)]
pub struct Args {}

pub fn run(Args {}: Args, session: &mut Session) -> Result<u8> {
    let approvals = session.call(&ListApprovals { all: true, ..Default::default() })?;
    session.show(&approvals, |approvals| render(approvals))
}

pub fn render<'a>(approvals: impl IntoIterator<Item = &'a Approval>) -> String {
    output::table(approvals.into_iter().map(
        |approval @ Approval { id, request, verdict, asked, decider, used, .. }| {
            let by = decider.as_ref().map(|decider| format!(" by {decider}")).unwrap_or_default();
            let used = if used.is_some() { ", and used" } else { "" };
            [
                id.clone(),
                format!("{:.0}", asked.0),
                format!("{verdict}{by}{used}"),
                format!("{} asked to {request}", approval.who()),
            ]
        },
    ))
}
