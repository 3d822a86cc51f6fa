//! What a task starts from, and what taking it leaves alone.

use errand_api::ErrorKind;
use errand_workspace::{Git, Project, SnapshotOptions};

use crate::kit::{World, changes, everything, files, named};

#[test]
fn g2_a_task_starts_from_the_users_head_and_uncommitted_work() {
    let world = World::repo("echo 1 > a; echo 1 > b; echo 1 > c");
    world.sh("git switch -qc topic/x; git commit -qm second --allow-empty; git commit -qm third --allow-empty");
    let (clean, head) = (world.task(), world.sh("git rev-parse HEAD"));
    assert_eq!((&clean.snapshot.base, clean.snapshot.uncommitted), (&head, false));
    assert_eq!(clean.sh("git log --format=%s"), "third\nsecond\nfirst");
    assert!(clean.turn("true").is_empty());

    world.sh("echo staged > a; git add a; echo unstaged >> a; rm b; echo new > d; echo later > e; git add -N e");
    for branch in ["topic/x", ""] {
        let task = world.task();
        assert_eq!((task.snapshot.head.as_ref(), task.snapshot.uncommitted), (Some(&head), true));
        assert_eq!(task.snapshot.branch.as_deref().unwrap_or(""), branch);
        assert_eq!(task.sh("git status --porcelain; git branch --show-current"), branch);
        assert_eq!(task.sh("git rev-parse HEAD^"), head);
        assert_eq!(files(&task.tree), files(&world.root));
        assert_eq!(changes(&task.turn("echo 2 > c")), "modified c");
        world.sh("git switch -q --detach");
    }
}

#[test]
fn a_snapshot_and_a_harvest_change_nothing_of_the_users() {
    let world = World::repo("echo 1 > a; echo '* text=auto' > .gitattributes");
    world.sh(
        r"git config core.untrackedCache true; printf '2\r\n' > a; echo 3 > b; git add b; echo 4 > c; touch ../then",
    );
    let before = everything(&world.root);
    world.task().turn(r"printf '5\r\n' > a; git commit -qam five");
    assert_eq!(everything(&world.root), before);
    assert_eq!(world.sh("find . -cnewer ../then"), "");
}

#[test]
fn base_starts_from_that_commit_alone() {
    let world = World::repo("seq 9 > a; git config core.autocrlf true; git config core.safecrlf false");
    world.sh("git tag -am old old; rm a; git checkout -q a; sed -i s/1/one/ a; git commit -qam second; touch dirty");
    for base in ["old", "HEAD~", ":/first"] {
        let task = world.task_from(base).unwrap();
        assert_eq!((task.snapshot.base.clone(), task.snapshot.uncommitted), (world.sh("git rev-parse HEAD~"), false));
        assert_eq!(task.sh("git status --porcelain; head -1 a; ls"), "1\r\na");
    }
    let task = world.task_from("old").unwrap();
    task.apply(&task.turn("sed -i s/9/nine/ a"));
    assert_eq!(world.sh("grep n a"), "one\r\nnine");
    for bad in ["nope", "--all", "HEAD:a", "HEAD~..HEAD", "^HEAD", "", "a\nHEAD"] {
        let error = world.task_from(bad).err().unwrap();
        assert!(error.kind == ErrorKind::NotFound && error.message.contains("is not a commit"), "{error}");
    }
}

#[test]
fn a_repository_in_mid_merge_or_rebase_is_refused() {
    let world = World::repo("echo 1 > a");
    let task = world.task();
    let harvest = task.turn("touch new");
    world.sh("git switch -qc other; echo 2 > a; git commit -qam 2; git switch -q main; echo 3 > a; git commit -qam 3");
    for verb in ["merge", "rebase", "cherry-pick"] {
        world.sh(&format!("! git {verb} other 2>&1"));
        let before = everything(&world.root);
        let error = world.try_task(&world.root, &SnapshotOptions::default()).err().unwrap();
        assert!(error.message.ends_with(&format!("in the middle of a git {verb}")), "{error}");
        assert_eq!(task.workspace.apply(None, &harvest).unwrap_err(), error);
        assert_eq!(everything(&world.root), before);
        world.sh(&format!("git {verb} --abort"));
    }
    world.sh("! git merge --squash other 2>&1");
    assert_eq!(
        world.try_task(&world.root, &SnapshotOptions::default()).err().unwrap().message,
        "a has a merge conflict"
    );
}

