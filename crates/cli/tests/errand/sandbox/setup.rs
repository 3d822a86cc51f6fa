//! The set-up command.

use serde_json::{Value, json};

use super::*;

/// Each run makes a word of its own, in an ignored folder and in a cache.
const SETUP: &str = "mkdir -p deps; cat /proc/sys/kernel/random/uuid | tee deps/word >~/.cache/word";

fn project() -> World {
    World::with_repository(&[(".gitignore", "deps\n"), ("app.lock", "1\n"), ("src/a", "1\n")])
}

fn word(world: &World, flags: &[&str]) -> String {
    let receipt = world.task("cmp deps/word ~/.cache/word && cat deps/word", flags);
    assert_eq!(receipt["outcome"], "done", "{receipt:#}");
    text(&receipt["answer"]).into()
}

fn results(world: &World) -> usize {
    world
        .sh("ls -d $ERRAND_HOME/sessions/default/setups/*/* 2>/dev/null | grep -vc latest$ || true")
        .trim()
        .parse()
        .unwrap()
}

fn activity(world: &World, id: &str, begins: &str) {
    eventually(begins, || world.get(id)["task"]["activity"].as_str().is_some_and(|now| now.starts_with(begins)));
}

/// A set-up that waits for the file `gate/open`, and the flags that go with it.
fn gated(world: &World) -> [String; 4] {
    let gate = world.folder("gate");
    let setup = format!("{SETUP}; until test -e {gate}/open; do sleep 0.05; done");
    ["--mount".into(), gate, "--setup".into(), setup]
}

#[test]
fn the_result_is_reused_until_the_command_or_a_lock_file_changes() {
    let world = project();
    world.write("install.sh", SETUP);
    let flags = ["--setup", "sh ./install.sh"];
    let mut seen = vec![word(&world, &flags)];
    world.write("src/a", "2\n");
    assert_eq!(word(&world, &flags), seen[0]);
    for change in ["echo 2 >>app.lock", "echo >>install.sh"] {
        world.sh(change);
        seen.push(word(&world, &flags));
    }
    seen.push(word(&world, &["--setup", SETUP]));
    assert_eq!(seen.iter().collect::<std::collections::BTreeSet<_>>().len(), 4);

    assert_eq!(results(&world), 4);
    ["t1", "t2", "t3", "t4", "t5"].iter().for_each(|id| drop(world.errand(&["rm", id]).ok()));
    eventually("the old results to go", || results(&world) == 1);
    for way in WAYS {
        has(&world.by(way, "workspace", &[], "cat ~/.cache/word; echo mine >~/.cache/word").said, seen[3].trim());
    }
    assert!(!world.by("exec", "workspace", &["--cwd", &world.folder("other")], "cat ~/.cache/word").succeeded);
}

#[test]
fn no_task_changes_a_check_or_another_task_with_or_without_overlays() {
    for has_overlays in [true, false] {
        let mut world = project();
        if !has_overlays {
            use_old_bubblewrap(&mut world);
        }
        let (first, both) = (word(&world, &["--setup", SETUP]), "cat deps/word ~/.cache/word");
        let receipt =
            world.task(&format!("echo x | tee deps/word >~/.cache/word; {both}"), &["--setup", SETUP, "--check", both]);
        assert_eq!((text(&receipt["answer"]), text(&receipt["check"]["output"])), ("x\nx\n", &*first.repeat(2)));
        assert_eq!((&receipt["files"], &receipt["left_behind"]), (&json!([]), &json!([])));
        world.errand(&["rm", "t2"]).ok();
        assert_eq!(word(&world, &["--setup", SETUP]), first);
    }
}

#[test]
fn output_that_git_does_not_ignore_is_no_work_until_the_task_changes_it() {
    let world = project();
    let flags = ["--setup", "echo 1 >src/made; echo 2 >src/a"];
    let receipt = world.task("cat src/made src/a; git add -A; git status --porcelain", &flags);
    assert_eq!(
        (text(&receipt["answer"]), &receipt["files"], &receipt["left_behind"]),
        ("1\n1\n", &json!([]), &json!([]))
    );
    let receipt = world.task("echo 2 >src/made", &[&flags[..], &["--check", "cat src/made"]].concat());
    assert_eq!((text(&receipt["files"][0]["path"]), text(&receipt["check"]["output"])), ("src/made", "2\n"));
    world.write("src/made", "the user's\n");
    assert_eq!(world.task("cat src/made", &flags)["answer"], "the user's\n");
}

