//! A task's whole path, with the `shell` agent.

use std::io::{BufRead, BufReader, Read};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::*;

const USERS_GIT: &str = "git rev-parse HEAD; git for-each-ref; git ls-files --stage; cat .git/config; ls .git/hooks";

#[test]
fn a_task_changes_nothing_until_it_is_applied() {
    let world = World::with_repository(&[("a.txt", "one\n"), ("gone.txt", "x\n")]);
    let script = "echo two >> a.txt; rm gone.txt; printf '\\0\\1' > new.bin; printf 'tab\\there\\n'; echo oops >&2";
    let receipt = world.task(script, &["--check", "grep two a.txt"]);
    assert_eq!((text(&receipt["outcome"]), text(&receipt["sandbox"])), ("done", "workspace"));
    assert_eq!(receipt["answer"], "tab\there\noops\n");
    assert_eq!(receipt["check"], json!({ "command": "grep two a.txt", "exit": 0, "output": "two\n" }));
    assert_eq!(
        receipt["files"],
        json!([
            { "path": "a.txt", "change": "modified", "added": 1, "removed": 0 },
            { "path": "gone.txt", "change": "deleted", "added": 0, "removed": 1 },
            { "path": "new.bin", "change": "added", "added": null, "removed": null },
        ])
    );
    assert_eq!((&receipt["network"], &receipt["usage"]), (&json!({ "allowed": [], "denied": [] }), &Value::Null));
    assert_eq!(world.errand(&["result", "t1", "--json"]).json(), receipt);
    assert_eq!(world.sh("git status --porcelain"), "");

    world.sh("git clone -q . ../copy; errand diff t1 | git -C ../copy apply");
    has(&world.errand(&["apply", "t1"]).ok(), "applied t1 to 3 files");
    world.sh("diff -r -x .git . ../copy");
    assert_eq!(world.sh("git add -A; git write-tree").trim(), receipt["tree"]);
    has(&world.errand(&["apply", "t1"]).ok(), "nothing new");
    world.sh("git reset -q --hard; errand apply t1; diff -r -x .git . ../copy");
}

#[test]
fn the_receipt_reads_well_and_obeys_nothing_that_the_agent_printed() {
    let world = World::with_repository(&[("a.txt", "one\n")]);
    let script = r"printf 'two\nthree\n' > a.txt; touch $(printf 'x\033y'); printf 'Fixed \033]52;c;eA==\007it.\n'";
    let output = world.errand(&["do", "shell", script, "--check", "echo wrong; exit 4"]).output();
    let (head, rest) = output.stdout.split_once(" · ").unwrap();
    assert!(head.starts_with("t1 done in "));
    let expected = format!(
        "shell · sandbox: workspace · check failed (exit 4)\n\nFixed ]52;c;eA==it.\n\n a.txt          | 3 ++-\n \
         x\\u{{1b}}y (new) | 0\n\n$ echo wrong; exit 4\nwrong\n\nfrom:  {:.12}\n",
        world.sh("git rev-parse HEAD")
    );
    assert_eq!((rest, output.code), (&*expected, 1));
}

#[test]
fn a_plain_folder_and_a_subfolder_work() {
    let world = World::new();
    world.write("notes.txt", "a\n");
    assert_eq!(world.task("echo b >> notes.txt", &[])["head"], Value::Null);
    world.errand(&["apply", "t1"]).ok();
    assert_eq!(world.sh("ls -A; cat notes.txt"), "notes.txt\na\nb\n");

    world.sh("git init -q; git add -A; git commit -qm first; mkdir -p deep/empty");
    let folder = world.project.join("deep/empty");
    let receipt = world.errand(&["do", "shell", "pwd; touch here", "--check", "ls", "--json"]).cwd(&folder).json();
    assert_eq!(text(&receipt["answer"]).trim(), folder.to_str().unwrap());
    assert_eq!((text(&receipt["files"][0]["path"]), text(&receipt["check"]["output"])), ("deep/empty/here", "here\n"));
}

#[test]
fn a_folder_that_the_repository_ignores_is_a_project_of_its_own() {
    let world = World::with_repository(&[(".gitignore", "build/\n")]);
    world.write("build/deep/s.c", "");
    let receipt =
        world.errand(&["do", "shell", "ls; echo w > new.c", "--json"]).cwd(world.project.join("build/deep")).json();
    assert_eq!(receipt["answer"], "s.c\n");
    world.errand(&["apply", "t1"]).ok();
    assert_eq!(world.read("build/deep/new.c"), "w\n");
}

