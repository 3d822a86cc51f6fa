//! Where each client keeps its servers, and how it describes one.

use std::path::PathBuf;

use errand_api::{Env, Error, Result};
use serde_json::{Map, Value, json};

use crate::reply::lean;

pub const CLIENTS: [&str; 6] = ["claude", "codex", "gemini", "opencode", "cursor", "vscode"];

/// These choose errand's server. They are written down, since a client may not have them.
const PINNED: [&str; 2] = ["ERRAND_HOME", "ERRAND_SESSION"];
/// What errand reads besides the models' own variables.
const PASSED: [&str; 7] = [
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "ERRAND_SOCKET",
    "GEMINI_CLI_HOME",
    "XDG_CONFIG_HOME",
    "XDG_RUNTIME_DIR",
    "XDG_STATE_HOME",
];

pub struct Place {
    pub file: PathBuf,
    pub table: &'static str,
    pub entry: Value,
}

pub fn place(client: &str, program: &str, mut args: Vec<String>, env: &Env) -> Result<Place> {
    let var = |name: &str| env.get(name).filter(|value| !value.is_empty());
    let home = PathBuf::from(var("HOME").ok_or_else(|| Error::failed("there is no home folder").hint("set HOME"))?);
    let folder = |name: &str, usual: &str| var(name).map_or_else(|| home.join(usual), PathBuf::from);
    let mut pinned: Map<_, _> = PINNED.iter().filter_map(|name| Some((name.to_string(), json!(var(name)?)))).collect();
    let config = folder("XDG_CONFIG_HOME", ".config");
    // An editor starts its servers in a folder of its own choice.
    if matches!(client, "cursor" | "vscode") && !args.iter().any(|flag| flag == "--folder") {
        args.extend(["--folder".into(), "${workspaceFolder}".into()]);
    }
    let usual = |env| json!({ "type": "stdio", "command": program, "args": args, "env": env });
    let (file, table, entry) = match client {
        "claude" => (folder("CLAUDE_CONFIG_DIR", "").join(".claude.json"), "mcpServers", usual(pinned)),
        // These two hide keys from a server unless its entry names them. Only names are written.
        "codex" => {
            let names = Vec::from_iter(errand_agents::model_variables().chain(PASSED));
            let entry = json!({ "command": program, "args": args, "env_vars": names, "env": pinned });
            (folder("CODEX_HOME", ".codex").join("config.toml"), "mcp_servers", entry)
        }
        "gemini" => {
            let names = errand_agents::model_variables();
            pinned.extend(names.map(|name| (name.into(), format!("${{{name}:-}}").into())));
            let entry = json!({ "command": program, "args": args, "env": pinned });
            (folder("GEMINI_CLI_HOME", "").join(".gemini/settings.json"), "mcpServers", entry)
        }
        "opencode" => {
            let commented = Some(config.join("opencode/opencode.jsonc")).filter(|file| file.exists());
            args.insert(0, program.into());
            let entry = json!({ "type": "local", "command": args, "environment": pinned });
            (commented.unwrap_or_else(|| config.join("opencode/opencode.json")), "mcp", entry)
        }
        "cursor" => (home.join(".cursor/mcp.json"), "mcpServers", usual(pinned)),
        "vscode" => (config.join("Code/User/mcp.json"), "servers", usual(pinned)),
        _ => return Err(Error::invalid("there is no such client").hint(format!("choose from {}", CLIENTS.join(", ")))),
    };
    Ok(Place { file, table, entry: lean(entry) })
}
