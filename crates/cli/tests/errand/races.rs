//! Races and retries.

use serde_json::{Value, json};

use crate::support::*;

/// In a race of shells, the one whose id is `t1` takes the first branch.
fn by_id(first: &str, others: &str) -> String {
    format!("if [ $ERRAND_TERMINAL = t1 ]; then {first}; else {others}; fi")
}

fn column(receipts: &Value, pointer: &str) -> Value {
    receipts.as_array().unwrap().iter().map(|receipt| receipt.pointer(pointer).cloned().unwrap_or_default()).collect()
}

#[test]
fn a_race_runs_from_one_snapshot_and_compares() {
    let world = World::with_repository(&[("a.txt", "one\n"), ("tests/a.sh", "x\n")]);
    world.write("a.txt", "uncommitted\n");
    let script = by_id("echo good >> a.txt", "echo bad > tests/a.sh");
    let printed = world.errand(&["do", "shell,shell", &script, "--check", "grep good a.txt", "--name", "try"]).ok();
    let rows: Vec<String> = printed.lines().map(|row| Vec::from_iter(row.split_whitespace()).join(" ")).collect();
    has(&rows[0], "TASK AGENT OUTCOME CHECK DIFF TIME TOKENS");
    has(&rows[1], "t1 shell done passed 1 file +1 -0");
    has(&rows[2], "t2 shell done failed (1) 1 file +1 -1");
    assert!(rows[2].ends_with("changed tests") && !rows[1].contains("changed tests"));
    has(&world.errand(&["result", "try-2"]).ok(), "changed tests:  tests/a.sh");

    let lost = world.errand(&["do", "shell,shell", "true", "--check", "false", "--json"]).output();
    assert_eq!((lost.code, column(&lost.json(), "/id")), (1, json!(["t3", "t4"])));
    assert_eq!(lost.json()[0]["base"], lost.json()[1]["base"]);
}

#[test]
fn the_first_that_passes_stops_the_rest_even_after_a_crash() {
    let world = World::with_repository(&[]);
    let script = by_id("until [ -e go ]; do sleep 0.02; done", "touch half; echo started; sleep 600");
    assert_eq!(world.errand(&["do", "shell,shell", &script, "--check", "true", "--first", "--bg"]).ok(), "t1\nt2\n");
    world.wait_for("t2", "started");
    world.crash("server_pid");
    world.sh("touch ../go; errand put ../go go --in t1");
    world.errand(&["wait", "t1", "t2", "--timeout", "60"]).ok();
    let loser = world.errand(&["result", "t2", "--json"]).json();
    assert_eq!((text(&loser["outcome"]), text(&loser["cause"])), ("cancelled", "t1 won"));
    assert_eq!(loser["files"][0]["path"], "half");
}

#[test]
fn a_race_that_cannot_start_starts_nothing() {
    let world = World::with_repository(&[]);
    has(&world.errand(&["do", "shell,nobody", "true"]).fails(2), "no agent `nobody`");
    has(&world.errand(&["do", "shell,claude", "true"]).env("PATH", "/usr/bin:/bin").fails(1), "not on PATH");
    has(&world.errand(&["do", "shell", "true", "--first"]).fails(2), "needs a race");
    has(&world.errand(&["do", "shell", "true", "--retries", "1"]).fails(2), "needs a check");
    has(&world.errand(&["do", "shell", "true", "--retries", "21", "--check", "true"]).fails(1), "at most 20");
    has(&world.errand(&["do", "shell,claude", "true"]).fails(1), "ANTHROPIC_API_KEY");
    has(&world.errand(&["do", "shell,shell:big", "true"]).fails(2), "takes no --model");
    has(&world.errand(&["do", "shell,", "true"]).fails(2), "name is empty");
    has(&world.errand(&["do", &["shell"; 17].join(","), "true"]).fails(1), "at most 16");
    assert_eq!(world.errand(&["ls", "--all", "--json"]).json(), json!([]));
    assert_eq!(world.task("true", &[])["id"], "t1");
}

#[test]
fn retries_go_on_until_the_check_passes_or_they_run_out() {
    let world = World::with_repository(&[]);
    let script = r#"echo "try:$ERRAND_CHECK_OUTPUT" >> log"#;
    let check = r#"printf "it's \$(short)"; [ $(wc -l < log) = 3 ]"#;
    let receipt = world.task(script, &["--check", check, "--retries", "5"]);
    assert_eq!((&receipt["turn"], &receipt["check"]["exit"]), (&json!(3), &json!(0)));
    assert_eq!((&receipt["overall"]["retries"], &receipt["overall"]["files"][0]["added"]), (&json!(2), &json!(3)));
    has(&world.errand(&["diff", "t1"]).ok(), "+try:\n+try:it's $(short)\n");

    world.errand(&["do", "shell", script, "--check", check, "--retries", "1", "--bg"]).ok();
    world.crash("server_pid");
    world.errand(&["wait", "t2", "--timeout", "60"]).ok();
    let receipt = world.errand(&["result", "t2", "--json"]).json();
    assert_eq!((&receipt["turn"], &receipt["check"]["exit"]), (&json!(2), &json!(1)));
}

