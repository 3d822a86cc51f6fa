//! Claude Code, in its own interactive terminal.

use errand_api::{Env, Question, Result};
use errand_sandbox::Route;
use serde_json::{Map, json};

use crate::dialog::key;
use crate::{Agent, Belongings, Brief, Launch, Provider, Reply, Stroke, hook, text};

const HOOKS: [&str; 4] = ["UserPromptSubmit", "PreToolUse", "Stop", "StopFailure"];
const PROMPT: &str = ".claude/errand-prompt";
const FOLDER: &str = ".claude";

pub struct Claude;

impl Agent for Claude {
    fn name(&self) -> &str {
        "claude"
    }

    fn tested_version(&self) -> Option<&str> {
        Some("2.1.358")
    }

    fn program(&self) -> Option<(&str, &str)> {
        Some(("claude", "npm install -g @anthropic-ai/claude-code"))
    }

    fn route(&self, owner: &Env) -> Result<Option<Route>> {
        Provider::Anthropic.route(self.name(), owner)
    }

    fn belongings(&self) -> Option<Belongings> {
        let others = &["CLAUDE.md", "agents", "commands", "output-styles", "rules", "skills"];
        Some(Belongings { folder: FOLDER, moved: ("CLAUDE_CONFIG_DIR", ""), settings: &["settings.json"], others })
    }

    fn launch(&self, brief: &Brief<'_>) -> Launch {
        // These outrank a project's settings. Errand's sandbox stands in for Claude's own, which cannot start inside
        // it, and for the question whether to trust the project's servers. The hooks carry the answer.
        let settings = json!({
            "hooks": hook::settings(&HOOKS, "__hook", hook::PATIENCE_SECONDS),
            "disableAllHooks": false,
            "enableAllProjectMcpServers": true,
            "sandbox": { "enabled": false },
            "skipDangerousModePermissionPrompt": true,
        });
        let mut argv = brief.command(["--settings", &settings.to_string(), "--permission-mode", "bypassPermissions"]);
        argv.extend(brief.model.map(|model| format!("--model={model}")));
        argv.extend(brief.resume.map(|conversation| format!("--resume={conversation}")));
        // As an argument, `/clear` and `doctor` would be commands. Its standard input is always a message, and it
        // then reads the keyboard from /dev/tty.
        argv.splice(..0, ["/bin/sh", "-c", r#"exec "$@" < "$0""#, &text(&brief.home.join(PROMPT))].map(String::from));

        let mut env = brief.env([("CLAUDE_CONFIG_DIR", FOLDER)]);
        let switches = [
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
            "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL",
            // No file of settings can then name another server or key.
            "CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST",
            "DISABLE_AUTOUPDATER",
            "IS_SANDBOX",
        ];
        env.extend(switches.map(|name| (name.into(), "1".into())));
        if let Some((url, token)) = brief.gateway {
            // A key in ANTHROPIC_API_KEY would open a dialog, and without a sandbox the owner's would be inherited.
            env.insert("ANTHROPIC_API_KEY".into(), String::new());
            env.extend([("ANTHROPIC_BASE_URL".into(), url.into()), ("ANTHROPIC_AUTH_TOKEN".into(), token.into())]);
        }
        let trust = json!({
            "hasTrustDialogAccepted": true,
            "hasClaudeMdExternalIncludesApproved": true,
            "hasClaudeMdExternalIncludesWarningShown": true,
        });
        let trusted = [brief.project, brief.cwd].map(|folder| (text(folder), trust.clone()));
        let state = json!({ "hasCompletedOnboarding": true, "projects": Map::from_iter(trusted) });
        Launch {
            argv,
            env,
            files: vec![(".claude/.claude.json".into(), state.to_string()), (PROMPT.into(), brief.prompt.into())],
        }
    }

    fn strokes(&self, replies: &[(&Question, Reply)]) -> Option<Vec<Stroke>> {
        let mut strokes = Vec::new();
        for (question, reply) in replies {
            let (count, text) = (question.choices.len(), Stroke::Text(reply.words(question).into()));
            match reply {
                // Below the boxes to tick come a line for other words, and a button.
                _ if question.multiple => {
                    strokes.extend(vec![key("Down"); count].into_iter().chain([text, key("Down"), key("Enter")]))
                }
                Reply::Choice(index) => strokes.push(key(index + 1)),
                Reply::Text(_) => strokes.extend([key(count + 1), text, key("Enter")]),
            }
        }
        let has_summary = replies.len() > 1 || replies.iter().any(|(question, _)| question.multiple);
        strokes.extend(has_summary.then(|| key("Enter")));
        Some(strokes)
    }
}
