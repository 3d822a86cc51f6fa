//! Requests past a grant, and the person who answers them (P8).

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Child;

use serde_json::{Value, json};

use crate::grants::call;
use crate::support::*;

/// Starts a script in a sandbox that may ask.
fn asking(world: &World, script: &str) -> Child {
    world.errand(&["exec", "--sandbox", "workspace", "--ask", "--", "sh", "-c", script]).spawn()
}

/// Waits until this request is in the inbox.
fn pending(world: &World, id: &str) -> Value {
    let known: Vec<_> = (1..id[1..].parse().unwrap()).map(|number: u32| format!("a{number}")).collect();
    let reply = world.errand(&["connect"]).input(call("approval.list", &json!({ "known": known }))).json();
    reply["result"].as_array().unwrap().iter().find(|approval| approval["id"] == id).unwrap().clone()
}

fn verdicts(world: &World) -> Vec<String> {
    let audit = world.errand(&["audit", "--json"]).json();
    audit.as_array().unwrap().iter().map(|approval| text(&approval["verdict"]).into()).collect()
}

#[test]
fn p8_a_refused_host_waits_for_a_person_and_an_approval_is_for_one_use() {
    let (world, listener) = (World::with_repository(&[]), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            BufReader::new(&socket).lines().map_while(Result::ok).find(String::is_empty);
            let _ = (&socket).write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
        }
    });
    let fetch = format!("curl -s --noproxy '' -o /dev/null -w '%{{http_code}} ' http://{address}/");
    assert_eq!(world.task(&fetch, &[])["answer"], "403 ");

    let mut task = world.errand(&["do", "shell", &format!("{fetch}; {fetch}"), "--ask"]).spawn();
    let mut told = BufReader::new(task.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(told.any(|line| line == format!("errand: t2 asks to connect to {address}")));
    has(&told.next().unwrap(), "run `errand approve a1` or `errand deny a1` within");
    has(&world.errand(&["inbox"]).ok(), &format!("a1  t2 asks to connect to {address}"));
    world.errand(&["approve", "a1"]).ok();
    assert!(told.any(|line| line.contains("errand approve a2")));
    world.errand(&["deny", "a2"]).ok();
    has(&Output::of(task).stdout, "200 403");

    has(&world.errand(&["approve", "a2"]).fails(1), "a2 is already denied");
    has(&world.errand(&["approve", "a3"]).fails(1), "there is no approval `a3`");
    let audit = world.errand(&["audit"]).ok();
    has(&audit, &format!("approved by the owner, and used  t2 asked to connect to {address}"));
    has(&audit, "denied by the owner");
}

#[test]
fn p8_a_wider_request_rides_out_a_restart_and_a_kill_and_runs_once() {
    let world = World::with_repository(&[]);
    let mut asker = asking(&world, "errand exec --sandbox none -- sh -c 'echo ran >> ../proof; echo out'");
    let mut told = BufReader::new(asker.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(told.any(|line| line.contains("errand approve a1")));
    let before = pending(&world, "a1");
    world.errand(&["server", "restart"]).ok();
    world.crash("server_pid");
    assert_eq!(pending(&world, "a1"), before);
    assert!(!world.root.join("proof").exists());
    world.errand(&["approve", "a1"]).ok();
    let output = Output::of(asker);
    assert_eq!((output.code, &*output.stdout, &*world.read("../proof")), (0, "out\n", "ran\n"));
    assert_eq!(verdicts(&world), ["approved"]);
}

#[test]
fn p8_a_request_is_refused_when_its_time_or_its_asker_is_gone() {
    let world = World::with_repository(&[]);
    let asker = asking(&world, "errand exec --sandbox none -- touch ../proof");
    pending(&world, "a1");
    world.errand(&["kill", "t1"]).ok();
    Output::of(asker);
    has(&world.errand(&["approve", "a1"]).fails(1), "a1 is already expired");

    world.configure("[approvals]\ntimeout = 0.2\n");
    let output = Output::of(asking(&world, "errand exec --sandbox none -- touch ../proof"));
    has(&output.stderr, "nobody answered a2 in time");
    assert!(output.code == 1 && !world.root.join("proof").exists());
    assert_eq!(verdicts(&world), ["expired", "expired"]);
}

#[test]
fn p8_nobody_approves_their_own() {
    let world = World::with_repository(&[]);
    let asker = asking(&world, "errand exec --allow a.test -- true");
    pending(&world, "a1");
    has(&world.errand(&["exec", "--sandbox", "strict", "errand", "approve", "a1"]).fails(1), "only the owner may");
    // A task without a sandbox can reach the owner's socket, by itself or through a terminal.
    let script = "unset ERRAND_SOCKET; errand approve a1; errand exec errand approve a1";
    let receipt = world.task(script, &["--sandbox", "none"]);
    assert_eq!(text(&receipt["answer"]).matches("only a person decides").count(), 2, "{receipt}");

    // Nor does what a person let out of the sandbox approve the next request.
    let escaped = asking(&world, "errand exec --sandbox none -- errand approve a1");
    pending(&world, "a2");
    world.errand(&["approve", "a2"]).ok();
    has(&Output::of(escaped).stderr, "only a person decides");
    has(&world.errand(&["exec", "errand", "approve", "a1"]).ok(), "approved by the owner, in t");
    assert_eq!(Output::of(asker).code, 0);
}

#[test]
fn p8_what_a_person_approves_is_all_that_runs() {
    let world = World::with_repository(&[]);
    world.sh("mkdir ../private; ln -s private ../harmless");
    let script = "errand do shell 'echo \u{202e}$A' --allow a.test --env A=1 --check 'test 1' >/dev/null
        echo 'touch ../piped' | errand exec --sandbox none -- sh
        id=$(errand run --sandbox none -- sh); errand send $id 'touch ../typed'; errand keys $id Enter
        errand exec --mount $(dirname $PWD)/harmless -- true
        errand exec --sandbox none -- echo $(seq 1000)";
    let asker = asking(&world, script);
    let expected = format!(
        r#"have "shell" do "echo \u{{202e}}$A" in {:?}, past its grant by --allow a.test; in full: "#,
        world.project
    );
    let settings = json!({ "check": "test 1", "env": { "A": "1" }, "sandbox": { "allow": ["a.test"] } });
    let request = pending(&world, "a1")["request"].clone();
    assert_eq!(text(&request).strip_prefix(&expected).and_then(|rest| rest.parse().ok()), Some(settings), "{request}");
    for id in ["a1", "a2", "a3", "a4"] {
        pending(&world, id);
        world.errand(&["approve", id]).ok();
    }
    let said = Output::of(asker).stderr;
    assert_eq!(said.matches("may do more than it may").count(), 2, "{said}");
    has(&said, "harmless is not a folder's real path");
    has(&said, "a person is asked to read at most 2000 bytes");
    assert_eq!(world.sh("ls .. | grep -e piped -e typed || true"), "");
    world.sh("echo 'touch ../piped' | errand exec -- sh; test -e ../piped");
}

#[test]
fn p7_the_limits_hold_after_the_wait_for_an_approval() {
    let world = World::with_repository(&[]);
    world.configure("[delegation]\nrunning = 1\n");
    let asker = asking(&world, "for host in a b; do errand run --allow $host.test -- sleep 999 & done; wait");
    pending(&world, "a2");
    world.sh("errand approve a1; errand approve a2");
    let output = Output::of(asker);
    assert_eq!(output.stdout, "t2\n");
    has(&output.stderr, "has 1 programs running already");
}
