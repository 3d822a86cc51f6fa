//! The limit on parallel tasks, the queue behind it, and `--key`.

use std::path::PathBuf;

use serde_json::Value;

use crate::support::*;

/// Works until it is sent a line.
const HOLD: &str = "echo holding; read line";

fn with_slots(count: u32) -> World {
    let world = World::with_repository(&[("a", "old\n")]);
    world.configure(&format!("[tasks]\nparallel = {count}\n"));
    world
}

fn start(world: &World, script: &str, flags: &[&str]) -> String {
    world.errand(&[&["do", "--bg", "shell", script], flags].concat()).ok().trim().into()
}

fn release(world: &World, id: &str) {
    world.wait_for(id, "holding");
    world.errand(&["send", id, "go"]).ok();
}

fn phases(world: &World) -> Vec<String> {
    let all = world.errand(&["ls", "--all", "--json"]).json();
    all.as_array().unwrap().iter().filter_map(|one| one["task"]["phase"].as_str()).map(String::from).collect()
}

fn receipt(world: &World, id: &str) -> Value {
    world.errand(&["wait", id, "--timeout", "60"]).output();
    world.errand(&["result", id, "--json"]).output().json()
}

/// Puts a git on PATH that kills the server, the first time that it is called once this task has a folder. It then makes
/// the path that is returned.
fn crash_once_at(world: &mut World, id: &str) -> PathBuf {
    let (folder, mark) = (world.session().join("terminals").join(id), world.root.join("crashed"));
    let crash = format!("if [ -d {folder:?} ] && mkdir {mark:?} 2>/dev/null; then kill -9 $PPID; exit; fi");
    let script = format!("#!/bin/sh\n{crash}\nexec {} \"$@\"\n", world.sh("command -v git").trim());
    world.write_program(world.root.join("tools/bin/git"), &script);
    world.set("PATH", format!("{}/tools/bin:{}", world.root.display(), world.sh("echo $PATH").trim()));
    mark
}

fn time(value: &Value) -> jiff::Timestamp {
    text(value).parse().unwrap()
}

#[track_caller]
fn assert_one_at_a_time(receipts: &[Value]) {
    assert!(receipts.array_windows().all(|[one, next]| time(&one["ended"]) <= time(&next["started"])), "{receipts:#?}");
}

#[test]
fn p13_the_queue_keeps_its_order_and_its_snapshots_through_a_crash() {
    let world = with_slots(1);
    start(&world, HOLD, &[]);
    let queued = world.errand(&["do", "--bg", "shell", "cat a", "--check", "true"]).output();
    has(&queued.stderr, "t2 is queued");
    start(&world, "echo $WORD", &["--env", "WORD=kept"]);
    world.write("a", "new\n");
    assert_eq!(phases(&world), ["working", "queued", "queued"]);
    assert_eq!(world.get("t2")["life"], "queued");
    has(&world.errand(&["ls"]).ok(), "queued");
    has(&world.errand(&["send", "t2", "true"]).fails(1), "t2 is queued");
    has(&world.errand(&["apply", "t2"]).fails(1), "errand wait t2");
    assert_eq!(world.errand(&["exec", "--", "echo", "no queue"]).ok(), "no queue\n");

    world.crash("server_pid");
    world.crash("keeper_pid");
    world.errand(&["server", "restart"]).ok();
    assert_eq!(phases(&world), ["working", "queued", "queued"]);
    release(&world, "t1");
    let receipts = ["t1", "t2", "t3"].map(|id| receipt(&world, id));
    assert_eq!([text(&receipts[1]["answer"]), text(&receipts[2]["answer"])], ["old\n", "kept\n"]);
    assert_one_at_a_time(&receipts);
}

#[test]
fn p13_a_crash_as_tasks_leave_the_queue_loses_none() {
    let world = with_slots(1);
    start(&world, HOLD, &[]);
    let ids: Vec<_> = (0..5).map(|_| start(&world, "echo ran", &[])).collect();
    release(&world, "t1");
    for id in &ids {
        eventually("its turn", || world.get(id)["task"]["phase"] != "queued");
        world.crash("server_pid");
    }
    let receipts: Vec<_> = ids.iter().map(|id| receipt(&world, id)).collect();
    assert!(receipts.iter().all(|receipt| receipt["answer"] == "ran\n"), "{receipts:#?}");
    assert_one_at_a_time(&receipts);
}

#[test]
fn a_parent_that_waits_for_its_children_gets_them_with_one_slot() {
    let world = with_slots(1);
    let script = r#"read line
        one=$(errand do --bg shell 'errand do shell "echo grandchild" 2>&1'); two=$(errand do --bg shell 'echo second')
        errand wait $one $two; errand send $two 'echo again'; errand wait $two; errand result $one; errand result $two"#;
    start(&world, &format!("echo holding; {script}"), &[]);
    start(&world, "true", &[]);
    release(&world, "t1");
    let (parent, stranger) = (receipt(&world, "t1"), receipt(&world, "t2"));
    ["> grandchild", "is queued", "> again"].iter().for_each(|part| has(text(&parent["answer"]), part));
    assert_one_at_a_time(&[parent, stranger]);
}