#[test]
fn only_a_failed_check_of_the_first_prompt_is_retried_and_only_its_end_is_announced() {
    let world = World::with_repository(&[]);
    let news = world.root.join("news");
    world.configure(&format!(
        "[agents.plain]\ncommand = ['cat']\n[notify]\ncommand = 'echo $ERRAND_TASK >> {}'\n",
        news.display()
    ));
    let flags = ["--check", "seq 20000; false", "--retries", "1"];
    let receipt = world.errand(&[&["do", "plain", "the goal", "--json"], &flags[..]].concat()).output().json();
    let told = text(&receipt["answer"]);
    assert!(told.starts_with("the goal\n\nThe check `seq 20000; false` exited with 1") && told.ends_with("\n> 20000"));
    assert!(!told.contains("\n> 17000\n"));
    has(&world.errand(&["result", "t1"]).ok(), "retries:  1");
    world.sh("errand send t1 more; errand wait t1");
    assert_eq!((&world.get("t1")["task"]["turn"], &world.task("false", &flags)["turn"]), (&json!(3), &json!(1)));
    eventually("the last notification", || std::fs::read_to_string(&news).is_ok_and(|news| news.contains("t2")));
    assert_eq!(world.read(&news), "t1\nt1\nt2\n");

    world.errand(&["do", "shell", "true", "--check", "sleep 600", "--retries", "3", "--bg"]).ok();
    eventually("the check", || world.get("t3")["task"]["activity"] == "checking: sleep 600");
    world.errand(&["kill", "t3"]).ok();
    assert_eq!(world.get("t3")["task"]["turn"], 1);
}

#[test]
fn a_race_that_nobody_wins_says_when_a_person_is_needed() {
    let world = World::with_repository(&[]);
    let script = by_id("false", "errand report blocked; sleep 600");
    let raced = world.errand(&["do", "shell,shell", &script, "--first", "--json"]).output();
    assert_eq!((raced.code, column(&raced.json(), "/outcome")), (3, json!(["failed", "blocked"])));
    let started = world.errand(&["do", "shell,shell", "true", "--bg", "--json"]).json();
    assert_eq!(column(&started, "/task/race"), json!([["t3", "t4"], ["t3", "t4"]]));
}

#[test]
fn p13_retries_go_on_through_crashes_of_the_server() {
    let world = World::with_repository(&[]);
    world.errand(&["do", "shell", "echo try >> log", "--check", "false", "--retries", "6", "--bg"]).ok();
    for turn in 1..=6 {
        eventually("a receipt", || world.errand(&["result", "t1", "--turn", &turn.to_string()]).output().code == 0);
        world.crash("server_pid");
    }
    world.errand(&["wait", "t1", "--timeout", "100"]).ok();
    let receipt = world.errand(&["result", "t1", "--json"]).json();
    assert_eq!((&receipt["turn"], text(&receipt["outcome"])), (&json!(7), "done"), "{receipt}");
}

#[test]
fn a_rival_that_fails_its_check_wins_nothing() {
    let world = World::with_repository(&[]);
    let script = by_id("true", "until [ -e go ]; do sleep 0.02; done");
    world.errand(&["do", "shell,shell", &script, "--check", "test -e go", "--first", "--bg"]).ok();
    world.sh("errand wait t1; touch ../go; errand put ../go go --in t2; errand wait t2");
    assert_eq!(world.errand(&["result", "t2", "--json"]).json()["check"]["exit"], 0);
}

#[test]
fn real_agents_race_in_a_role_and_each_gets_the_output_of_its_check() {
    let mut world = World::with_repository(&[]);
    let model = Model::start(&mut world);
    world.set("OPENAI_API_KEY", KEY);
    // The mock obeys the keywords of its last message, so it makes the file only if the output reaches it.
    let check = "test -e fixed || { printf 'MOCK_%s touch fixed\\n' RUN; false; }";
    let flags = ["--role", "worker", "--check", check, "--retries", "1", "--json"];
    let receipts = world.errand(&[&["do", "claude,codex,pi", "the goal"], &flags[..]].concat()).json();
    let tokens = |used: &Value| used["usage"]["output_tokens"].as_u64().unwrap();
    for receipt in receipts.as_array().unwrap() {
        assert_eq!((&receipt["turn"], &receipt["files"][0]["path"]), (&json!(2), &json!("fixed")), "{receipt}");
        let first = world.errand(&["result", text(&receipt["id"]), "--turn", "1", "--json"]).json();
        assert_eq!(tokens(&receipt["overall"]), tokens(&first) + tokens(receipt));
    }
    assert!(model.asked("the goal").iter().all(|request| text(&request["prompt"]).contains("You work unattended.")));
    assert!(model.asked("MOCK_RUN touch").iter().all(|request| request["history"] != 0));
}