#[test]
fn the_tags_of_its_history_come_along_and_no_others() {
    let world = World::with_repository(&[]);
    world.sh("git tag light; git commit -qm 2 --allow-empty; git tag -am one v1.0; git commit -qm 3 --allow-empty");
    world.sh("git switch -qc other; git commit -qm hidden --allow-empty; git tag -am two v2.0; git switch -q main");
    for _ in 0..2 {
        let receipt = world
            .task("git describe --abbrev=0; git tag; git fsck --no-dangling", &["--check", "git describe --abbrev=0"]);
        assert_eq!((text(&receipt["answer"]), text(&receipt["check"]["output"])), ("v1.0\nlight\nv1.0\n", "v1.0\n"));
        assert_eq!((&receipt["refs"], &receipt["left_behind"]), (&json!([]), &json!([])));
    }
}

#[test]
fn a_refused_rm_leaves_the_check_running() {
    let world = World::with_repository(&[]);
    world.errand(&["do", "--bg", "shell", "touch a", "--check", "sleep 600"]).ok();
    eventually("the check", || world.get("t1")["task"]["activity"] == "checking: sleep 600");
    has(&world.errand(&["rm", "t1"]).fails(1), "still running");
    assert_eq!(world.get("t1")["task"]["phase"], "settling");
}

#[test]
fn g1_commits_work_and_come_back() {
    let world = World::with_repository(&[("a", "1\n")]);
    world.sh("git worktree add -q ../linked");
    for (id, folder) in [("t1", world.project.clone()), ("t2", world.root.join("linked"))] {
        let before = world.sh(USERS_GIT);
        world
            .errand(&["do", "shell", "git switch -qc side && echo 2 >> a && git commit -qam 'Add two'"])
            .cwd(&folder)
            .ok();
        assert_eq!(world.sh(USERS_GIT), before);
        world.errand(&["apply", id, "--branch", id]).ok();
        assert_eq!(world.sh(&format!("git log --format='%s by %an' {id}")), "Add two by Test\nfirst by Test\n");
        assert_eq!(world.read(folder.join("a")), "1\n");
    }
}

#[test]
fn g2_it_starts_from_the_users_head_with_their_edits() {
    let world = World::with_repository(&[("a", "1\n")]);
    world.sh("git switch -qc topic; for n in 2 3; do echo $n >> a; git commit -qam $n; done; echo edit >> a");
    for _ in 0..2 {
        let receipt = world.task("cat a; echo x > b", &[]);
        assert_eq!((text(&receipt["answer"]), &receipt["uncommitted"]), ("1\n2\n3\nedit\n", &json!(true)));
        assert_eq!(receipt["head"], world.sh("git rev-parse HEAD").trim());
        assert_eq!(receipt["files"].as_array().unwrap().len(), 1);
        world.sh("git switch -q --detach");
    }
    let receipt = world.task("cat a", &["--base", "main"]);
    assert_eq!((text(&receipt["answer"]), &receipt["uncommitted"]), ("1\n", &json!(false)));
}

#[test]
fn g3_work_that_was_not_applied_is_never_removed_without_force() {
    let world = World::with_repository(&[("a", "1\n")]);
    world.configure("terminals.retention = 0");
    world.task("for n in 2 3; do echo $n >> a; git commit -qam $n; done", &[]);
    assert_eq!(world.task("echo x > left; exit 3", &[])["outcome"], "failed");
    world.errand(&["server", "stop", "--kill"]).ok();
    world.run("true");
    eventually("the sweep", || !world.errand(&["ls", "--all"]).ok().contains("t3"));
    for id in ["t1", "t2"] {
        has(
            &world.errand(&["rm", id]).fails(1),
            &format!("holds work that was not applied, in {}", world.session().display()),
        );
    }
    world.configure("");
    world.errand(&["apply", "t2"]).ok();
    assert_eq!(world.read("left"), "x\n");
    world.errand(&["rm", "t2"]).ok();
    world.errand(&["rm", "t1", "--force"]).ok();
    assert_eq!(
        world.sh("find $ERRAND_HOME/sessions/default/terminals $ERRAND_HOME/sessions/default/journals -mindepth 1"),
        ""
    );
}

