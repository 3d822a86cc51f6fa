//! P13: nothing is lost when the server or the keeper goes.

use std::fs;

use rustix::process::Signal;

use super::*;

#[test]
fn p13_a_shell_goes_on_through_every_kind_of_death() {
    let world = World::new();
    let id = bash(&world);
    world.errand(&["send", &id, "seq 100; n=0"]).ok();
    let pid = world.get(&id)["pid"].clone();
    let waiting = wait(&world, &[&id, "--exit"]).spawn();
    for (step, which) in (1..).zip(["restart", "server_pid", "keeper_pid", "server_pid", "keeper_pid", "restart"]) {
        match which {
            "restart" => drop(world.errand(&["server", "restart"]).ok()),
            _ => world.crash(which),
        }
        world.errand(&["send", &id, "echo step $((++n))"]).ok();
        world.wait_for(&id, &format!("^step {step}$"));
    }
    assert_eq!(world.get(&id)["pid"], pid);
    has(&read_all(&world, &id), "n=0\n1\n2\n3\n");
    world.errand(&["send", &id, "exit 7"]).ok();
    let code = Output::of(waiting).code;
    assert_eq!((code, world.get(&id)["exit"].as_i64()), orphans_exit(7, code));
}

/// Before Linux 6.15, the status of a killed keeper's child is gone once init has reaped it.
fn orphans_exit(status: i32, code: i32) -> (i32, Option<i64>) {
    let release = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
    let version: Vec<u32> = release.split(['.', '-']).map_while(|part| part.parse().ok()).collect();
    if code == 1 && version < vec![6, 15] { (1, None) } else { (status, Some(status.into())) }
}

#[test]
fn p13_a_new_binary_takes_over_and_a_wrong_one_is_refused() {
    let world = World::new();
    let id = ready(&world, "echo ready; cat");
    let newer = world.root.join("newer errand");
    world.program("cp", &[binary().to_str().unwrap(), newer.to_str().unwrap()]).ok();
    world.program(&newer, &["server", "restart"]).ok();
    let program = |which| fs::read_link(format!("/proc/{}/exe", world.pid(which))).unwrap();
    assert_eq!(program("server_pid"), newer);
    for which in ["keeper_pid", "server_pid"] {
        world.crash(which);
        assert_eq!(program(which), newer);
    }
    let wrong = r#"{"jsonrpc":"2.0","id":1,"method":"server.restart","params":{"binary":"/bin/true"}}"#;
    has(&world.errand(&["connect"]).input(wrong).ok(), "/bin/true is not an errand");
    fs::remove_file(&newer).unwrap();
    world.crash("server_pid");
    world.errand(&["send", &id, "still here"]).ok();
    world.wait_for(&id, "ready\nstill here\nstill here");
}

#[test]
fn p13_no_byte_of_two_floods_is_lost_or_doubled() {
    let world = World::new();
    world.configure("[terminals]\nhistory = 1000000");
    // Each key releases a burst, so that every kill falls into one.
    let (bursts, lines) = (12, 20_000);
    let flood = |name| {
        format!(
            "for n in $(seq 0 {}); do read _; seq -f {name}%.0f $((n*{lines}+1)) $((n*{lines}+{lines})); done",
            bursts - 1
        )
    };
    let ids = ["a", "b"].map(|name| ready(&world, &format!("stty -echo; echo ready; {}; read _", flood(name))));
    for which in ["server_pid", "server_pid", "keeper_pid"].into_iter().cycle().take(bursts) {
        let pid = world.pid(which);
        ids.iter().for_each(|id| keys(&world, id, &["Enter"]));
        signal(pid, Signal::KILL);
        eventually("its replacement", || world.pid(which) != pid);
    }
    for (id, name) in ids.iter().zip(["a", "b"]) {
        world.wait_for(id, &format!("^{name}{}$", bursts * lines));
        let shown = read_all(&world, id);
        let wrong = (1..).zip(shown.lines().skip(1)).find(|(number, line)| *line != format!("{name}{number}"));
        assert_eq!((wrong, shown.lines().count()), (None, bursts * lines + 1));
    }
}

