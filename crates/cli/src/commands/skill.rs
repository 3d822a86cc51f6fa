use std::fs;
use std::path::PathBuf;

use errand_api::{Context, Error, Result};
use serde_json::json;

use crate::output;
use crate::session::Session;

const SKILL: &str = include_str!("skill.md");

/// Print a skill that teaches an agent to delegate with errand, or install it
#[derive(clap::Args)]
pub struct Args {
    /// Install it for Claude Code, Codex, pi, OpenCode and Gemini CLI
    #[arg(long)]
    install: bool,
    /// Replace an installed skill that differs
    #[arg(long, requires = "install")]
    force: bool,
}

pub fn run(Args { install, force }: Args, session: &mut Session) -> Result<u8> {
    if !install {
        return session.show(&json!({ "skill": SKILL }), |_| SKILL);
    }
    let folder = |name: &str| session.env.get(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let home = folder("HOME").ok_or_else(|| Error::failed("there is no home folder").hint("set HOME"))?;
    // Claude Code reads only its own folder. The other four share one.
    let folders = [folder("CLAUDE_CONFIG_DIR").unwrap_or(home.join(".claude")), home.join(".agents")];
    let files = folders.map(|folder| folder.join("skills/errand/SKILL.md"));
    if let Some(file) = files.iter().find(|file| !force && fs::read(file).is_ok_and(|old| old != SKILL.as_bytes())) {
        return Err(Error::conflict(format!("{} differs from this skill", file.display()))
            .hint("nothing was installed; pass --force to replace it"));
    }
    for file in &files {
        (file.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(file, SKILL)))
            .with_context(|| format!("cannot write {}", file.display()))?;
    }
    let rows = files.iter().map(|file| ["installed".into(), file.display().to_string()]);
    session.show(&json!({ "installed": files }), |_| output::table(rows))
}
