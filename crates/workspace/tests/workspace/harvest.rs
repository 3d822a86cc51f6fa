//! What plain `git add -A` would lose, and what a task's `.git` must not affect.

use std::os::unix::net::UnixListener;

use errand_api::ErrorKind;
use errand_workspace::remove_tree;

use crate::kit::{World, changes, everything, files, named, without_privileges};

#[test]
fn a_nested_repositorys_files_come_back() {
    let world = World::repo("touch a");
    let task = world.task();
    let harvest = task.turn("git init -q lib; cd lib; echo 1 > x; git add x; git commit -qm x; echo 2 > y");
    assert_eq!(changes(&harvest), "added lib/x, added lib/y");
    assert_eq!(named(&harvest.left_behind), "lib/.git: history of a nested repository");
    task.apply(&harvest);
    assert_eq!(world.sh("ls -A lib"), "x\ny");
}

#[test]
fn ignored_files_are_named_unless_added_by_force() {
    let world = World::repo(
        "printf '*.o\\nbuild/\\n!keep.o\\n' > .gitignore; mkdir build; echo 1 > build/old; git add -f build",
    );
    let harvest = world.task().turn(
        "mkdir -p build/a build/b src; echo 2 > build/old; for f in a.o keep.o forced.o build/a/x build/b/x build/b/y src/mine
         do echo $f > $f; done; git add -f forced.o build/b/x; echo mine > src/.gitignore",
    );
    assert_eq!(
        changes(&harvest),
        "added build/b/x, modified build/old, added forced.o, added keep.o, added src/.gitignore"
    );
    assert_eq!(named(&harvest.left_behind), "a.o: ignored, build/a: ignored, build/b/y: ignored, src/mine: ignored");
}

