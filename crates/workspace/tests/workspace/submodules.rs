//! Submodules, and repositories that lie inside the user's.

use crate::kit::{World, changes, files, named};

/// `lib` is a submodule that has its own, `lib/deep`. Their upstreams are gone.
fn world() -> World {
    World::repo(
        "for r in deep lib; do git init -q ../$r; echo $r > ../$r/a; git -C ../$r add a; git -C ../$r commit -qm $r; done
         git -C ../lib submodule -q add ../deep; git -C ../lib commit -qm deep
         git submodule -q add ../lib; git submodule -q update --init --recursive; rm -rf ../lib ../deep; echo '*.log' > .gitignore",
    )
}

#[test]
fn g4_submodules_are_there_at_their_commits_with_no_upstream() {
    let world = world();
    let task = world.task();
    assert_eq!((task.snapshot.uncommitted, &task.snapshot.notices), (false, &vec![]));
    assert_eq!(files(&task.tree), files(&world.root));
    let heads = "git rev-parse HEAD; git -C lib rev-parse HEAD; git -C lib/deep rev-parse HEAD; git status --porcelain";
    assert_eq!(task.sh(heads), world.sh(heads));
    assert!(task.turn("git submodule -q update --init --recursive 2>&1").is_empty());

    world.sh("cd lib; echo later > a; git commit -qam later; echo dirty > deep/a");
    let task = world.task();
    assert!(task.snapshot.uncommitted);
    assert_eq!(task.sh("git status --porcelain; cat lib/a lib/deep/a"), "later\ndirty");
    assert_eq!(world.task_from("HEAD").unwrap().sh("cat lib/a lib/deep/a"), "lib\ndeep");
}

#[test]
fn g4_a_submodule_that_is_not_checked_out_is_announced() {
    let world = world();
    world.sh("git submodule -q deinit -f lib");
    let task = world.task();
    assert!(!task.snapshot.uncommitted && task.snapshot.notices[0].starts_with("the submodule lib is empty"));
    assert!(task.turn("test -d lib; git diff --quiet").is_empty());
    assert_eq!(named(&task.turn("touch lib/x").left_behind), "lib: submodule that was not checked out");
}

#[test]
fn work_in_submodules_comes_back() {
    let world = world();
    let task = world.task();
    let harvest = task.turn("cd lib; echo 2 > a; git commit -qam own; echo 3 > deep/a; echo 4 > kept.log");
    assert_eq!(changes(&harvest), "modified lib/a, modified lib/deep/a, added lib/kept.log");
    assert_eq!(world.sh_in(&task.result(&harvest), "git status --porcelain; cat lib/deep/a"), "3");
    std::fs::write(world.dir.join("patch"), task.diff(&harvest)).unwrap();
    world.sh("git apply --check ../patch");

    let made = task.workspace.branch(&harvest, "t").unwrap();
    assert_eq!(made.iter().map(|side| &*side.name).collect::<Vec<_>>(), ["t", "lib:t", "lib/deep:t"]);
    task.apply(&harvest);
    assert_eq!(files(&world.root), files(&task.tree));
    world.sh("git submodule -q foreach --recursive 'git checkout -q .; git clean -qf'; git switch -q t; git submodule -q update --recursive");
    assert_eq!(files(&world.root), files(&task.tree));
    assert_eq!(world.sh("git -C lib log -1 --format=%s HEAD~"), "own");
}

#[test]
fn a_task_can_remove_a_submodule() {
    let world = world();
    let task = world.task();
    let harvest = task.turn("rm -rf lib");
    task.workspace.branch(&harvest, "t").unwrap();
    assert_eq!(world.sh("git diff --name-status HEAD t"), "D\tlib");
    assert_eq!(files(&task.result(&harvest)), files(&task.tree));
}

#[test]
fn a_repository_that_lies_in_the_project_goes_in_by_its_own_rules() {
    for world in [World::repo("touch a"), World::folder("touch a")] {
        world.sh("git init -q inner; cd inner; echo out > .gitignore; echo 1 > x; git add -A; git commit -qm x; touch out .env");
        let task = world.task();
        assert_eq!(named(&task.snapshot.left_out), "inner/.env: secret, inner/out: ignored");
        task.apply(&task.turn("cd inner; git log; echo 2 >> x"));
        assert_eq!(world.sh("cat inner/x"), "1\n2");
    }
}
