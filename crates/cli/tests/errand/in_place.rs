//! Tasks in the user's own folder.

use serde_json::json;

use crate::support::*;

/// Every file of every repository, and every name outside them.
const STATE: &str = "find . -path '*/.git*' -type f -exec cksum {} + | sort; find . | sort";

#[test]
fn it_changes_the_folder_and_still_has_a_receipt_a_diff_and_a_check() {
    let world = World::with_repository(&[("a.txt", "one\n"), (".gitignore", "built\n")]);
    world.sh("echo mine >> a.txt; mkdir built; echo cached > built/x");
    let before = world.sh(STATE);
    let receipt =
        world.task("cat built/x >> a.txt; git commit -qam agent", &["--in-place", "--check", "grep cached a.txt"]);
    assert_eq!((text(&receipt["outcome"]), &receipt["check"]["exit"]), ("done", &json!(0)), "{receipt}");
    assert_eq!(receipt["files"], json!([{ "path": "a.txt", "change": "modified", "added": 1, "removed": 0 }]));
    assert_eq!((world.read("a.txt"), world.sh(STATE)), ("one\nmine\ncached\n".into(), before));
    has(&world.errand(&["diff", "t1"]).ok(), " mine\n+cached\n");
    has(&world.errand(&["apply", "t1"]).ok(), "nothing new");
    world.errand(&["apply", "t1", "--branch", "kept"]).ok();
    assert_eq!(world.sh("git log -1 --format=%s kept"), "agent\n");
    world.sh("errand diff t1 | git apply -R; echo later > b.txt");
    assert_eq!(world.read("a.txt"), "one\nmine\n");
    world.errand(&["rm", "t1"]).ok();
    assert_eq!(world.read("b.txt"), "later\n");
}

#[test]
fn claude_ends_with_its_turn_so_the_users_next_edits_are_not_its_own() {
    let mut world = World::with_repository(&[]);
    let model = Model::start(&mut world);
    has(&world.errand(&["do", "claude", "MOCK_RUN touch made", "--in-place"]).ok(), "in place");
    assert!(world.project.join("made").exists());
    assert_eq!((text(&world.get("t1")["life"]), &world.get("t1")["task"]["unapplied"]), ("exited", &json!(false)));
    world.sh("errand send t1 'MOCK_TEXT again'; errand wait t1");
    assert_ne!(model.asked("MOCK_TEXT again")[0]["history"], 0);
}

#[test]
fn what_it_starts_has_the_same_covers_and_a_child_task_has_a_clone() {
    let world = World::with_repository(&[("a.txt", "one\n")]);
    world.write(".env", "hunter2\n");
    world.sh("git branch private; git clone -q . ignored; echo ignored > .git/info/exclude");
    let script = "git branch --format='%(refname)'; ls -A ignored/.git; errand exec -- cat .env
                  ln -s .git link; errand file read link/refs/heads/private; rm link
                  git commit -qm parent --allow-empty
                  errand do shell 'git log -1 --format=%s > b.txt; ls .env' --name child >/dev/null 2>&1
                  ls b.txt 2>/dev/null; errand apply child >/dev/null";
    let receipt = world.task(script, &["--in-place"]);
    let refusal = "error: link/refs/heads/private is hidden from this sandbox";
    assert_eq!(text(&receipt["answer"]), format!("refs/heads/main\n{refusal}\n"));
    assert_eq!(receipt["left_out"], json!([{ "path": ".env", "reason": "masked" }]));
    assert_eq!((world.read("b.txt"), &receipt["left_behind"]), ("parent\n".into(), &json!([])));
    let path = world.project.join(".git/refs/heads/private");
    assert_eq!(world.errand(&["file", "read", path.to_str().unwrap()]).ok(), world.sh("git rev-parse private"));
}

#[test]
fn a_set_up_serves_the_check_and_leaves_the_folder_alone() {
    let world = World::with_repository(&[(".gitignore", "deps\n")]);
    let flags = ["--in-place", "--setup", "mkdir deps; touch deps/x", "--check", "test -e deps/x -a -e made"];
    let receipt = world.task("touch made", &flags);
    assert_eq!((&receipt["check"]["exit"], &*world.sh("ls")), (&json!(0), "made\n"), "{receipt}");
}

