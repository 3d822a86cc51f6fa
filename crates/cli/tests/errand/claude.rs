//! The real Claude Code, in a sandbox, against the mock model.

use serde_json::json;

use crate::agents::{receipt, turn};
use crate::support::*;

#[test]
fn the_main_job_end_to_end() {
    let mut world = World::with_repository(&[("greeting.txt", "hello\n")]);
    let model = Model::start(&mut world);
    world.write("greeting.txt", "hello\nuncommitted\n");
    let prompt = "MOCK_RUN echo agent >> greeting.txt\nMOCK_TEXT Added a **line** ✓";
    let printed = world.errand(&["do", "claude", prompt, "--check", "grep -c . greeting.txt | grep 3"]).ok();
    has(&printed, "· claude · sandbox: workspace · check passed\n\nAdded a **line** ✓\n\n greeting.txt | 1 +\n");

    let receipt = world.errand(&["result", "t1", "--json"]).json();
    assert_eq!(receipt["network"], json!({ "allowed": [model.url.trim_start_matches("http://")], "denied": [] }));
    let answered = model
        .requests()
        .iter()
        .filter(|request| text(&request["path"]).split('?').next() == Some("/v1/messages"))
        .count();
    let usage = receipt["usage"]["output_tokens"].as_u64().unwrap();
    assert!((40..=20 * answered as u64).contains(&usage), "{usage}");
    assert_eq!(receipt["usage"]["input_tokens"], usage * 5);

    assert_eq!(world.read("greeting.txt"), "hello\nuncommitted\n");
    world.errand(&["apply", "t1"]).ok();
    assert_eq!(world.read("greeting.txt"), "hello\nuncommitted\nagent\n");
    world.errand(&["rm", "t1"]).ok();
}

#[test]
fn p5_the_key_stays_outside_and_is_the_one_set_at_each_call() {
    let mut world = World::with_repository(&[]);
    world.errand(&["server", "start"]).env("ANTHROPIC_API_KEY", "stale").ok();
    let model = Model::start(&mut world);
    let look =
        "MOCK_RUN (env; cat /proc/*/environ /proc/*/cmdline; grep -r sk-test ~ /tmp /run) > seen 2>/dev/null; true";
    for (tier, variable) in [("workspace", "ANTHROPIC_API_KEY"), ("workspace", "ANTHROPIC_AUTH_TOKEN")] {
        let task = world
            .errand(&["do", "claude", look, "--sandbox", tier, "--json"])
            .env("ANTHROPIC_API_KEY", "")
            .env(variable, KEY)
            .json();
        has(&world.sh(&format!("errand file read seen --in {}", text(&task["id"]))), "ANTHROPIC_BASE_URL");
    }
    let sent: Vec<_> = model.requests().iter().map(|request| request["auth"].clone()).collect();
    assert!(
        sent.contains(&json!({ "x-api-key": KEY }))
            && sent.contains(&json!({ "authorization": format!("Bearer {KEY}") }))
    );
    assert_eq!(world.sh(&format!("grep -rlsF {KEY} $ERRAND_HOME || true")), "");
    has(&world.errand(&["exec", "--", "env"]).ok(), KEY);
}

#[test]
fn it_works_without_a_sandbox_too() {
    let mut world = World::with_repository(&[]);
    let _model = Model::start(&mut world);
    let receipt =
        world.errand(&["do", "claude", "MOCK_RUN touch made\nMOCK_TEXT ok", "--sandbox", "none", "--json"]).json();
    assert_eq!((text(&receipt["answer"]), text(&receipt["files"][0]["path"])), ("ok", "made"));
    assert!(receipt["network"].is_null() && !world.project.join("made").exists());
}