#[test]
fn a_queued_task_is_cancelled_with_a_receipt_and_its_time_counts_from_its_start() {
    let world = with_slots(1);
    start(&world, HOLD, &[]);
    let timed = start(&world, "true", &["--timeout", "3"]);
    for command in ["kill", "interrupt"] {
        let id = start(&world, "touch made", &[]);
        world.errand(&[command, &id]).ok();
        let receipt = receipt(&world, &id);
        assert_eq!((text(&receipt["outcome"]), receipt["files"].as_array().unwrap().len()), ("cancelled", 0));
        has(text(&receipt["cause"]), "while it was queued");
    }
    let removed = start(&world, "true", &[]);
    world.errand(&["rm", &removed]).fails(1);
    world.errand(&["rm", "--force", &removed]).ok();
    world.errand(&["wait", &timed, "--timeout", "3"]).fails(124);
    release(&world, "t1");
    assert_eq!(receipt(&world, &timed)["outcome"], "done");
}

#[test]
fn a_follow_up_queues_and_a_blocked_task_has_no_slot() {
    let world = with_slots(1);
    world.task("echo first > a", &[]);
    start(&world, &format!("{HOLD}; errand report blocked; read line; errand report working; echo on; read line"), &[]);
    world.errand(&["send", "t1", &format!("cat a; {HOLD}")]).ok();
    assert_eq!(phases(&world), ["queued", "working"]);
    world.crash("server_pid");
    release(&world, "t2");
    world.wait_for("t1", "holding");
    assert_eq!(phases(&world), ["working", "blocked"]);
    world.errand(&["keys", "t2", "Enter"]).ok();
    eventually("both at work", || phases(&world) == ["working", "working"]);

    start(&world, "true", &[]);
    release(&world, "t1");
    let second = receipt(&world, "t1");
    assert!(second["turn"] == 2 && text(&second["answer"]).starts_with("first\n"), "{second}");
    assert_eq!(phases(&world), ["resting", "working", "queued"]);
    world.configure("[tasks]\nparallel = 10\n");
    assert_eq!(receipt(&world, "t3")["outcome"], "done");
    world.configure("[tasks]\nparallel = 0\n");
    has(&world.errand(&["ls"]).fails(1), "line 2");
}

#[test]
fn a_set_up_waits_for_its_slot() {
    let world = with_slots(1);
    start(&world, HOLD, &[]);
    start(&world, "cat made", &["--setup", "echo made > .git/info/exclude; echo ready > made"]);
    start(&world, "true", &["--setup", "false"]);
    world.crash("server_pid");
    assert_eq!(phases(&world), ["working", "queued", "queued"]);
    world.errand(&["kill", "t3"]).ok();
    release(&world, "t1");
    let receipts = ["t1", "t2"].map(|id| receipt(&world, id));
    assert_eq!((text(&receipts[1]["answer"]), &receipt(&world, "t3")["outcome"]), ("ready\n", &"cancelled".into()));
    assert_one_at_a_time(&receipts);
}

#[test]
fn p5_after_a_reboot_a_queued_task_runs_unless_it_needs_what_was_only_in_memory() {
    let mut world = with_slots(1);
    let model = Model::start(&mut world);
    start(&world, HOLD, &[]);
    let plain = start(&world, "echo ran", &[]);
    let lost = [
        (start(&world, "echo $WORD", &["--env", "WORD=x"]), "--env"),
        (start(&world, "true", &["--sandbox", "none"]), "without a sandbox"),
        (start(&world, &format!("echo {KEY}"), &[]), "held a secret"),
        (world.errand(&["do", "--bg", "codex", "hello"]).env("OPENAI_API_KEY", KEY).ok().trim().into(), "took its key"),
    ];
    world.write(world.home.join("key"), KEY);
    let route = format!("[routes.anthropic]\nurl = {:?}\nkey = {{ file = \"~/key\" }}\n", model.url);
    let elsewhere = world
        .errand(&["do", "--bg", "claude", "MOCK_TEXT moved"])
        .env("ANTHROPIC_BASE_URL", format!("{}/other", model.url));
    let elsewhere = (elsewhere.ok().trim().into(), "its model's server");
    world.configure(&format!("[tasks]\nparallel = 1\n{route}"));
    let fetched = world.errand(&["do", "--bg", "claude", "MOCK_TEXT fetched"]).ok();
    assert_eq!(world.sh(&format!("grep -rls {KEY} $ERRAND_HOME || true")), "");

    world.reboot();
    assert_eq!((text(&receipt(&world, &plain)["answer"]), text(&receipt(&world, "t1")["outcome"])), ("ran\n", "lost"));
    assert_eq!(receipt(&world, fetched.trim())["answer"], "fetched");
    for (id, cause) in lost.iter().chain([&elsewhere]) {
        let receipt = receipt(&world, id);
        assert_eq!(receipt["outcome"], "failed", "{receipt}");
        has(text(&receipt["cause"]), cause);
    }
    has(&world.errand(&["log", &lost[0].0]).ok(), "echo $WORD");
}