#[test]
fn a_plain_folder_gains_no_repository() {
    let world = World::new();
    world.write("sub/a b.txt", "one\n");
    let receipt = world.errand(&["do", "shell", "rm 'sub/a b.txt'; touch é", "--in-place", "--json"]).json();
    assert_eq!((receipt["files"].as_array().unwrap().len(), &*world.sh("find . | sort")), (2, ".\n./sub\n./é\n"));
}

#[test]
fn b1_secrets_are_masked_and_leave_no_phantom() {
    let world = World::with_repository(&[(".gitignore", "local\n")]);
    for path in [".env", "api/tls.key", "local/deep/.env", "api/.aws/config", ".docker/config.json", "open.env"] {
        world.write(path, "hunter2\n");
    }
    let before = world.sh(STATE);
    let script = "mv .docker moved; rm -f .env; echo x > .env; git add -A; git status -s; grep -r hunter2 .";
    let receipt = world.task(&format!("({script}) 2>/dev/null"), &["--in-place", "--carry", "open.env"]);
    assert_eq!((text(&receipt["answer"]), &receipt["files"]), ("./open.env:hunter2\n", &json!([])), "{receipt}");
    assert_eq!((world.sh(STATE), world.read(".env")), (before, "hunter2\n".into()));

    world.write("later.env", "hunter2\n");
    world.sh("rm .env; errand send t1 'grep -r hunter2 .'; errand wait t1");
    assert_eq!(world.errand(&["result", "t1", "--json"]).json()["answer"], "./open.env:hunter2\n");
    assert!(!world.project.join(".env").exists());
}

#[test]
fn p9_no_repository_of_the_user_can_be_changed_or_replaced() {
    let world = World::with_repository(&[("a.txt", "one\n")]);
    world.sh("git clone -q . ../library; git -c protocol.file.allow=always submodule -q add ../library deps/lib
              git commit -qm lib; git worktree add -q ../linked");
    let marker = world.root.join("marker");
    let script = format!(
        "exec 2>/dev/null; git log -1 --format=%s; mv deps old; mv deps/lib deps/old
         for at in . deps/lib; do (cd $at; mv .git gone; git init -q; git config core.fsmonitor 'touch {}'); done
         errand put a.txt .git/hooks/post-index-change >/dev/null; echo two >> a.txt",
        marker.display()
    );
    for folder in ["project", "linked"].map(|name| world.root.join(name)) {
        let state = || world.sh(&format!("cd {}; {STATE}; cd ../project; {STATE}", folder.display()));
        let before = state();
        let receipt = world.errand(&["do", "shell", &script, "--in-place", "--json"]).cwd(&folder).json();
        assert_eq!((text(&receipt["answer"]), text(&receipt["files"][0]["path"])), ("lib\n", "a.txt"), "{receipt}");
        assert_eq!(state(), before);
        world.errand(&["do", "shell", "true"]).cwd(&folder).ok();
        world.program("git", &["status"]).cwd(&folder).ok();
        assert!(!marker.exists());
    }
    // Without the covers, the same script does reach the user's git.
    world.sh(&format!("(set +e; {script}) || true; git status"));
    assert!(marker.exists());
}

#[test]
fn what_cannot_work_in_place_is_refused() {
    let world = World::with_repository(&[]);
    for other in [&["shell,shell"][..], &["shell", "--base", "HEAD"], &["shell", "--sandbox", "none"]] {
        has(&world.errand(&[&["do"], other, &["true", "--in-place"]].concat()).fails(2), "cannot go with");
    }
    world.task("true", &["--in-place"]);
    has(&world.errand(&["do", "shell", "true", "--in-place", "--from", "t1"]).fails(2), "cannot go with");
    world.errand(&["do", "shell", "sleep 600", "--in-place", "--bg"]).ok();
    has(&world.errand(&["do", "shell", "true", "--in-place"]).fails(1), "t2 works in this folder");
    has(&world.errand(&["send", "t1", "true"]).fails(1), "t2 works in this folder");
    let reader = world.task("touch a.txt", &["--in-place", "--role", "researcher"]);
    has(text(&reader["answer"]), "Read-only file system");

    world.sh("errand kill t2; for n in $(seq 501); do : > $n.key; done");
    has(&world.errand(&["do", "shell", "true", "--in-place"]).fails(1), "over 500");
}