#[test]
fn p13_a_program_that_ends_while_no_server_runs_keeps_its_status_and_last_words() {
    let world = World::new();
    let id = ready(&world, "mkfifo gate; echo ready; read _ <gate; echo last words; exit 9");
    let (program, server) = (world.get(&id)["pid"].as_i64().unwrap(), world.pid("server_pid"));
    signal(server, Signal::STOP);
    world.write("gate", "\n");
    eventually("the program's end", || !is_alive(program));
    signal(server, Signal::KILL);
    wait(&world, &[&id, "--exit"]).fails(9);
    assert_eq!(read_all(&world, &id), "ready\nlast words\n");
}

#[test]
fn p13_a_program_starts_exactly_once_whenever_the_keeper_dies() {
    let world = World::new();
    // A long search for the program widens the moment between its start and the keeper's word of it.
    let script = "PATH=$(seq -s: -f /%.0f 5000):$PATH; n=0
        while [ ! -e stop ]; do n=$((n+1)); errand run -- sh -c \"echo $n >>ran\" >>ids; done
        errand wait $(cat ids) >/dev/null; sort -n ran >sorted; seq $n | diff - sorted";
    let starters = ["a", "b"].map(|name| {
        world.write(format!("{name}/ran"), "");
        world.program("sh", &["-ec", script]).cwd(world.project.join(name)).spawn()
    });
    eventually("the first", || !["a/ran", "b/ran"].iter().any(|path| world.read(path).is_empty()));
    (0..30).for_each(|_| world.crash("keeper_pid"));
    ["a/stop", "b/stop"].iter().for_each(|path| world.write(path, ""));
    for output in starters.map(Output::of) {
        assert_eq!(output.code, 0, "{output:?}");
    }
}

#[test]
fn a_damaged_journal_is_named_and_its_program_goes_on() {
    let world = World::new();
    let id = ready(&world, "echo ready; cat");
    let server = world.pid("server_pid");
    signal(server, Signal::STOP);
    world.write(world.session().join("journals/t1"), "nonsense");
    signal(server, Signal::KILL);
    world.errand(&["send", &id, "after"]).ok();
    world.wait_for(&id, "earlier output is lost: the journal is damaged.\nafter\nafter");
}

#[test]
fn after_a_reboot_terminals_are_lost_with_their_last_screens() {
    let world = World::new();
    world.errand(&["run", "--wait", "--", "sh", "-c", "echo over; exit 3"]).fails(3);
    let id = ready(&world, r"seq 50; printf '\033]7501;state=working\a'; echo ready; cat");
    let before = read_all(&world, &id);
    world.reboot();
    let record = world.get(&id);
    assert_eq!((text(&record["life"]), &record["exit"], text(&record["status"])), ("lost", &Value::Null, "unknown"));
    assert_eq!((read_all(&world, &id), listed(&world, &[])), (before, vec![id.clone()]));
    has(&wait(&world, &[&id, "--exit"]).fails(1), "exit status is not known");
    assert_eq!((&world.get("t1")["exit"], &*read_all(&world, "t1")), (&3.into(), "over\n"));
    assert_eq!(world.run("true"), "t3");
}

#[test]
fn stopping_releases_viewers_and_waits_and_they_start_no_new_server() {
    let world = World::new();
    let id = ready(&world, "echo ready; cat");
    let mut outer = viewer(&world, &[&id]);
    outer.shows("ready");
    let mut following = world.errand(&["events", "--follow", "--since", "0"]).spawn();
    std::io::Read::read_exact(following.stdout.as_mut().unwrap(), &mut [0]).unwrap();
    world.errand(&["server", "stop", "--kill"]).ok();
    assert_eq!(outer.exit(), Some(0), "{}", outer.text());
    assert!(!outer.screen.read(0, Default::default()).alternate);
    has(&Output::of(following).stderr, "the server was stopped");
    world.errand(&["server", "status"]).fails(1);
}
