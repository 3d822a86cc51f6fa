//! A task's commits, side branches and stashes, as branches of the user's.

use errand_api::ErrorKind;
use errand_workspace::SnapshotOptions;

use crate::kit::{World, everything};

#[test]
fn g1_commits_come_back_from_a_checkout_and_from_a_linked_worktree() {
    let world = World::repo("echo 1 > a");
    world.sh("git worktree add -q ../linked");
    for (name, place) in [("one", world.root.clone()), ("two", world.dir.join("linked"))] {
        let state =
            "git rev-parse HEAD main linked; git symbolic-ref HEAD; cksum a \"$(git rev-parse --git-path index)\"";
        let before = world.sh_in(&place, state);
        let task = world.try_task(&place, &SnapshotOptions::default()).unwrap();
        let harvest = task.turn("git switch -qc fix; echo 2 > a; git commit -qam 'Fix it'");
        assert_eq!((&harvest.commit, harvest.own_commits, &harvest.refs), (&task.sh("git rev-parse HEAD"), 1, &vec![]));
        assert_eq!(task.workspace.branch(&harvest, name).unwrap().len(), 1);
        assert_eq!(world.sh(&format!("git log --format='%s, %an' {name}")), "Fix it, Test User\nfirst, Test User");
        assert_eq!(world.sh_in(&place, state), before);
    }
}

#[test]
fn stashes_tags_and_side_branches_come_back() {
    let world = World::repo("echo 1 > a");
    let task = world.task();
    let harvest = task.turn(
        "git branch idle; git switch -qc try/x; echo side > a; git commit -qam side
         git switch -q --detach; echo tagged > a; git commit -qam tagged; git tag -am v1 v1; git switch -q main
         echo older > a; git stash -q; echo newer > new; git stash -qu
         echo own > a; git commit -qam own; git branch merged; git gc -q; echo loose > b",
    );
    let made = task.workspace.branch(&harvest, "t").unwrap();
    assert_eq!(
        made.iter().map(|side| &*side.name).collect::<Vec<_>>(),
        ["t", "t-stash-0", "t-stash-1", "t-try-x", "t-tag-v1"]
    );
    assert_eq!(
        world.sh("git fsck; git show t:b t~:a t-try-x:a t-tag-v1:a t-stash-1:a | xargs"),
        "loose own side tagged older"
    );
    assert_eq!(world.sh("git stash apply -q t-stash-0 > /dev/null; cat new"), "newer");
}

#[test]
fn an_unrelated_history_is_kept_beside_the_branch() {
    let world = World::repo("echo 1 > a");
    let task = world.task();
    task.workspace
        .branch(&task.turn("rm -rf .git; git init -q; echo 2 > a; git add a; git commit -qm anew"), "t")
        .unwrap();
    assert_eq!(world.sh("git show t:a; git log --format=%s t~; git log --format=%s t-head"), "2\nfirst\nanew");
}

#[test]
fn no_branch_is_moved_and_a_bad_name_is_refused() {
    let world = World::repo("echo 1 > a");
    world.sh("git branch taken; git branch t-stash-0; git branch in/use");
    let task = world.task();
    let harvest = task.turn("echo 2 > a; git stash -q; echo 3 > a");
    let before = everything(&world.root);
    for name in ["taken", "main", "t", "in", "taken/x"] {
        assert_eq!(task.workspace.branch(&harvest, name).unwrap_err().kind, ErrorKind::Conflict, "{name}");
    }
    for name in ["", "-D", "a b", "a..b", "HEAD", "x\ndelete refs/heads/main", "x.lock", "@{-1}", "a\0b"] {
        assert_eq!(task.workspace.branch(&harvest, name).unwrap_err().kind, ErrorKind::Invalid, "{name}");
    }
    assert_eq!(everything(&world.root), before);
    assert_eq!(task.workspace.branch(&harvest, "new").unwrap(), task.workspace.branch(&harvest, "new").unwrap());
}