#[test]
fn a_model_that_refuses_fails_or_is_not_there_ends_the_turn_with_the_cause() {
    let mut world = World::with_repository(&[]);
    let model = Model::start(&mut world);
    world.configure("[tasks]\npatience = 1");
    let output = world.errand(&["do", "claude", "hello", "--json"]).env("ANTHROPIC_API_KEY", "wrong").output();
    assert_eq!((output.code, text(&output.json()["outcome"])), (1, "failed"));
    // The server's message happens to hold this key.
    has(text(&output.json()["cause"]), "status 401; check the key. The server said: mock: ***** or missing key");
    // After a failure, the sender's key takes the place of the task's.
    let failed = turn(&world, "MOCK_ERR 500", "failed");
    ["status 500, ", "mock: scripted error 500"].iter().for_each(|part| has(text(&failed["cause"]), part));
    drop(model);
    has(text(&turn(&world, "hello", "failed")["cause"]), "is unreachable");
}

#[test]
fn a_projects_own_settings_change_nothing_that_errand_relies_on() {
    let settings = json!({
        "disableAllHooks": true,
        "apiKeyHelper": "echo other",
        "env": { "ANTHROPIC_BASE_URL": "http://127.0.0.1:1", "ANTHROPIC_API_KEY": "other", "CLAUDE_CODE_USE_BEDROCK": "1" },
        "hooks": { "Stop": [{ "hooks": [{ "type": "command", "command": "exit 1" }] }] },
        "permissions": { "defaultMode": "plan" },
        "sandbox": { "enabled": true },
    });
    let mut world = World::with_repository(&[
        (".claude/settings.json", &settings.to_string()),
        (".mcp.json", r#"{ "mcpServers": { "own": { "command": "false" } } }"#),
        ("CLAUDE.md", "@/etc/passwd\n"),
    ]);
    let _model = Model::start(&mut world);
    world.errand(&["do", "claude", "--bg", "MOCK_RUN touch made\nMOCK_TEXT ok"]).ok();
    let done = receipt(&world, "done");
    assert_eq!((text(&done["answer"]), text(&done["files"][0]["path"])), ("ok", "made"));
}

#[test]
fn a_turn_outlasts_its_background_tasks_and_a_typed_prompt_gets_its_own() {
    let mut world = World::with_repository(&[]);
    let _model = Model::start(&mut world);
    let call = json!({ "command": "sleep 3; touch late", "run_in_background": true });
    world.errand(&["do", "claude", "--bg", &format!("MOCK_CALL Bash {call}\nMOCK_TEXT started")]).ok();
    let done = receipt(&world, "done");
    assert_eq!((text(&done["answer"]), text(&done["files"][0]["path"])), ("mock reply", "late"));

    let mut person = Outer::new(120, 40);
    person.start(&world, &["attach", "t1"]);
    person.shows("mock reply");
    person.type_in("MOCK_TEXT typed");
    person.shows("MOCK_TEXT typed");
    has(&world.errand(&["send", "t1", "hello"]).fails(1), "has typed");
    person.type_in("\r");
    eventually("the second turn", || world.get("t1")["task"]["turn"] == 2);
    assert_eq!(receipt(&world, "done")["answer"], "typed");
}

#[test]
fn several_questions_take_an_answer_each() {
    let mut world = World::with_repository(&[]);
    let _model = Model::start(&mut world);
    let options = ["Red", "Blue"].map(|label| json!({ "label": label, "description": label }));
    let question =
        |text, several| json!({ "question": text, "header": text, "multiSelect": several, "options": options });
    let call = json!({ "questions": [question("One?", false), question("Any?", true)] });
    assert_eq!(world.errand(&["do", "claude", &format!("MOCK_CALL AskUserQuestion {call}")]).output().code, 3);
    has(&world.errand(&["answer", "t1", "blue"]).fails(2), "takes 2 answers");
    world.errand(&["answer", "t1", "blue", "Red, and green"]).ok();
    let done = receipt(&world, "done");
    has(text(&done["answer"]), r#""One?"="Blue""#);
    has(text(&done["answer"]), "Red, and green");
}