#[test]
fn two_tasks_at_once_run_it_once_and_neither_start_waits() {
    let world = project();
    let flags = gated(&world);
    let flags = flags.each_ref().map(String::as_str);
    let first = world.start_task("cat deps/word", &flags);
    activity(&world, &first, "setting up: mkdir");
    let [second, third] = [(); 2].map(|()| world.start_task("cat deps/word", &flags));
    activity(&world, &second, "waiting for the set-up of t1");
    world.errand(&["kill", &third]).ok();
    world.write("../gate/open", "");
    let [first, second, third] = [first, second, third].map(|id| world.receipt_of(&id));
    assert_eq!((text(&first["outcome"]), &first["answer"]), ("done", &second["answer"]));
    assert_eq!(third["outcome"], "cancelled");
}

#[test]
fn a_set_up_that_fails_says_why_and_leaves_nothing() {
    let world = project();
    let setup = format!("{SETUP}; echo no such package >&2; curl -s 127.0.0.2:1 >/dev/null; exit 3");
    let output = world.errand(&["do", "shell", "echo ran", "--setup", &setup]).output();
    for part in
        ["t1 failed", "the set-up exited with 3", "\nno such package", "pass --allow 127.0.0.2:1", "No files changed"]
    {
        has(&output.stdout, part);
    }
    assert_eq!((output.code, &world.receipt_of("t1")["answer"], results(&world)), (1, &Value::Null, 0));
    has(&world.errand(&["send", "t1", "true"]).fails(1), "never started");
    world.errand(&["rm", "t1"]).ok();
    has(&world.errand(&["do", "shell", "true", "--setup", "true", "--sandbox", "none"]).fails(2), "needs a sandbox");
}

#[test]
fn a_set_up_can_be_killed_and_starts_afresh_after_a_crash() {
    let world = project();
    let flags = gated(&world);
    let flags = flags.each_ref().map(String::as_str);
    let killed = world.start_task("true", &flags);
    activity(&world, &killed, "setting up");
    world.errand(&["kill", &killed]).ok();
    assert_eq!((text(&world.receipt_of(&killed)["outcome"]), results(&world)), ("cancelled", 0));

    let id = world.start_task("cmp deps/word ~/.cache/word", &flags);
    activity(&world, &id, "setting up");
    world.crash("server_pid");
    world.write("../gate/open", "");
    assert_eq!((text(&world.receipt_of(&id)["outcome"]), results(&world)), ("done", 1));

    world.sh("rm ../gate/open; echo 2 >app.lock");
    let id = world.start_task("true", &flags);
    activity(&world, &id, "setting up");
    world.reboot();
    assert_eq!((text(&world.receipt_of(&id)["outcome"]), results(&world)), ("lost", 1));
}

#[test]
fn p9_a_projects_settings_are_the_owners_and_its_set_up_is_confined() {
    let world = project();
    let marker = world.root.join("marker");
    let settings = format!(
        "[projects.'{}']\nsetup = '{SETUP}; touch {} || true'\ncheck = 'cat deps/word'\nlocks = ['./src']",
        world.project.display(),
        marker.display()
    );
    ["config.toml", "errand.toml", ".errand/config.toml"].iter().for_each(|name| world.write(name, &settings));
    assert_eq!(world.task("cat deps/word", &[])["outcome"], "failed");

    world.configure(&settings);
    let receipt = world.task("cat ../deps/word", &["--cwd", "src"]);
    assert_eq!((text(&receipt["outcome"]), &receipt["answer"]), ("done", &receipt["check"]["output"]));
    assert_eq!(word(&world, &["--sandbox", "read-only"]), receipt["answer"]);
    world.write("src/a", "2\n");
    assert_ne!(word(&world, &[]), receipt["answer"]);
    assert_eq!(world.task("cat deps/word", &["--setup", ""])["outcome"], "failed");
    assert!(!marker.exists());
}

