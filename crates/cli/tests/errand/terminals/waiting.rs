//! `wait` and `events`.

use std::io::{BufRead, BufReader};

use rustix::process::Signal;
use serde_json::json;

use super::*;

/// Starts a wait and then presses Enter, in that order, and gives the wait's reply.
fn wait_then_enter(world: &World, id: &str, until: Value) -> Value {
    let wait = json!({ "ids": [id], "until": until, "timeout": 60 });
    let wait = json!({ "jsonrpc": "2.0", "id": 1, "method": "terminal.wait", "params": wait });
    let enter = json!({ "jsonrpc": "2.0", "method": "terminal.keys", "params": { "id": id, "keys": ["Enter"] } });
    world.errand(&["connect"]).input(format!("{wait}\n{enter}\n")).json()
}

#[test]
fn a_status_that_lasts_no_time_is_seen() {
    let world = World::new();
    let id = world.run(r"read _; printf '\033]7501;state=done\a\033]7501;state=working\a'; cat");
    let reply = wait_then_enter(&world, &id, json!({ "status": ["done"] }));
    assert_eq!(reply["result"]["terminals"][0]["id"], id);
}

#[test]
fn a_status_that_came_and_went_while_a_wait_was_reconnecting_is_seen() {
    let world = World::new();
    let id = world.run(r"read _; printf '\033]7501;state=done\a\033]7501;state=working\a'; cat");
    let waiting = wait(&world, &[&id]).spawn();
    let pid = waiting.id().into();
    eventually("the call", || {
        let about = world.sh(&format!("ls -l /proc/{pid}/fd/ || true; cat /proc/{pid}/status"));
        about.contains("socket:") && about.contains("S (sleeping)")
    });
    signal(pid, Signal::STOP);
    world.crash("server_pid");
    keys(&world, &id, &["Enter"]);
    wait(&world, &[&id, "--status", "working"]).ok();
    signal(pid, Signal::CONT);
    assert_eq!(Output::of(waiting).code, 0);
}

#[test]
fn text_that_is_overwritten_or_scrolls_away_at_once_is_seen() {
    let world = World::new();
    world.configure("[terminals]\nhistory = 0");
    for script in [
        r"printf 'needle\rhay   '",
        r"printf 'needle\b\b\b\b\b\bhay   '",
        r"printf 'needle\033[H\033[2J'",
        r"printf '\033[?1049hneedle\033[?1049l'",
        "(seq 100; echo needle; seq 100) >lines; cat lines",
    ] {
        let id = world.run(&format!("read _; {script}"));
        assert_eq!(
            wait_then_enter(&world, &id, json!({ "output": "^needle$" }))["result"]["matched"],
            "needle",
            "{script}"
        );
    }
}

#[test]
fn a_wait_for_output_searches_history_and_fails_once_nothing_can_match() {
    let world = World::new();
    let id = ready(&world, "echo port 8080; seq 500; printf 'ready: '; read _");
    assert_eq!(wait(&world, &[&id, "--output", r"port \d+"]).ok(), "port 8080\n");
    wait(&world, &[&id, "--output", "ready: $"]).ok();
    wait(&world, &[&id, "--output", "("]).fails(2);
    let reply = wait_then_enter(&world, &id, json!({ "output": "never" }));
    has(text(&reply["error"]["message"]), "has ended, and never printed that");
    has(&wait(&world, &[&id, "--status", "done"]).fails(1), "never had that status");
}

#[test]
fn a_wait_takes_any_or_all_of_several() {
    let world = World::new();
    let (slow, quick) = (world.run("read _; exit 4"), world.run("true"));
    assert_eq!(wait(&world, &[&slow, &quick, "--any", "--exit"]).ok(), "t2  exited 0\n");
    world.errand(&["wait", &slow, &quick, "--timeout", "0.05"]).fails(124);
    keys(&world, &slow, &["Enter"]);
    let all = wait(&world, &[&quick, &slow, "--exit", "--json"]).output();
    assert_eq!((all.code, all.json().as_array().unwrap().len()), (4, 2));
}

#[test]
fn a_wait_for_children_ends_with_the_last_of_them() {
    let world = World::new();
    let children = "errand run -- true; errand run -- sh -c 'read _; errand report done; cat'";
    let id = ready(&world, &format!("{children}; echo ready; errand wait $ERRAND_TERMINAL --children; echo all"));
    world.errand(&["wait", &id, "--children", "--timeout", "0.05"]).fails(124);
    keys(&world, "t3", &["Enter"]);
    world.wait_for(&id, "^all$");
}

#[test]
fn events_replay_after_a_reboot_and_a_follower_misses_none_in_a_crash() {
    let world = World::new();
    let id = ready(&world, r"printf '\033]7501;state=done\aready'; read _; exit 2");
    let mut follower = world.errand(&["events", "--follow", "--since", "1"]).spawn();
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines();
    has(&lines.next().unwrap().unwrap(), "t1 status done");
    world.crash("server_pid");
    keys(&world, &id, &["Enter"]);
    has(&lines.next().unwrap().unwrap(), "t1 exited 2");
    follower.kill().and_then(|()| follower.wait()).unwrap();

    world.errand(&["rm", &id]).ok();
    world.reboot();
    let kinds: Vec<_> = events(&world, &["--since", "1"]).iter().map(|event| event["type"].clone()).collect();
    assert_eq!(kinds, ["status", "exited", "removed"]);
    has(&world.errand(&["events", "--since", "5"]).fails(2), "the newest is 4");
    let place = r#"{"jsonrpc":"2.0","id":1,"method":"events.read","params":{"wait":true}}"#;
    assert_eq!(world.errand(&["connect"]).input(place).json()["result"], json!({ "events": [], "next": 4 }));
}
