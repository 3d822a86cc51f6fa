//! Starting and stopping, sessions, and settings.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::*;

/// The ids of the keepers and servers of a world.
fn daemons(world: &World) -> BTreeSet<i64> {
    let is_ours = |pid: &i64| {
        let line = fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default();
        line.contains(world.state.to_str().unwrap()) && (line.contains("\0__keeper\0") || line.contains("\0__server\0"))
    };
    fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .filter(is_ours)
        .collect()
}

#[test]
fn twenty_racing_clients_start_one_server() {
    let world = World::new();
    let clients: Vec<_> = (0..20).map(|_| world.errand(&["run", "--", "sleep", "600"]).spawn()).collect();
    let ids: BTreeSet<_> = clients.into_iter().map(|client| Output::of(client).stdout).collect();
    assert_eq!(ids, (1..=20).map(|number| format!("t{number}\n")).collect());
    let status = world.errand(&["server", "status", "--json"]).json();
    assert_eq!(daemons(&world), status["pids"].as_array().unwrap().iter().map(|pid| pid.as_i64().unwrap()).collect());
    assert_eq!(daemons(&world).len(), 2);
}

#[test]
fn stop_refuses_while_programs_run_and_then_leaves_nothing() {
    let world = World::new();
    world.errand(&["server", "status"]).fails(1);
    assert!(daemons(&world).is_empty());
    let id = world.run("sleep 600");
    let pid = world.get(&id)["pid"].as_i64().unwrap();
    has(&world.errand(&["server", "stop"]).fails(1), "still running: t1");
    assert!(is_alive(pid));
    world.errand(&["server", "stop", "--kill"]).ok();
    assert!(!is_alive(pid) && daemons(&world).is_empty());
    assert_eq!(world.get(&id)["exit"], 143);
}

#[test]
fn sessions_are_separate() {
    let world = World::new();
    let inner = "errand run --name inner -- sleep 600";
    world.errand(&["--session", "other", "run", "--wait", "--", "sh", "-c", inner]).ok();
    assert_eq!(world.errand(&["ls", "--all", "--json"]).ok(), "[]\n");
    has(&world.errand(&["ls"]).env("ERRAND_SESSION", "other").ok(), "inner");
    has(&world.errand(&["ls", "--session", "../x"]).fails(2), "cannot name a session");
}

#[test]
fn without_errand_home_the_xdg_folders_are_used() {
    let world = World::new();
    let script = "unset ERRAND_HOME; errand server start --json; errand server stop >/dev/null";
    has(&world.sh(script), &format!("{}/.local/state/errand/sessions/default/socket", world.home.display()));
    world.write(world.home.join("settings/errand/config.toml"), "nonsense = 1");
    let script = "unset ERRAND_HOME; export XDG_CONFIG_HOME=~/settings; errand ls 2>&1 || errand server stop";
    has(&world.sh(script), "settings/errand/config.toml, line 1");
}

#[test]
fn p12_state_and_sockets_are_private() {
    let world = World::new();
    world.sh("umask 0; errand run --wait -- true");
    for (path, mode) in [("", 0o700), ("socket", 0o600), ("journals/t1", 0o600)] {
        assert_eq!(fs::metadata(world.session().join(path)).unwrap().permissions().mode() & 0o777, mode, "{path}");
    }
}

#[test]
fn t6_long_paths_and_names_work() {
    let mut world = World::with_repository(&[("a", "1\n")]);
    world.state = world.root.join("é ".repeat(50));
    let long = world.state.join("tmp");
    fs::create_dir_all(&long).unwrap();
    ["TMPDIR", "XDG_RUNTIME_DIR", "XDG_STATE_HOME"].iter().for_each(|name| world.set(name, long.to_str().unwrap()));
    let name = "n".repeat(60);
    world.errand(&["run", "--name", &name, "--wait", "--", "echo", "far"]).ok();
    assert_eq!(world.errand(&["read", &name]).ok(), "far\n");
    for tier in ["workspace", "none"] {
        assert_eq!(world.task("cat a", &["--sandbox", tier])["answer"], "1\n");
    }
}

#[test]
fn t1_the_launchers_environment_does_not_leak() {
    let world = World::new();
    world.errand(&["server", "start"]).env("CLAUDECODE", "1").env("NO_COLOR", "1").env("MARK", "first").ok();
    let env = |call: Call| {
        let id = call.ok();
        world.errand(&["read", id.trim(), "--all"]).ok()
    };
    let shown = env(world.errand(&["run", "--wait", "--", "env"]).env("OWN", "second"));
    has(&shown, "OWN=second");
    assert!(!["CLAUDECODE", "NO_COLOR", "MARK"].iter().any(|name| shown.contains(name)), "{shown}");
    assert!(!env(world.errand(&["run", "--wait", "--", "env"]).env("CLAUDECODE", "1")).contains("CLAUDECODE"));
}

#[test]
fn nothing_else_of_the_launcher_leaks() {
    let world = World::new();
    world.sh("trap '' INT HUP TERM; umask 077; exec 7</dev/null; errand server start");
    let shown = world.sh("umask 022; errand exec -- sh -c 'umask; grep SigIgn /proc/self/status; ls /proc/$$/fd'");
    assert_eq!(shown, "0022\nSigIgn:\t0000000000000000\n0\n1\n2\n");
}

#[test]
fn an_unknown_setting_is_named_with_its_line_and_the_nearest_name() {
    let world = World::new();
    world.configure("\u{feff}# naïve\r\n[terminals]\r\nhistroy = 5\r\n");
    let error = world.errand(&["server", "start"]).fails(1);
    has(&error, "config.toml, line 3: unknown key `histroy`\nhint: did you mean `history`?");
    world.configure("[sandbox.limits]\nmemroy = '1G'");
    has(&world.errand(&["ls"]).fails(1), "line 2: unknown key `memroy`\nhint: did you mean `memory`?");
    world.configure("\n[tasks]\ntimeout = 'soon'");
    has(&world.errand(&["ls"]).fails(1), "line 3: `soon` is not a time");
    world.configure("timeout = '1h'");
    has(&world.errand(&["ls"]).fails(1), "hint: put it under [tasks] or [approvals]");
    world.configure("[tasks]\ntimeout = 0");
    has(&world.errand(&["ls"]).fails(1), "line 2: nothing can run in a time of 0");
    world.write(world.state.join("config.toml"), b"# na\xefve");
    has(&world.errand(&["ls"]).fails(1), "hint: save it as UTF-8");

    world.configure("\u{feff}[terminals]\r\nhistory = 5\r\n");
    world.errand(&["run", "--size", "20x2", "--wait", "--", "seq", "100"]).ok();
    assert_eq!(world.errand(&["read", "t1", "--all"]).ok(), "95\n96\n97\n98\n99\n100\n");
}

#[test]
fn a_store_that_cannot_be_opened_is_named_and_left_alone() {
    let world = World::new();
    let store = world.session().join("store.db");
    world.write(&store, "not a database, and long enough to show it");
    has(&world.errand(&["ls"]).fails(1), "store.db: file is not a database");
    assert_eq!(world.read(&store), "not a database, and long enough to show it");
    eventually("the keeper to give up", || daemons(&world).is_empty());
}