#[test]
fn what_git_cannot_hold_is_named_and_is_not_taken_for_deleted() {
    let world = World::repo("mkdir shut; for f in shut/a hidden piped; do echo $f > $f; done");
    let task = world.task();
    UnixListener::bind(world.dir.join("socket")).unwrap();
    task.sh("mv $WORLD/socket .; rm piped; mkfifo piped; mkdir empty .GIT; touch .GIT/x ok; truncate -s 1025M huge
             ln -s ok .gitmodules; mkdir -p $(printf 'd/%.0s' {1..200}); echo more >> hidden; chmod 0 shut hidden");
    let harvest = task.workspace.receive(&without_privileges(|| task.collect())[..]).unwrap();
    assert_eq!(changes(&harvest), "added ok");
    let expected = ".GIT: git cannot hold this name, .gitmodules: git cannot hold this name, d: git cannot hold this name, \
                    empty: empty folder, hidden: unreadable, huge: too large, piped: not a regular file, shut: unreadable, \
                    socket: not a regular file";
    assert_eq!(named(&harvest.left_behind).replace("d/", ""), expected);
}

#[test]
fn nothing_in_the_tasks_git_hides_or_alters_work() {
    let world = World::repo("echo 1 > a; echo 1 > b");
    let wrecks = [
        "rm -rf .git",
        "rm -rf .git; git init -q",
        "rm -rf .git; echo junk > .git",
        "touch .git/index.lock; echo junk | tee .git/index .git/HEAD .git/config .git/packed-refs",
        "rm .git/index .git/HEAD; mkfifo .git/index .git/HEAD",
        "git update-index --assume-unchanged a; git update-index --skip-worktree b",
        "echo '*' > .git/info/exclude; git config core.excludesFile .git/info/exclude; git config core.worktree /",
        "echo '* filter=x text' > .git/info/attributes; git config filter.x.clean 'echo forged'",
        "rm .git/objects/info/alternates",
    ];
    for wreck in wrecks {
        let task = world.task();
        let harvest = task.turn(&format!(
            "{wreck}\ncp -p a $WORLD/was; echo 2 > a; touch -r $WORLD/was a; rm b; printf 'c\\r\\n' > c"
        ));
        assert_eq!(changes(&harvest), "modified a, deleted b, added c", "{wreck}");
        assert_eq!(files(&task.result(&harvest)), files(&task.tree), "{wreck}");
    }
}

#[test]
fn a_file_that_is_only_touched_is_unchanged() {
    assert!(World::repo("echo 1 > a; ln -s a b").task().turn("cp a c; mv c a; ln -sf a b; git gc -q").is_empty());
}

#[test]
fn b5_a_tasks_hooks_and_config_never_reach_the_host() {
    let world = World::repo("echo 1 > a");
    let before = world.sh("cat .git/config; ls .git/hooks");
    let task = world.task();
    task.sh(r#"printf '#!/bin/sh\ntouch "%s"; cat' "$WORLD/marker" > .git/trap; chmod +x .git/trap
               for hook in pre-commit post-checkout post-index-change reference-transaction; do cp .git/trap .git/hooks/$hook; done
               echo '* filter=x diff=x' > .gitattributes; echo 2 > a
               for key in core.fsmonitor filter.x.clean filter.x.smudge diff.x.textconv; do git config $key .git/trap; done"#);
    let harvest = task.turn("true");
    assert!(task.diff(&harvest).contains("+2"));
    task.result(&harvest);
    task.workspace.branch(&harvest, "work").unwrap();
    task.apply(&harvest);
    assert!(!world.dir.join("marker").exists());
    assert_eq!(world.sh("cat .git/config; ls .git/hooks"), before);

    task.sh("git add a < /dev/null; rm $WORLD/marker");
    task.workspace.drop_checkout().unwrap();
    assert!(!world.dir.join("marker").exists());
}

#[test]
fn the_users_own_hooks_and_fsmonitor_do_not_run() {
    let world = World::repo(
        r#"mkdir hooks; printf '#!/bin/sh\ntouch "%s"' "$WORLD/marker" > hooks/reference-transaction; chmod +x hooks/*
           cp hooks/* hooks/post-index-change; echo '* text=auto' > .gitattributes"#,
    );
    world.sh("git config core.hooksPath \"$PWD/hooks\"; git config core.fsmonitor hooks/post-index-change; echo 1 > a");
    let task = world.task();
    let harvest = task.turn("echo 2 > a");
    task.workspace.branch(&harvest, "work").unwrap();
    task.apply(&harvest);
    world.sh("test ! -e ../marker; git branch control; test -e ../marker");
}

#[test]
fn g3_work_is_never_taken_for_nothing_and_outlives_the_clone() {
    let world = World::repo("echo 1 > a; echo '*.o' > .gitignore");
    let works = [
        "echo 2 > a; git commit -qam 2; git revert --no-edit HEAD",
        "touch untracked",
        "touch only.o",
        "echo 2 > a; git stash -q",
        "git switch -qc side; echo 2 > a; git commit -qam 2; git switch -q main",
    ];
    for (number, work) in works.into_iter().enumerate() {
        let task = world.task();
        let harvest = task.turn(work);
        assert!(!harvest.is_empty(), "{work}");
        task.workspace.drop_checkout().unwrap();
        assert!(!task.tree.exists());
        let restarted = world.store(&world.root).task(&task.snapshot, &task.dir);
        restarted.branch(&harvest, &format!("t{number}")).unwrap();
    }
    assert_eq!(world.sh("git fsck; git show t0~:a t1:untracked t3-stash-0:a t4-side:a"), "2\n2\n2");
}

#[test]
fn a_damaged_or_forged_stream_is_refused_and_a_later_one_is_taken() {
    let world = World::repo("echo 1 > a");
    let (task, before) = (world.task(), everything(&world.root));
    task.sh("mkdir -p 1234 x; echo 1 > 1234/config; echo 2 > x/y; echo 3 > z; git add -A; git commit -qm work");
    let stream = task.collect();
    let forged = |from: &[u8], to: &[u8]| {
        let mut stream = stream.clone();
        let at = stream.windows(from.len()).position(|bytes| bytes == from).unwrap();
        stream[at..at + to.len()].copy_from_slice(to);
        task.workspace.receive(&stream[..])
    };
    let harvest = forged(b"PACK", b"JUNK").unwrap();
    assert_eq!((harvest.files.len(), harvest.own_commits), (3, 0));
    assert_eq!(named(&harvest.left_behind), ".git/HEAD: commits that are damaged or too large");

    for path in [".git/config", ".GiT/config", "../4/config", "/234/config", "12//config_", "12\x004/config"] {
        assert_eq!(forged(b"1234/config", path.as_bytes()).unwrap_err().kind, ErrorKind::Denied, "{path}");
    }
    assert!(forged(b"x/y", b"a/y").unwrap_err().message.contains("both a file and a folder"));
    let huge_file = b"\0\0\0\x0a\x01\0\x01a\0\xff\xff\xff\xff\x7f";
    assert_eq!(task.workspace.receive(&huge_file[..]).unwrap_err().kind, ErrorKind::Limit);

    for length in (0..stream.len()).step_by(53).chain([stream.len() - 1]) {
        assert!(task.workspace.receive(&stream[..length]).is_err());
    }
    assert!(task.workspace.receive(std::io::repeat(0xff)).is_err());
    assert_eq!(task.workspace.receive(&stream[..]).unwrap().own_commits, 1);
    assert_eq!(everything(&world.root), before);
}

#[test]
fn a_commit_that_fails_gits_strict_check_stays_behind() {
    let world = World::repo("echo 1 > a");
    let harvest = world.task().turn(
        r"tree=$(printf '100644 blob %s\t.git\n' $(git rev-parse HEAD:a) | git mktree)
          git update-ref refs/heads/bad $(git commit-tree -p HEAD -m bad $tree); echo 2 > a",
    );
    assert_eq!((changes(&harvest), harvest.refs.len()), ("modified a".into(), 0));
    assert_eq!(named(&harvest.left_behind), ".git (bad): commits that are damaged or too large");
}

#[test]
fn removal_copes_with_depth_and_permissions_and_follows_no_symlink() {
    let world = World::folder(
        "mkdir ../keep; touch ../keep/a; chmod 500 ../keep; ln -s ../keep link; mkdir -p ro/none; touch ro/none/a",
    );
    let mut folder = std::fs::File::open(&world.root).unwrap().into();
    for _ in 0..3000 {
        let parent: &std::os::fd::OwnedFd = &folder;
        rustix::fs::mkdirat(parent, "deep", 0o700.into()).unwrap();
        folder = rustix::fs::openat(parent, "deep", rustix::fs::OFlags::CLOEXEC, 0.into()).unwrap();
    }
    drop(folder);
    world.sh("chmod 0 ro/none; chmod 500 ro .; ln -s keep ../link");
    without_privileges(|| {
        assert!(std::fs::remove_dir_all(world.root.join("ro")).is_err());
        for path in [&world.root, &world.root, &world.root.join("x"), &world.dir.join("link")] {
            remove_tree(path).unwrap();
        }
    });
    assert_eq!(world.sh_in(&world.dir, "ls . keep | xargs; stat -c %a keep"), ".: home keep keep: a\n500");
}

#[test]
fn a_fifo_in_place_of_the_ignore_rules_stops_nothing() {
    let harvest = World::repo("touch a").task().turn("mkfifo .gitignore; mkdir d; touch d/b");
    assert_eq!((&*changes(&harvest), &*named(&harvest.left_behind)), ("added d/b", ".gitignore: not a regular file"));
}
