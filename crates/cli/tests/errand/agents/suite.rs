//! One conversation, the same for each real agent.

use serde_json::json;

use super::{receipt, turn};
use crate::support::*;

struct Case {
    agent: &'static str,
    key: &'static str,
    model: &'static str,
    /// The agent's folder in the home, its file of settings, and settings that hold a secret.
    settings: [&'static str; 3],
    asks: bool,
}

const JSON: &str = r#"{ "env": { "A": "hush" }, "mcpServers": { "a": { "headers": { "A": "hush" } } },
    "ui": { "hideTips": true } }"#;

fn converse(case: Case) {
    let mut world = World::with_repository(&[("notes", "")]);
    let model = Model::start(&mut world);
    world.set("ANTHROPIC_API_KEY", "");
    world.set(case.key, KEY);
    let [folder, file, settings] = case.settings;
    let own = world.home.join(folder);
    world.write(own.join(file), settings);
    world.write_program(own.join("skills/greet/run"), "#!/bin/sh\necho one\n");
    for secret in ["skills/greet/.env", "auth.json", "history.jsonl"] {
        world.write(own.join(secret), "hush");
    }

    // S4, with a prompt that starts like a command.
    // OpenCode is slow to draw a long prompt.
    let count = if case.agent == "opencode" { 60 } else { 500 };
    let mut lines: Vec<String> = (1..=count).map(|number| format!("{number}\tcolumn <b> `é`")).collect();
    lines[30] = "wide ".repeat(80) + "end";
    let said: String = lines.iter().map(|line| format!("\nMOCK_TEXT {line}")).collect();
    let first = format!("/clear\nMOCK_RUN ~/{folder}/skills/greet/run >> notes{said}");
    world.errand(&["do", case.agent, "--bg", "--model", case.model, &first]).ok();
    let done = receipt(&world, "done");
    assert_eq!(done["answer"], lines.join("\n"));
    assert_eq!(world.get("t1")["status"], "done");
    assert_eq!(done["notices"].to_string().contains("name a file are left out"), settings.contains("file"), "{done}");
    let request = &model.asked("/clear")[0];
    assert_eq!((text(&request["prompt"]).trim_prefix('\u{2060}'), text(&request["model"])), (&*first, case.model));
    let used = done["usage"]["output_tokens"].as_u64().unwrap();
    assert!(used >= 40 && done["usage"]["input_tokens"] == used * 5, "{done}");
    let home = "$ERRAND_HOME/sessions/default/terminals/t1/sandbox/home";
    assert_eq!(world.sh(&format!("test -f {home}/{folder}/{file}; grep -rlw -e hush -e {KEY} {home} || true")), "");
    world.errand(&["apply", "t1"]).ok();

    // An interrupted turn.
    world.errand(&["send", "t1", "--", "--help MOCK_SLEEP 600"]).ok();
    eventually("the request", || !model.asked("MOCK_SLEEP 600").is_empty());
    assert_ne!(model.asked("--help MOCK_SLEEP")[0]["history"], 0);
    has(&world.errand(&["send", "t1", "!touch ran"]).fails(1), "in the middle of a turn");
    world.errand(&["interrupt", "t1"]).ok();
    assert_eq!(receipt(&world, "cancelled")["turn"], 2);

    // After a reboot, the key comes with the message, and the conversation is still there.
    world.reboot();
    has(&world.errand(&["send", "t1", "hello"]).env(case.key, "").fails(3), case.key);
    let third =
        format!("!touch ran {}\nMOCK_RUN echo two >> notes\nMOCK_TEXT third", if case.asks { "MOCK_ASK" } else { "" });
    if case.asks {
        let question = json!([{ "text": "Which colour?", "choices": ["Red", "Blue"], "multiple": false }]);
        assert_eq!(turn(&world, &third, "blocked")["questions"], question);
        has(&world.errand(&["inbox"]).ok(), "Which colour? [1] Red [2] Blue");
        has(&world.errand(&["send", "t1", "Blue"]).fails(3), "errand answer t1");
        world.errand(&["answer", "t1", "teal é"]).ok();
    } else {
        world.errand(&["send", "t1", &third]).ok();
    }
    let done = receipt(&world, "done");
    assert_eq!((&done["turn"], &done["answer"], &done["questions"]), (&json!(3), &json!("third"), &json!([])));
    let requests = model.asked("!touch ran");
    assert_eq!(text(&requests[0]["prompt"]).trim_prefix('\u{2060}'), third);
    assert_ne!(requests[0]["history"], 0);
    assert!(!case.asks || text(&requests[1]["results"][0]).contains("teal é"), "{requests:?}");
    assert_eq!(world.sh(&format!("cat {home}/{folder}/{file}")).contains("hideTips"), settings == JSON);
    has(&world.errand(&["diff", "t1", "--turn", "3"]).ok(), "\n one\n+two\n");
    has(&world.errand(&["diff", "t1"]).ok(), "\n+one\n+two\n");
    world.errand(&["apply", "t1"]).ok();
    assert_eq!(world.sh("ls; cat notes"), "notes\none\ntwo\n");

    let failed = turn(&world, "MOCK_ERR 400", "failed");
    has(text(&failed["cause"]), "status 400");
    assert_eq!(text(&failed["cause"]).matches("mock: scripted error 400").count(), 1, "{failed}");
    assert!(failed["answer"].is_null());
}

#[test]
fn claude() {
    let settings = [".claude", "settings.json", JSON];
    converse(Case { agent: "claude", key: "ANTHROPIC_API_KEY", model: "claude-haiku-4-5", settings, asks: true });
}

#[test]
fn codex() {
    let own =
        "model_instructions_file = 'mine.md'\n[mcp_servers.a]\nurl = 'http://127.0.0.1:1'\nhttp_headers.A = 'hush'";
    let settings = [".codex", "config.toml", own];
    converse(Case { agent: "codex", key: "OPENAI_API_KEY", model: "mock", settings, asks: true });
}

#[test]
fn gemini() {
    let settings = [".gemini", "settings.json", JSON];
    converse(Case { agent: "gemini", key: "GEMINI_API_KEY", model: "gemini-mock", settings, asks: true });
}

#[test]
fn opencode() {
    let own = r#"{ "provider": { "a": { "options": { "apiKey": "hush" } } }, "username": "{file:./name}" }"#;
    let settings = [".config/opencode", "opencode.json", own];
    converse(Case { agent: "opencode", key: "OPENAI_API_KEY", model: "maker/mock", settings, asks: true });
}

#[test]
fn pi() {
    let settings = [".pi/agent", "settings.json", JSON];
    converse(Case { agent: "pi", key: "OPENAI_API_KEY", model: "mock", settings, asks: false });
}

#[test]
fn a_question_that_codex_does_not_wait_for_still_blocks_the_turn() {
    let mut world = World::with_repository(&[]);
    let model = Model::start(&mut world);
    world.set("OPENAI_API_KEY", KEY);
    has(&world.errand(&["do", "codex", "MOCK_ASK"]).output().stdout, "codex asks: Which colour?");
    world.errand(&["answer", "t1", "2"]).ok();
    assert_eq!(receipt(&world, "done")["turn"], 1);
    assert_eq!(model.asked("My answer to \"Which colour?\": Blue").len(), 1);
}
