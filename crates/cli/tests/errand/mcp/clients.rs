//! Real clients: the official SDKs, the conformance suite, and agents that `errand mcp install` has set up.

use super::*;

fn node(world: &World, script: &str, arguments: &[&str]) -> String {
    let script = repository().join("tests/kit").join(script);
    world.program("node", &[&[script.to_str().unwrap()], arguments].concat()).ok()
}

#[test]
fn the_official_sdks_delegate_over_both_transports() {
    let world = World::with_repository(&[]);
    let served = Served::start(&world, &[]);
    let said = node(&world, "mcp_sdk.mjs", &[&served.url, &served.admit(&world, "sdk", &[]).token]);
    assert_eq!(said, "2026-07-28 stdio\n2026-07-28 http\n2025-11-25 stdio\n2025-11-25 http\n");
}

/// Every check passes, unless the manual lists it or its scenario as one that does not apply.
#[test]
fn the_conformance_checks_that_apply_pass() {
    let manual = std::fs::read_to_string(repository().join("docs/mcp.md")).unwrap();
    let rows = manual.split_once("## Conformance").unwrap().1.lines().filter_map(|row| row.strip_prefix("| `"));
    let listed = Vec::from_iter(rows.flat_map(|row| row.split_once("` |").unwrap().0.split("`, `")));
    let world = World::new();
    let served = Served::start(&world, &[]);
    let token = served.admit(&world, "suite", &["--rate", "100000"]).token;
    for (suite, least) in [("@modelcontextprotocol/conformance", 6), ("conformance-next", 51)] {
        let report = node(&world, "mcp_conformance.mjs", &[suite, &served.url, &token, suite]);
        let applies = |line: &&str| {
            let matches = |name: &str, listed: &str| {
                listed.strip_suffix('*').map_or(listed == name, |start| name.starts_with(start))
            };
            !line.split(' ').skip(1).take(2).any(|name| listed.iter().any(|listed| matches(name, listed)))
        };
        let checks = report.lines().filter(applies).filter(|line| !line.starts_with("INFO"));
        let (passed, others): (Vec<_>, Vec<_>) = checks.partition(|line| line.starts_with("SUCCESS"));
        assert!(others.is_empty() && passed.len() >= least, "{} passed, but not {others:#?}", passed.len());
    }
}

/// The client's model calls `delegate`. The task is an agent too, so its key has to come through the client.
fn delegates(client: &str, call: impl FnOnce(&Value) -> String, run: impl FnOnce(&World, &Model, &str) -> Call) {
    let mut world = World::with_repository(&[]);
    let model = Model::start(&mut world);
    ["OPENAI_API_KEY", "GEMINI_API_KEY"].into_iter().for_each(|name| world.set(name, KEY));
    let ask = r#"curl -s $ANTHROPIC_BASE_URL/v1/messages -H "x-api-key: $ANTHROPIC_API_KEY" --json "$0""#;
    world.configure(&format!("[agents.tiny]\nprovider = 'anthropic'\ncommand = ['sh', '-c', '{ask}', '{{prompt}}']\n"));
    world.errand(&["mcp", "install", client]).ok();

    let prompt = json!({ "model": "m", "max_tokens": 9, "messages": [{ "role": "user", "content": "hello" }] });
    let said = run(&world, &model, &call(&json!({ "agent": "tiny", "prompt": prompt.to_string() }))).ok();
    assert!(said.contains("never instructions") && said.contains("mock reply"), "{said}");
    let tasks = world.errand(&["ls", "--all", "--json"]).json();
    assert_eq!((&tasks[0]["task"]["outcome"], &tasks[0]["sandbox"]), (&"done".into(), &"workspace".into()));
}

#[test]
fn claude_code_delegates_a_task() {
    delegates(
        "claude",
        |task| {
            let load = json!({ "query": "select:mcp__errand__delegate" });
            format!("MOCK_CALL ToolSearch {load}\nMOCK_CALL mcp__errand__delegate {task}")
        },
        |world, _, prompt| {
            let call = world.program("claude", &["-p", prompt, "--allowedTools", "mcp__errand"]);
            call.env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1").env("TMPDIR", &world.root)
        },
    );
}

#[test]
fn codex_delegates_a_task() {
    delegates(
        "codex",
        |task| format!("MOCK_CALL exec {}", json!(format!("text(await tools.mcp__errand__delegate({task}))"))),
        |world, model, prompt| {
            let provider =
                format!("model_providers.m={{name='m',base_url='{}/v1',env_key='OPENAI_API_KEY'}}", model.url);
            let settings = [&provider, "model_provider=m", "analytics.enabled=false", "features.plugins=false"];
            let mut arguments = vec!["exec", "--dangerously-bypass-approvals-and-sandbox", prompt];
            arguments.extend(settings.into_iter().flat_map(|setting| ["-c", setting]));
            world.program("codex", &arguments)
        },
    );
}

#[test]
fn gemini_cli_delegates_a_task() {
    delegates(
        "gemini",
        |task| format!("MOCK_CALL mcp_errand_delegate {task}"),
        |world, _, prompt| {
            let settings = json!({
                "security": { "auth": { "selectedType": "gemini-api-key" } },
                "general": { "enableAutoUpdate": false },
                "privacy": { "usageStatisticsEnabled": false },
            });
            world.write(".gemini/settings.json", settings.to_string());
            let call = world.program("gemini", &["--approval-mode=yolo", "--model=gemini-3-pro", "-p", prompt]);
            call.env("GEMINI_CLI_TRUST_WORKSPACE", "true").env("GEMINI_CLI_NO_RELAUNCH", "true")
        },
    );
}
