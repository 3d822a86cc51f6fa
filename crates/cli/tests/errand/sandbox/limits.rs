//! P6. Each script is bounded, and succeeds where it has no small limit.

use super::*;

/// The script ends with `then` where it is limited, so that a watchdog has time to see it.
fn assert_named(limit: &str, named: &str, script: &str, then: &str) {
    let world = World::with_repository(&[(".gitignore", "big*\n")]);
    let other = world.start_task("read word; echo heard $word", &[]);
    let free = world.by("exec", "workspace", &[], script);
    assert!(free.succeeded, "{free:?}");
    for way in WAYS {
        let ran = world.by(way, "workspace", &["--limit", limit], &format!("{script}{then}"));
        assert!(!ran.succeeded && ran.said.contains(&format!("hit the {named}")), "{way}: {ran:?}");
    }
    world.errand(&["keys", &other, "x", "Enter"]).ok();
    has(text(&world.receipt_of(&other)["answer"]), "heard x");
}

#[test]
fn p6_the_time_limit_is_named() {
    assert_named("time=1", "time limit of 1", "sleep 1.2", "; sleep 30");
}

#[test]
fn p6_the_memory_limit_is_named() {
    let script =
        "(python3 -Sc 'import time; held = b\"x\" * (96 << 20); print(flush=True); time.sleep(30)' &) | head -1";
    assert_named("memory=64M", "memory limit of 64 MiB", script, "; sleep 30");
}

#[test]
fn p6_the_limit_on_processes_is_named() {
    assert_named("processes=30", "processes limit of 30", "for i in $(seq 60); do sleep 30 & done", "; wait");
}

#[test]
fn p6_the_limit_on_file_size_is_named() {
    assert_named("file_size=1M", "file_size limit of 1 MiB", "head -c 2M /dev/zero >big", "");
}

#[test]
fn p6_the_scratch_limit_is_named() {
    let script = "for folder in . ~ /tmp; do head -c 2M /dev/zero >$folder/big; done";
    assert_named("scratch=5M", "scratch limit of 5 MiB", script, "; sleep 30");
}

#[test]
fn p6_the_output_limit_is_named() {
    assert_named("output=16K", "output limit of 16 KiB", "seq 20000", "; sleep 100");
}

#[test]
fn p6_a_check_and_a_set_up_have_the_tasks_limits() {
    let world = World::with_repository(&[("a", "1\n")]);
    world.configure("sandbox.limits.output = '16K'");
    let receipt = world.task("true", &["--check", "seq 20000"]);
    has(text(&receipt["check"]["output"]), "did not finish: it hit the output limit of 16 KiB");
    let receipt = world.task("true", &["--setup", "sleep 30", "--timeout", "1"]);
    has(text(&receipt["cause"]), "the set-up did not finish: it hit the time limit of 1 s");
}

#[test]
fn p6_nothing_outlives_its_sandbox() {
    let world = World::with_repository(&[("a", "1\n")]);
    let shared = world.folder("shared");
    let is_held = || world.program("flock", &["-n", &shared, "true"]).output().code != 0;
    let script = format!("(setsid nohup flock {shared} sh -c 'echo; exec sleep 30' </dev/null 2>&1 &) | head -1");
    for way in WAYS {
        assert!(world.by(way, "workspace", &["--mount", &shared], &script).succeeded);
        assert!(!is_held(), "{way}");
    }
    let orphan = world.sh(&script.replace("echo;", "echo $$;"));
    assert!(is_held());
    signal(orphan.trim().parse().unwrap(), rustix::process::Signal::KILL);
}