#[test]
fn a_key_gives_the_same_task_again() {
    let world = with_slots(1);
    let call = || world.errand(&["do", "--bg", "shell", HOLD, "--key", "clé 1"]);
    world.errand(&["do", "shell", HOLD, "--key", "clé 1", "--base", "absent"]).fails(1);
    let callers: Vec<_> = (0..4).map(|number| call().env("CALLER", number.to_string()).spawn()).collect();
    callers.into_iter().for_each(|caller| assert_eq!(Output::of(caller).stdout, "t1\n"));
    world.write("a", "new\n");
    assert_eq!(call().ok(), "t1\n");
    has(&world.errand(&["do", "shell", "true", "--key", "clé 1"]).fails(1), "belongs to t1");
    has(&world.errand(&["do", "shell", HOLD, "--key", "clé 1", "--check", "true"]).fails(1), "belongs to t1");
    for key in [String::new(), "k".repeat(257)] {
        has(&world.errand(&["do", "shell", "true", "--key", &key]).fails(2), "256 bytes");
    }
    release(&world, "t1");
    assert_eq!(world.task(HOLD, &["--key", "clé 1"]), receipt(&world, "t1"));

    let inside = world.task("for n in 1 2; do errand do --bg shell true --key 'clé 1' 2>/dev/null; done", &[]);
    assert_eq!(inside["answer"], "t3\nt3\n");
    world.errand(&["rm", "t1"]).ok();
    assert_eq!(call().ok(), "t4\n");
}

#[test]
fn p13_a_call_with_a_key_starts_one_task_across_a_crash() {
    let mut world = with_slots(4);
    let crashed = crash_once_at(&mut world, "t1");
    let receipt = world.task("echo once", &["--key", "k"]);
    assert!(crashed.exists() && receipt["answer"] == "once\n", "{receipt}");
    world.crash("server_pid");
    assert_eq!((world.task("echo once", &["--key", "k"]), phases(&world).len()), (receipt, 1));
}

#[test]
fn answers_and_patches_are_bounded() {
    let world = World::with_repository(&[]);
    let receipt = world.task("yes $(printf %0999d 0) | head -c 68000000 > large; head -c 4200000 large", &[]);
    let answer = text(&receipt["answer"]);
    assert!(answer.len() < (4 << 20) + 100 && answer.contains("bytes left out]"));
    has(&world.errand(&["diff", "t1"]).fails(1), "over 64 MiB");
    world.errand(&["apply", "t1", "--branch", "large"]).ok();
    assert_eq!(world.sh("git cat-file -s large:large"), "68000000\n");
}

#[test]
fn a_race_queues_its_entrants_and_a_retry_keeps_its_slot() {
    let world = with_slots(1);
    let race = || world.errand(&["do", "shell,shell,shell", "true", "--first", "--key", "race"]).ok();
    assert_eq!(race(), race());
    let outcomes = ["t1", "t2", "t3"].map(|id| receipt(&world, id)["outcome"].clone());
    assert_eq!((outcomes, phases(&world).len()), (["done", "cancelled", "cancelled"].map(Value::from), 3));

    start(&world, HOLD, &[]);
    let retried = start(&world, "echo x >> tries", &["--check", "test $(wc -l < tries) = 3", "--retries", "2"]);
    let last = start(&world, "true", &[]);
    release(&world, "t4");
    let receipts = [receipt(&world, &retried), receipt(&world, &last)];
    assert_eq!((&receipts[0]["turn"], &receipts[0]["check"]["exit"]), (&3.into(), &0.into()));
    assert_one_at_a_time(&receipts);
}

#[test]
fn a_task_in_the_users_own_folder_never_queues() {
    let world = with_slots(1);
    start(&world, HOLD, &[]);
    assert_eq!(world.task("echo now > a", &["--in-place"])["outcome"], "done");
}

#[test]
fn a_full_queue_refuses_more_and_loses_nothing() {
    let world = World::with_repository(&[]);
    world.configure("[tasks]\nparallel = 1\nqueued = 2\n");
    world.task("true", &[]);
    start(&world, HOLD, &[]);
    start(&world, "true", &[]);
    has(&world.errand(&["do", "shell,shell", "true"]).fails(1), "at most 2");
    start(&world, "true", &[]);
    has(&world.errand(&["do", "shell", "true", "--key", "k"]).fails(1), "at most 2");
    has(&world.errand(&["send", "t1", "true"]).fails(1), "at most 2");
    assert_eq!(phases(&world), ["resting", "working", "queued", "queued"]);
    release(&world, "t2");
    receipt(&world, "t3");
    assert_eq!(world.task("echo free", &["--key", "k"])["answer"], "free\n");
}

#[test]
fn p13_a_race_that_a_crash_left_half_started_is_started_afresh_by_its_key() {
    let mut world = with_slots(4);
    let crashed = crash_once_at(&mut world, "t2");
    let race = world.errand(&["do", "--json", "shell,shell", "echo once", "--key", "k"]).json();
    assert!(crashed.exists() && race.as_array().unwrap().iter().all(|one| one["answer"] == "once\n"), "{race}");
    assert_eq!((text(&race[0]["id"]), phases(&world).len()), ("t3", 2));
}