#[test]
fn a_side_branch_counts_as_work_until_it_is_taken() {
    let world = World::with_repository(&[("a", "1\n")]);
    world.task("git switch -qc idea; echo 2 >> a; git commit -qam idea; git switch -q main; echo x > b", &[]);
    world.errand(&["apply", "t1"]).ok();
    has(&world.errand(&["rm", "t1"]).fails(1), "not applied");
    has(&world.errand(&["apply", "t1", "--branch", "took"]).ok(), "took-idea");
    world.errand(&["rm", "t1"]).ok();
}

#[test]
fn b1_no_phantom_files_show_anywhere() {
    let world = World::with_repository(&[("a", "1\n")]);
    let script =
        "git ls-files --others; ls -A; echo 2 >> a; git add -A; git status --porcelain; echo staged; sleep 600";
    world.errand(&["do", "--bg", "shell", script]).ok();
    world.wait_for("t1", "^staged");
    assert_eq!(world.errand(&["read", "t1"]).ok(), ".git\na\nM  a\nstaged\n");
    assert_eq!(world.sh("ls -A; git status --porcelain"), ".git\na\n");
    signal(world.get("t1")["pid"].as_i64().unwrap(), Signal::KILL);
    world.errand(&["wait", "t1"]).ok();
    assert_eq!(world.errand(&["result", "t1", "--json"]).json()["files"].as_array().unwrap().len(), 1);
    assert_eq!(world.sh("ls -A; git status --porcelain"), ".git\na\n");
}

#[test]
fn b5_p9_hooks_and_settings_of_the_clone_never_run_on_the_host() {
    let world = World::with_repository(&[("a", "1\n")]);
    let (marker, before) = (world.root.join("marker"), world.sh(USERS_GIT));
    let plant = format!(
        "mkdir -p .git/hooks; for hook in pre-commit post-checkout reference-transaction post-index-change; do \
         printf '#!/bin/sh\\ntouch {0}\\n' > .git/hooks/$hook; chmod +x .git/hooks/$hook; done; \
         git config core.fsmonitor 'touch {0}'; git config filter.x.clean 'touch {0}; cat'; \
         echo '* filter=x' > .gitattributes; echo 2 >> a",
        marker.display()
    );
    world.task(&plant, &[]);
    for command in [&["diff", "t1"][..], &["apply", "t1"], &["rm", "t1"]] {
        world.errand(command).ok();
    }
    assert!(!marker.exists());
    assert_eq!((world.sh(USERS_GIT), world.read("a")), (before, "1\n2\n".into()));
    world.sh(&format!("{plant}; git add -A"));
    assert!(marker.exists());
}

#[test]
fn b4_p1_a_sandbox_that_cannot_start_is_an_error() {
    let world = World::with_repository(&[]);
    let (bin, marker) = (world.root.join("bin"), world.root.join("marker"));
    world.sh("mkdir ../bin; ln -s $(command -v git) $(command -v touch) ../bin");
    let script = format!("touch {}", marker.display());
    let attempt = |flags: &[&str]| world.errand(&[&["do", "shell", &script], flags].concat()).env("PATH", &bin);
    has(&attempt(&[]).fails(1), "install");
    world.write_program(
        bin.join("bwrap"),
        "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2\nexit 1\n",
    );
    let error = attempt(&["--bg"]).fails(1);
    has(&error, "setting up uid map: Permission denied");
    has(&error, "hint: ");
    assert!(!marker.exists());
    assert_eq!(world.errand(&["ls", "--all"]).ok(), "");
    attempt(&["--sandbox", "none"]).ok();
    assert!(marker.exists());
}

#[test]
fn apply_merges_with_later_edits_or_changes_nothing() {
    let world = World::with_repository(&[("a", "1\n2\n3\n4\n5\n"), ("b", "b\n")]);
    world.task("sed -i s/1/one/ a", &[]);
    world.task("sed -i s/5/five/ a; echo more >> b", &[]);
    world.write("a", "1\n2\n3\n4\nFIVE\n");
    world.errand(&["apply", "t1"]).ok();
    let error = world.errand(&["apply", "t2"]).fails(1);
    has(&error, "hint: nothing was applied; run `errand apply t2 --branch NAME`");
    assert_eq!(world.sh("cat a b"), "one\n2\n3\n4\nFIVE\nb\n");
}