#[test]
fn p9_only_the_owners_own_snapshot_fills_what_others_use() {
    let world = project();
    let child = |prepare: &str| {
        let script = format!("{prepare}; errand do shell 'cat ~/.cache/word' --setup '{SETUP}' --json");
        let receipt: Value =
            serde_json::from_str(text(&world.task(&script, &[])["answer"]).lines().next_back().unwrap()).unwrap();
        assert_eq!(receipt["outcome"], "done", "{receipt:#}");
        text(&receipt["answer"]).to_owned()
    };
    let childs = child("echo 2 >src/a");
    assert!(!world.by("exec", "workspace", &[], "cat ~/.cache/word").succeeded);
    assert_ne!(child("true"), childs);
    let owners = word(&world, &["--setup", SETUP]);
    assert_ne!(owners, childs);
    assert_eq!(child("echo 2 >src/a"), owners);
    assert_ne!(child("echo 2 >app.lock"), owners);
    assert_eq!(world.by("exec", "workspace", &[], "cat ~/.cache/word").said, owners);
}

#[test]
fn a_child_and_a_later_turn_have_what_the_set_up_made() {
    let world = project();
    let first = word(&world, &["--setup", SETUP]);
    let receipt =
        world.task("echo mine >~/.cache/own; errand do shell 'cat deps/word ~/.cache/word'", &["--setup", SETUP]);
    assert_eq!(text(&receipt["answer"]).matches(first.trim()).count(), 2, "{receipt:#}");
    world.errand(&["send", "t2", "cat deps/word ~/.cache/word ~/.cache/own"]).ok();
    assert_eq!(world.receipt_of("t2")["answer"], format!("{first}{first}mine\n"));
}

#[test]
fn p5_a_set_up_has_the_variables_and_carried_files_but_no_credential_and_writes_no_mount() {
    let mut world = project();
    world.write("deps.env", "carried\n");
    world.write(".git/info/exclude", "*.env\n");
    world.set("MY_TOKEN", "a-token-that-is-long");
    let data = world.folder("data");
    let probe = format!("echo $GIVEN $(cat deps.env) ${{MY_TOKEN:+token}} $(touch {data}/x 2>/dev/null && echo wrote)");
    let setup = format!("{probe} >seen; touch ~/left");
    let flags = ["--setup", &setup, "--env", "GIVEN=given", "--carry", "deps.env", "--credential", "env:MY_TOKEN"];
    let receipt = world.task(
        &format!("cat seen ~/left 2>/dev/null; {probe}"),
        &[&flags[..], &["--mount", &format!("{data}:rw")]].concat(),
    );
    assert_eq!(receipt["answer"], "given carried\ngiven carried token wrote\n", "{receipt:#}");
}

#[test]
fn a_projects_latest_result_goes_30_days_after_its_last_use() {
    let world = project();
    word(&world, &["--setup", SETUP]);
    world.errand(&["rm", "t1"]).ok();
    for (days, left) in [(29, 1), (31, 0)] {
        world.sh(&format!("touch -h -d '{days} days ago' $ERRAND_HOME/sessions/default/setups/*/latest"));
        world.errand(&["server", "restart"]).ok();
        world.errand(&["ls"]).ok();
        eventually("the result's removal", || results(&world) == left);
    }
}

#[test]
fn p9_a_task_that_starts_from_anothers_changes_fills_no_shared_cache() {
    let world = project();
    world.task("echo 2 >src/a", &[]);
    let flags = ["--from", "t1", "--setup", SETUP];
    let first = word(&world, &flags);
    assert!(!world.by("exec", "workspace", &[], "cat ~/.cache/word").succeeded);
    assert_eq!(word(&world, &["--from", "t2"]), first);
    assert_ne!(word(&world, &flags), first);
    assert_ne!(word(&world, &flags[2..]), first);
}
