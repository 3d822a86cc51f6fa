//! The real Claude Code, in a sandbox, against the mock model.

use serde_json::json;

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
fn s4_the_answer_is_exact_however_the_screen_shows_it() {
    let mut world = World::with_repository(&[]);
    let _model = Model::start(&mut world);
    let mut lines: Vec<String> = (1..=500).map(|number| format!("{number}\tcolumn <b> `x`")).collect();
    lines[250] = "wide ".repeat(80) + "end";
    let prompt: String = lines.iter().map(|line| format!("MOCK_TEXT {line}\n")).collect();
    assert_eq!(world.errand(&["do", "claude", &prompt, "--json"]).json()["answer"], lines.join("\n"));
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
fn a_model_that_refuses_or_fails_ends_the_task_with_the_cause() {
    let mut world = World::with_repository(&[]);
    let _model = Model::start(&mut world);
    let output = world.errand(&["do", "claude", "hello", "--json"]).env("ANTHROPIC_API_KEY", "wrong").output();
    assert_eq!((output.code, text(&output.json()["outcome"])), (1, "failed"));
    has(text(&output.json()["cause"]), "status 401");

    let receipt = world.errand(&["do", "claude", "MOCK_ERR 400", "--json"]).output().json();
    assert_eq!((text(&receipt["outcome"]), &receipt["answer"]), ("failed", &json!(null)));
    has(text(&receipt["cause"]), "400");
}

#[test]
fn a_question_is_left_for_a_person() {
    let mut world = World::with_repository(&[]);
    let _model = Model::start(&mut world);
    let output = world.errand(&["do", "claude", "MOCK_ASK", "--json"]).output();
    assert_eq!((output.code, text(&output.json()["outcome"])), (3, "blocked"));
    has(text(&output.json()["cause"]), "Which colour?");
    has(&world.errand(&["send", "t1", "Blue"]).fails(3), "Which colour?");
}
