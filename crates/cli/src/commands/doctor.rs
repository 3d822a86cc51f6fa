use errand_api::{Examine, Finding, Level, Result};

use crate::output::{self, FAILURE};
use crate::session::Session;

/// Check what errand needs of this machine, and say how to fix what is missing
///
/// It also says which of a sandbox's limits the kernel holds. It exits 1 if it finds an error.
#[derive(clap::Args)]
pub struct Args {}

pub fn run(Args {}: Args, session: &mut Session) -> Result<u8> {
    let findings = session.call(&Examine { env: session.env.clone() });
    let findings = findings.unwrap_or_else(|error| vec![Finding::error("server", error)]);
    session.show(&findings, |findings| {
        output::table(findings.iter().flat_map(|Finding { topic, level, message, fix }| {
            let fix = fix.as_ref().map(|fix| [String::new(), String::new(), format!("fix: {fix}")]);
            [[level.to_string(), topic.clone(), message.clone()]].into_iter().chain(fix)
        }))
    })?;
    Ok(if findings.iter().any(|finding| finding.level == Level::Error) { FAILURE } else { 0 })
}
