//! Children, names, ending and retention.

use std::io::{BufRead, BufReader};
use std::process::Child;

use super::*;

#[test]
fn t2_kill_ends_every_descendant_and_nobody_else() {
    let world = World::new();
    let script = r#"
        trap 'echo >polite; exit 5' TERM
        sh -c 'echo $$ >>pids; exec sleep 600' &
        (setsid env -i /bin/sh -c 'echo $$ >>pids; exec /bin/sleep 600' &)
        sh -c 'trap "" TERM HUP; echo $$ >>pids; while :; do echo >>written; sleep 0.1; done' &
        wait"#;
    world.write("pids", "");
    let (id, bystander) = (world.run(script), world.run("cat"));
    eventually("three children", || world.read("pids").lines().count() == 3);
    world.crash("keeper_pid");
    world.errand(&["kill", &id]).ok();
    assert!(!world.read("pids").lines().any(|pid| is_alive(pid.parse().unwrap())));
    assert_eq!(world.read("polite"), "\n");
    world.errand(&["rm", &id]).ok();
    assert_eq!(listed(&world, &[]), [bystander]);
}

#[test]
fn t2_a_removal_that_fails_stays_listed_and_can_be_tried_again() {
    let world = World::new();
    let ids = [(); 2].map(|()| start(&world, &["--wait"], &["true"]));
    let obstacle = world.session().join("journals/t1.new");
    std::fs::create_dir(&obstacle).unwrap();
    has(&world.errand(&["rm", &ids[0], &ids[1]]).fails(1), "cannot remove");
    assert_eq!(listed(&world, &["--all"]), ["t1"]);
    std::fs::remove_dir(&obstacle).unwrap();
    world.errand(&["rm", "t1"]).ok();
    assert_eq!(std::fs::read_dir(world.session().join("journals")).unwrap().count(), 0);
}

#[test]
fn kills_and_removals_that_race_remove_it_once() {
    let world = World::new();
    let id = ready(&world, "trap '' TERM; echo ready; cat");
    has(&world.errand(&["rm", &id]).fails(1), "still running");
    let commands = [&["kill", "--children", &id][..], &["rm", "-f", &id], &["rm", "-f", &id], &["kill", &id]];
    for output in commands.map(|args| world.errand(args).spawn()).map(Output::of) {
        assert!(output.code == 0 || output.stderr.contains("there is no terminal"), "{output:?}");
    }
    let kinds: Vec<_> = events(&world, &[]).iter().map(|event| event["type"].clone()).collect();
    assert_eq!(kinds, ["started", "exited", "removed"]);
}

#[test]
fn children_are_listed_as_a_tree_and_end_with_their_parent_only_on_request() {
    let world = World::new();
    let id = world.run("errand run --label role=mid -- sh -c 'errand run --label role=leaf -- cat; cat'; cat");
    eventually("a grandchild", || listed(&world, &[]).len() == 3);
    let tree = world.errand(&["ls"]).ok();
    assert!(["\nt1 ", "\n└ t2 ", "\n  └ t3 "].iter().all(|row| tree.contains(row)), "{tree}");
    assert_eq!(listed(&world, &["--label", "role=leaf"]), ["t3"]);
    world.errand(&["kill", &id]).ok();
    assert_eq!(listed(&world, &["--label", "role"]), ["t2", "t3"]);
    world.errand(&["kill", &id, "--children"]).ok();
    assert!(listed(&world, &[]).is_empty());
}

#[test]
fn names_and_labels_change_and_last() {
    let world = World::new();
    for name in ["web", "db"] {
        start(&world, &["--name", name, "--label", "old"], &["cat"]);
    }
    has(&world.errand(&["rename", "db", "web"]).fails(1), "t1 is already named `web`");
    has(&world.errand(&["rename", "db", "t9"]).fails(2), "taken for an id");
    world.errand(&["rename", "db", "café"]).ok();
    world.errand(&["label", "café", "a=b=c", "--remove", "old"]).ok();
    world.crash("server_pid");
    assert_eq!(world.errand(&["label", "café"]).ok(), "a=b=c\n");
    world.errand(&["kill", "web"]).ok();
    start(&world, &["--name", "web"], &["cat"]);
    assert_eq!(world.get("web")["id"], "t3");
}

#[test]
fn an_ended_terminal_goes_by_itself_unless_it_is_kept() {
    let world = World::new();
    world.configure("[terminals]\nretention = 0");
    let staying = [world.run("cat"), start(&world, &["--keep", "--wait"], &["true"])];
    start(&world, &["--wait"], &["true"]);
    eventually("the sweep", || listed(&world, &["--all"]) == staying);
    assert!(!world.session().join("journals/t3").exists());
}

/// Starts `exec`, and gives the process id that its script prints first.
fn exec(world: &World, script: &str) -> (Child, i64) {
    let (mut client, mut line) = (world.errand(&["exec", "--", "sh", "-c", script]).spawn(), String::new());
    BufReader::new(client.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    (client, line.trim().parse().unwrap())
}

#[test]
fn exec_ends_with_its_client_or_its_reader_or_its_time_and_leaves_no_record() {
    let world = World::new();
    let (mut client, pid) = exec(&world, "sleep 600 & echo $!; wait");
    client.kill().and_then(|()| client.wait()).unwrap();
    eventually("the program's end", || !is_alive(pid));
    assert_eq!(world.sh("(errand exec -- yes || echo $? >code) | head -1; cat code"), "y\n141\n");
    has(&world.errand(&["exec", "--timeout", "1", "--", "sleep", "600"]).fails(124), "time");
    has(&world.errand(&["exec", "--", "no-such-program"]).fails(1), "was not found");
    // This wakes on each event, where asking again and again would take CPU time from other tests.
    let mut follower = world.errand(&["events", "--follow", "--since", "0"]).spawn();
    let lines = BufReader::new(follower.stdout.take().unwrap()).lines();
    assert_eq!(lines.filter(|line| line.as_ref().unwrap().ends_with("removed")).take(3).count(), 3);
    follower.kill().and_then(|()| follower.wait()).unwrap();
}

#[test]
fn exec_rides_out_a_crash() {
    let world = World::new();
    let (client, _) = exec(&world, "mkfifo gate; echo $$; cat gate; exit 6");
    world.crash("server_pid");
    world.write("gate", "after");
    let output = Output::of(client);
    assert_eq!((output.code, &*output.stdout), (6, "after"));
}