#[test]
fn the_check_sees_only_the_harvested_tree() {
    let world = World::with_repository(&[(".gitignore", "*.o\n")]);
    let check = "ls . ~ /tmp/left /run/errand/socket 2>/dev/null; touch from-check";
    let receipt = world.task("touch kept built.o ~/left /tmp/left", &["--check", check]);
    assert!(
        !["built.o", "left", "socket"].iter().any(|name| text(&receipt["check"]["output"]).contains(name)),
        "{receipt}"
    );
    has(text(&receipt["check"]["output"]), "kept");
    assert_eq!(receipt["left_behind"], json!([{ "path": "built.o", "reason": "ignored" }]));
    assert_eq!(receipt["files"].as_array().unwrap().len(), 1);
}

#[test]
fn a_task_that_runs_out_of_time_or_is_killed_keeps_its_work() {
    let world = World::with_repository(&[]);
    let output = world.errand(&["do", "shell", "touch a; echo so far; sleep 600", "--timeout", "3", "--json"]).output();
    let receipt = output.json();
    assert_eq!((output.code, text(&receipt["outcome"]), text(&receipt["files"][0]["path"])), (1, "timed-out", "a"));
    assert_eq!(receipt["answer"], "so far\n");

    world.errand(&["do", "--bg", "shell", "touch b; echo ready; sleep 600"]).ok();
    world.wait_for("t2", "ready");
    has(&world.errand(&["result", "t2"]).fails(1), "no receipt yet");
    has(&world.errand(&["apply", "t2"]).fails(1), "still working");
    world.errand(&["kill", "t2"]).ok();
    let receipt = world.errand(&["result", "t2", "--json"]).json();
    assert_eq!((text(&receipt["outcome"]), text(&receipt["files"][0]["path"])), ("cancelled", "b"));

    let receipt = world.task("true", &["--check", "sleep 600", "--timeout", "3"]);
    assert_eq!(receipt["check"]["exit"], Value::Null);
    has(text(&receipt["check"]["output"]), "time limit");
}

#[test]
fn ctrl_c_says_how_to_find_the_task_again() {
    let world = World::with_repository(&[]);
    let mut waiting = world.errand(&["do", "shell", "read line; echo got $line"]).spawn();
    let mut notes = BufReader::new(waiting.stderr.take().unwrap());
    let mut said = String::new();
    notes.read_line(&mut said).unwrap();
    signal(waiting.id().into(), Signal::INT);
    notes.read_to_string(&mut said).unwrap();
    has(&said, "t1 goes on. Watch it with `errand attach t1`");
    assert_eq!(waiting.wait().unwrap().code(), Some(130));
    world.errand(&["send", "t1", "this"]).ok();
    world.errand(&["wait", "t1"]).ok();
    assert_eq!(world.errand(&["result", "t1", "--json"]).json()["answer"], "got this\n");
}

#[test]
fn a_person_sees_what_the_task_is_doing_and_for_how_long() {
    let world = World::with_repository(&[]);
    let outer = world.run("errand do shell 'read _' --check 'sleep 600'");
    world.wait_for(&outer, r"\ds t2 · shell · running read _");
    world.errand(&["keys", "t2", "Enter"]).ok();
    world.wait_for(&outer, r"\ds t2 · shell · checking: sleep 600");
}

#[test]
fn p13_a_task_outlives_the_server_and_the_keeper() {
    let world = World::with_repository(&[]);
    let gate = world.root.join("gate");
    std::fs::create_dir(&gate).unwrap();
    let check = format!("echo >> {0}/checks; until [ -e {0}/open ]; do sleep 0.05; done", gate.display());
    let mount = format!("{}:rw", gate.display());
    let waiting = world
        .errand(&["do", "--json", "shell", "echo ready; read a; touch $a", "--check", &check, "--mount", &mount])
        .spawn();
    eventually("the task", || world.errand(&["ls"]).ok().contains("working"));
    world.crash("server_pid");
    world.crash("keeper_pid");
    world.errand(&["send", "t1", "made"]).ok();
    eventually("the check", || gate.join("checks").exists());
    world.crash("server_pid");
    world.write(gate.join("open"), "");
    let receipt = Output::of(waiting).json();
    assert_eq!((text(&receipt["outcome"]), text(&receipt["answer"])), ("done", "ready\n"));
    assert_eq!((text(&receipt["files"][0]["path"]), &receipt["check"]["exit"]), ("made", &json!(0)));
}

