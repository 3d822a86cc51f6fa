//! Telling a person that a task has ended or needs them. An agent's words travel as data, never in a command line.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use errand_api::{Env, Inert, Receipt};
use errand_workspace::Exposed;
use serde::Deserialize;
use tokio::process::Command;
use tokio::task::spawn_local;

use crate::config::Settings;
use crate::entry::Entry;

const TEXT_CHARS: usize = 500;
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Notify {
    /// The command that waits for the task gives this one, as only it has a terminal.
    terminal: bool,
    desktop: bool,
    /// A shell command, which finds the news in its environment.
    command: Option<String>,
}

/// Whether these settings ask for notifications in the terminal.
pub fn notifies_terminal(config: &Path) -> bool {
    Settings::new(config.into()).get().notify.terminal
}

/// A notification's title. It has none of the agent's words.
pub fn headline(receipt: &Receipt) -> String {
    let check = if receipt.failed_check().is_some() { ", and its check failed" } else { "" };
    format!("{} ({}) {}{check}", receipt.id, receipt.agent, receipt.outcome)
}

impl Entry {
    pub(super) fn notify_of(&self, receipt: &Receipt) {
        let text = receipt.cause.as_ref().or(receipt.answer.as_ref());
        self.notify(&receipt.outcome.to_string(), &headline(receipt), text.map_or("", String::as_str));
    }

    pub fn notify(&self, event: &str, title: &str, text: &str) {
        let settings = self.server.settings.get();
        if !settings.notify.desktop && settings.notify.command.is_none() {
            return;
        }
        let text = Inert::lines(&text.chars().take(TEXT_CHARS).collect::<String>()).to_string();
        let news = [("TASK", &*self.id.to_string()), ("EVENT", event), ("TITLE", title), ("TEXT", &text)]
            .map(|(name, value)| (format!("ERRAND_{name}"), value.into()));
        let mut env = self.server.inherited(&self.owner(), news.into(), false);
        if let Some(path) = env.get_mut("PATH") {
            *path = Vec::from_iter(Exposed::open(&self.server.stores()).trusted_folders(path)).join(":");
        }
        if settings.notify.desktop {
            // The body is read for C escapes, and then as markup.
            let body = text.replace('\\', "\\\\").replace('&', "&amp;").replace('<', "&lt;");
            run(&["notify-send", "--app-name=errand", "--", title, &body], &env);
        }
        if let Some(command) = &settings.notify.command {
            run(&["/bin/sh", "-c", "--", command], &env);
        }
    }
}

/// A notifier that fails or hangs holds nothing up. The server's log says what became of it.
fn run(argv: &[&str], env: &Env) {
    let (mut command, name) = (Command::new(argv[0]), argv[0].to_owned());
    command.args(&argv[1..]).env_clear().envs(env).current_dir("/").stdin(Stdio::null()).stdout(Stdio::null());
    let ended = command.kill_on_drop(true).status();
    spawn_local(async move {
        match tokio::time::timeout(PATIENCE, ended).await {
            Ok(Ok(status)) if status.success() => {}
            Ok(Ok(status)) => tracing::error!("the notifier {name} ended with {status}"),
            Ok(Err(cause)) => tracing::error!("cannot start the notifier {name}: {cause}"),
            Err(_) => tracing::error!("the notifier {name} was ended after {PATIENCE:?}"),
        }
    });
}
