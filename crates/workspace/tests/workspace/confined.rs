//! Tests that need mounts of their own. Each starts this program again under bubblewrap, to run its inner half.

use std::fs::{self, File};
use std::process::Command;

use errand_workspace::{SnapshotOptions, collect};

use crate::kit::{Task, World, changes, everything, files};

const INNER: &str = "ERRAND_TEST_INNER";

fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{text}");
    text
}

/// Only the system, the clone at the project's path, and the shared folders.
fn sandbox(world: &World, task: &Task, bind: &str) -> Command {
    let mut command = Command::new("bwrap");
    command.args([
        "--unshare-all",
        "--clearenv",
        "--setenv",
        "PATH",
        "/usr/bin:/bin",
        "--dev",
        "/dev",
        "--tmpfs",
        "/tmp",
    ]);
    for system in ["/usr", "/bin", "/lib", "/lib64"] {
        command.args(["--ro-bind-try", system, system]);
    }
    for (host, inside) in task.workspace.shared() {
        command.arg("--ro-bind").args([host, inside]);
    }
    command.arg(bind).args([&task.tree, &world.root]).arg("--chdir").arg(&world.root);
    command
}

#[test]
fn b1_git_works_in_a_sandbox_and_a_read_only_clone_can_be_collected() {
    if let Ok(request) = std::env::var(INNER) {
        return collect(&request, File::create("/out/stream").unwrap()).unwrap();
    }
    let world = World::repo("echo 1 > a; mkdir ../out");
    let (task, before) = (world.task(), everything(&world.root));
    let work = "git status --porcelain --ignored; echo 2 > a; git add -A; git commit -qm 2; git log --format=%s; ls -A; touch b";
    assert_eq!(succeed(sandbox(&world, &task, "--bind").args(["sh", "-ec", work])), "2\nfirst\n.git\na\n");
    task.sh("! grep -r \"$WORLD/state\" .git");

    let mut harvester = sandbox(&world, &task, "--ro-bind");
    harvester.arg("--bind").arg(world.dir.join("out")).args([
        "/out",
        "--setenv",
        INNER,
        &task.workspace.harvest_request(),
    ]);
    succeed(harvester.arg("--ro-bind").arg(std::env::current_exe().unwrap()).args(["/test", "/test", "confined::b1_"]));
    let harvest = task.workspace.receive(File::open(world.dir.join("out/stream")).unwrap()).unwrap();
    assert_eq!((changes(&harvest), harvest.own_commits), ("modified a, added b".into(), 1));
    assert_eq!(everything(&world.root), before);
}

#[test]
fn a_full_disk_is_a_clear_error_and_loses_nothing() {
    if std::env::var(INNER).is_err() {
        let small = tempfile::tempdir().unwrap();
        let mut command = Command::new("bwrap");
        command.args(["--dev-bind", "/", "/", "--size", "8000000", "--tmpfs"]).arg(small.path());
        command.env(INNER, "1").env("TMPDIR", small.path()).arg(std::env::current_exe().unwrap());
        return assert!(succeed(command.arg("confined::a_full_disk")).contains("1 passed"));
    }
    let world = World::repo("head -c 99000 /dev/urandom > a; echo 1 > b");
    world.sh("head -c 99000 /dev/urandom > dirty");
    let before = everything(&world.root);
    // Starts with no room at all, and frees a little after each failure.
    let with_ever_more_room = |step: &mut dyn FnMut() -> errand_api::Result<()>| {
        let filler = File::create(world.dir.join("filler")).unwrap();
        std::io::copy(&mut std::io::repeat(1), &mut &filler).unwrap_err();
        let mut failures = 0;
        while let Err(error) = step() {
            assert!(error.message.contains("No space left") || error.message.contains("Out of diskspace"), "{error}");
            assert_eq!(everything(&world.root), before);
            filler.set_len(filler.metadata().unwrap().len() - (1 << 14)).unwrap();
            failures += 1;
        }
        assert!(failures > 3);
        fs::remove_file(world.dir.join("filler")).unwrap();
    };
    let store = world.store(&world.root);
    with_ever_more_room(&mut || store.snapshot(&SnapshotOptions::default()).map(drop));
    let task = world.task();
    task.workspace.drop_checkout().unwrap();
    with_ever_more_room(&mut || task.workspace.check_out().map(drop));
    task.sh("head -c 99000 /dev/urandom > a; echo 2 > b");
    let stream = task.collect();
    with_ever_more_room(&mut || task.workspace.receive(&stream[..]).map(drop));
    let harvest = task.turn("true");
    with_ever_more_room(&mut || task.workspace.apply(None, &harvest).map(drop));
    assert_eq!(files(&world.root), files(&task.tree));
}