#[test]
fn secret_and_ignored_files_are_left_out_and_named() {
    let world = World::repo("echo target/ > .gitignore; echo fixture > test.key");
    world.sh(
        "mkdir -p target/x logs empty/er mixed ~/.config/git; echo '*.log' > ~/.config/git/ignore; echo notes >> .git/info/exclude
              for f in .env id_rsa target/x/y logs/a.log mixed/a.log notes; do echo hunter2 > $f; done; touch .env.example mixed/b",
    );
    let task = world.task();
    let left_out =
        ".env: secret, id_rsa: secret, logs/a.log: ignored, mixed/a.log: ignored, notes: ignored, target: ignored";
    assert_eq!(named(&task.snapshot.left_out), left_out);
    assert_eq!(task.sh("ls -A | xargs"), ".env.example .git .gitignore mixed test.key");
    assert!(!task.sh("git cat-file --batch-all-objects --batch").contains("hunter2"));
    assert_eq!(named(&task.turn("touch b.log notes").left_behind), "b.log: ignored, notes: ignored");

    world.sh("touch {1..300}.log");
    let left_out = world.task().snapshot.left_out;
    assert_eq!((left_out.len(), &*left_out[0].path, &*left_out[200].reason), (201, ".env", "106 more"));
}

#[test]
fn a_task_can_read_no_stash_other_branch_or_other_task() {
    let world = World::repo("echo 1 > a");
    world.sh("git switch -qc other; echo hunter2 > a; git commit -qam x; git switch -q main
              echo hunter2 too > a; git stash -q; git gc -q");
    world.task().turn("echo hunter2 again > a; git commit -qam y; echo hunter2 still > b");
    assert!(world.sh("git cat-file --batch-all-objects --batch").contains("hunter2"));
    assert!(!world.task().sh("git cat-file --batch-all-objects --batch").contains("hunter2"));
}

#[test]
fn a_symlink_in_place_of_a_tracked_folder_leads_nowhere() {
    let world = World::repo("mkdir d; echo 1 > d/a");
    world.sh("mkdir ../private; echo hunter2 > ../private/a; rm -r d; ln -s ../private d");
    assert!(!world.task().sh("test -L d; git cat-file --batch-all-objects --batch").contains("hunter2"));
}

#[test]
fn the_store_outlives_the_users_rewritten_history() {
    let world = World::repo("echo 1 > a");
    let task = world.task();
    world
        .sh("echo 2 > a; git commit -qa --amend -m other; git reflog expire --expire=now --all; git gc -q --prune=now");
    assert_eq!(world.task().sh("git fsck --no-dangling; git log --format=%s"), "other");
    task.workspace.branch(&task.turn("git fsck --no-dangling; touch b"), "work").unwrap();
    assert_eq!(world.sh("git fsck; git show work:a"), "1");
}

#[test]
fn the_store_merges_its_packs_and_keeps_every_snapshot() {
    let world = World::repo("echo 0 > a");
    world.sh("echo dirty > b");
    let (first, store) = (world.task(), world.store(&world.root));
    for number in 1..=35 {
        world.sh(&format!("echo {number} > a; git commit -qa --amend -m {number}"));
        store.snapshot(&SnapshotOptions::default()).unwrap();
    }
    assert!(world.sh_in(store.dir(), "ls git/objects/pack/*.pack").lines().count() < 10);
    assert_eq!(first.sh("git fsck --no-dangling; git show HEAD:a HEAD:b"), "0\ndirty");
}

#[test]
fn an_edit_is_seen_whatever_git_or_its_times_say() {
    let world = World::repo("echo 1 > a; echo 1 > b; echo 1 > c");
    world.sh("git update-index --assume-unchanged b; git update-index --skip-worktree c; sleep 0.03");
    for value in 2..5 {
        world.task();
        world.sh(&format!("for f in a b c; do cp -p $f ../was; echo {value} > $f; touch -r ../was $f; done"));
        assert_eq!(world.task().sh("cat a b c | uniq"), value.to_string());
    }
}

#[test]
fn a_repository_with_no_commit_works() {
    let world = World::folder("git init -q");
    assert!(world.task().turn("true").is_empty());
    world.sh("echo 1 > a");
    let task = world.task();
    assert_eq!((task.snapshot.head.as_deref(), task.snapshot.branch.as_deref()), (None, Some("main")));
    let harvest = task.turn("echo 2 >> a");
    assert_eq!(task.workspace.branch(&harvest, "main").unwrap_err().kind, ErrorKind::Conflict);
    task.workspace.branch(&harvest, "work").unwrap();
    task.apply(&harvest);
    assert_eq!(world.sh("cat a; git show work:a"), "1\n2\n1\n2");
}

#[test]
fn shallow_partial_and_sparse_clones_work() {
    let world = World::repo("mkdir in out; echo 1 > in/a; echo 1 > out/a; git config uploadpack.allowFilter true");
    world.sh("echo 2 > in/a; echo 2 > out/a; git commit -qam second");
    for (name, how, log) in
        [("shallow", "--depth 1", "second"), ("sparse", "--filter=blob:none --sparse", "second\nfirst")]
    {
        let clone = world.dir.join(name);
        world.sh(&format!("git clone -q {how} \"file://$PWD\" ../{name}"));
        if name == "sparse" {
            world.sh_in(&clone, "git sparse-checkout set --sparse-index in");
        }
        let before = everything(&clone);
        let task = world.try_task(&clone, &SnapshotOptions::default()).unwrap();
        assert_eq!(everything(&clone), before);
        assert!(!task.snapshot.uncommitted);
        assert_eq!(files(&task.tree), files(&clone));
        assert_eq!(task.sh("git status --porcelain; git log --format=%s"), log);
        let harvest = task.turn("echo 3 > in/a; git commit -qam third; echo 4 > in/b");
        assert_eq!((changes(&harvest), named(&harvest.left_behind)), ("modified in/a, added in/b".into(), "".into()));
        task.workspace.branch(&harvest, "work").unwrap();
        assert_eq!(world.sh_in(&clone, "git diff --name-only HEAD work"), "in/a\nin/b");
    }
    let deepened = world.dir.join("shallow");
    world.sh_in(&deepened, "git fetch -q --unshallow");
    assert_eq!(
        world.try_task(&deepened, &SnapshotOptions::default()).unwrap().sh("git log --format=%s"),
        "second\nfirst"
    );
}

#[test]
fn a_subfolder_belongs_to_its_project_and_exists_in_the_task() {
    let world = World::repo("touch a; mkdir -p build/x");
    let project = Project::find(&world.git(), world.root.join("build/x")).unwrap();
    assert_eq!((&project.root, project.subfolder.to_str()), (&world.root, Some("build/x")));
    assert_eq!(world.git().identity(&project), Some(("Test User".into(), "user@example.com".into())));
    let task = world.try_task(&world.root.join("build/x"), &SnapshotOptions::default()).unwrap();
    assert!(task.turn("cd build/x").is_empty());
}

#[test]
fn a_bad_place_or_a_missing_git_is_a_clear_error() {
    let mut world = World::repo("touch a; git init -q --bare ../bare");
    for place in [".git", "a", "nowhere", "../bare"] {
        assert_eq!(Project::find(&world.git(), world.root.join(place)).unwrap_err().kind, ErrorKind::Invalid);
    }
    let error = Project::find(&Git::new(&[("PATH".into(), ".:/nowhere".into())].into()), &world.root).unwrap_err();
    assert_eq!(error.message, "git is not installed, or not on PATH");

    // Errand may be called from a git hook, which sets these.
    world.env.extend(["GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE"].map(|name| (name.into(), "/nowhere".into())));
    assert!(world.task().tree.join("a").exists());
}

#[test]
fn many_tasks_start_at_once_on_a_new_store() {
    let world = World::repo("echo 1 > a");
    world.sh("echo dirty > b");
    std::thread::scope(|scope| {
        for number in 0..8 {
            let world = &world;
            scope.spawn(move || {
                let task = world.task();
                task.apply(&task.turn(&format!("cp b new-{number}")));
            });
        }
    });
    assert_eq!(world.sh("cat new-* | uniq -c | xargs"), "8 dirty");
}

#[test]
fn what_a_killed_server_leaves_does_not_spoil_the_store() {
    let world = World::repo("echo 1 > a");
    world.sh("echo dirty > b");
    let (task, store) = (world.task(), world.store(&world.root));
    let wreck =
        "for f in cache/*; do echo junk > $f; echo junk > $f.new; done; mkdir -p scratch/x; touch scratch/x/index.lock
                 echo junk > git/objects/pack/tmp_pack_x; for f in git/objects/??/*; do : > $f; done";
    world.sh_in(store.dir(), wreck);
    assert_eq!(world.task().sh("git show HEAD:a HEAD:b"), "1\ndirty");
    task.sh("rm a .git/index");
    assert_eq!(files(&task.workspace.check_out().unwrap()), files(&world.root));
}

#[test]
fn g6_carried_files_go_in_and_never_come_back() {
    let world = World::repo("printf '.env\\ndeps/\\n*.local\\n' > .gitignore; mkdir conf; touch conf/a");
    world.sh("mkdir -p deps/x deps/y; for f in .env tls.key deps/x/a deps/y/b conf/b.local; do echo hunter2 > $f; done; chmod 600 .env");
    assert!(named(&world.task().snapshot.left_out).contains(".env: ignored"));

    let task = world.task_carrying(&[".env", "./tls.key", "deps/x/", "**/*.local", "nothing*"]);
    assert_eq!(named(&task.snapshot.left_out), "deps: ignored");
    assert_eq!(task.snapshot.notices, ["nothing matches `nothing*`, so it was not carried in"]);
    assert_eq!(
        task.sh("git status --porcelain; stat -c %a .env; ls deps; cat .env tls.key deps/x/a conf/b.local | uniq"),
        "600\nx\nhunter2"
    );
    assert!(!task.sh("git cat-file --batch-all-objects --batch").contains("hunter2"));
    assert!(task.turn("true").is_empty());

    let harvest = task.turn(": > .gitignore; echo mine >> .env; git add -Af; git commit -qm all");
    assert_eq!(changes(&harvest), "modified .gitignore");
    assert_eq!(
        named(&harvest.left_behind),
        ".env: carried in, .git/HEAD: commits that hold .env, which was carried in"
    );
    assert_eq!(world.sh_in(&task.result(&harvest), "cat .env"), "hunter2");
    task.workspace.branch(&harvest, "work").unwrap();
    assert!(!world.sh("git cat-file --batch-all-objects --batch").contains("hunter2"));

    for outside in ["../home/.gitconfig", "/etc/passwd", "", "a/***"] {
        let options = SnapshotOptions { carry: vec![outside.into()], base: None };
        assert_eq!(world.try_task(&world.root, &options).err().unwrap().kind, ErrorKind::Invalid);
    }
    world.sh("ln -s ../home deps/link");
    world.task_carrying(&["deps/link/.gitconfig", ".git/config"]).sh("test ! -e deps");
}