#[test]
fn after_a_reboot_a_task_is_lost_and_its_work_is_harvested() {
    let world = World::with_repository(&[]);
    world.errand(&["do", "--bg", "shell", "touch half; echo ready; sleep 600"]).ok();
    world.wait_for("t1", "ready");
    let pid = world.get("t1")["pid"].as_i64().unwrap();
    world.reboot();
    eventually("the sandbox's end", || !is_alive(pid));
    world.errand(&["wait", "t1"]).ok();
    let receipt = world.errand(&["result", "t1", "--json"]).json();
    assert_eq!((text(&receipt["outcome"]), text(&receipt["files"][0]["path"])), ("lost", "half"));
}

#[test]
fn bad_input_is_refused_and_leaves_nothing() {
    let world = World::with_repository(&[("a", "1\n")]);
    let (home, long) = (world.home.to_str().unwrap(), "x".repeat(200_000));
    let cases: [(&[&str], i32, &str); _] = [
        (&["cloud", "hi"], 2, "there is no agent `cloud`\nhint: choose from: claude"),
        (&["shell", " \n"], 2, "the prompt is empty"),
        (&["shell", "true", "--base", "nope"], 1, "nope"),
        (&["shell", "true", "--check", ""], 2, "the check is empty"),
        (&["shell", "true", "--timeout", "soon"], 2, "`soon` is not a time"),
        (&["shell", "true", "--timeout", "0"], 2, "a time of 0"),
        (&["shell", "true", "--allow", "a b"], 2, "a b"),
        (&["shell", "true", "--name", "t9"], 2, "taken for an id"),
        (&["shell", "true", "--cwd", home], 1, "your home folder"),
        (&["shell", "true", "--cwd", "missing"], 1, "is not a folder"),
        (&["claude", "hi"], 1, "ANTHROPIC_API_KEY"),
    ];
    for (arguments, code, message) in cases {
        has(&world.errand(&[&["do"], arguments].concat()).fails(code), message);
    }
    has(
        &world.errand(&["do", "claude", "hi"]).env("PATH", "/nowhere").fails(1),
        "`claude` is not on PATH\nhint: install it",
    );
    has(&world.errand(&["do", "shell", "-"]).input(long).fails(1), "the prompt has 200000 bytes");
    world.sh("git switch -qc other; echo 2 > a; git commit -qam 2; git switch -q main; echo 3 > a; git commit -qam 3; ! git merge -q other");
    let before = world.read("a");
    has(&world.errand(&["do", "shell", "true"]).fails(1), "merge");
    assert_eq!((world.errand(&["ls", "--all"]).ok(), world.read("a")), (String::new(), before));
}

#[test]
fn a_prompt_from_a_file_works_as_people_save_it() {
    let world = World::with_repository(&[]);
    let receipt = world.errand(&["do", "shell", "-", "--json"]).input("\u{feff}echo naïve\r\necho two\r\n").json();
    assert_eq!(receipt["answer"], "naïve\ntwo\n");
}

#[test]
fn a_full_disk_is_named_and_loses_nothing() {
    let world = World::with_repository(&[("a", "1\n")]);
    world.write("big", "some text\n".repeat(20_000));
    // The server and its state live on a small disk of their own.
    let script = "mount -t tmpfs -o size=8m disk $ERRAND_HOME; trap 'errand server stop --kill >/dev/null' EXIT
        errand do --bg shell 'echo 2 >> a; echo ready; read _'; errand wait t1 --output ready
        cat /dev/zero > $ERRAND_HOME/filler 2>/dev/null || true
        errand do shell true 2>&1 || echo refused
        errand keys t1 Enter; errand wait t1 2>&1 || true
        if errand rm t1; then exit 1; fi
        rm $ERRAND_HOME/filler
        until errand wait t1 2>/dev/null; do sleep 0.1; done; errand apply t1";
    let said = world.program("unshare", &["--map-root-user", "--mount", "sh", "-ec", script]).ok();
    let refusal = said.split("refused").next().unwrap();
    assert!(refusal.contains("No space left") || refusal.contains("disk is full"), "{said}");
    assert_eq!(world.read("a"), "1\n2\n");
}
