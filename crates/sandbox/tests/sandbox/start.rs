//! Starting, failing to start, and ending.

use std::fs::{self, File};
use std::process::Stdio;

use errand_api::{ErrorKind, Level, Tier};
use errand_sandbox::{Rules, Sandbox, prepare};
use rustix::pty::{self, OpenptFlags};
use tokio::io::AsyncWriteExt;

use crate::kit::{Owner, Running, line, spawn};

#[tokio::test]
async fn bytes_and_the_exit_code_pass_through() {
    let owner = Owner::new();
    let script = "cat; pwd; echo warned >/dev/stderr; ls /proc/$$/fd | xargs; exit 7";
    let mut running = owner.start(&owner.policy(Tier::Workspace), script).await;
    running.child.stdin.take().unwrap().write_all(b"typed\n").await.unwrap();
    let ran = running.finish(Rules::default()).await;
    assert!(ran.out.starts_with(&format!("typed\n{}\n", owner.project.display())), "{ran:?}");
    assert_eq!((ran.code, &*ran.err, ran.hit), (Some(7), "warned", None));
    assert_eq!(owner.inside("ls /proc/$$/fd; :").await.ok(), "0\n1\n2");
}

#[tokio::test]
async fn b4_a_sandbox_that_cannot_start_is_an_error_with_its_cure() {
    let mut owner = Owner::new();
    let (policy, argv) = (owner.policy(Tier::Workspace), ["/bin/sh", "-c", ": >marker"]);
    owner.set("PATH", owner.root.join("bin"));
    let missing = owner.launch(&policy, &argv, Stdio::null()).await.unwrap_err();
    assert!(missing.message.contains("bwrap") && missing.hint.unwrap().contains("apt install bubblewrap"));

    owner.write("../bin/bwrap", "#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1");
    let (launch, starting) = prepare(&owner.host(), &policy, &argv.map(String::from)).unwrap();
    let child = spawn(launch, Stdio::null());
    let refused = starting.started().await.unwrap_err();
    assert_eq!(refused.message, "the sandbox cannot start: bwrap: No permissions to create new namespace");
    assert!(refused.hint.unwrap().contains("user namespaces"));
    assert_eq!(child.wait_with_output().await.unwrap().stderr, b"");
    assert!(!owner.project.join("marker").exists());
    assert_eq!(owner.host().examine(&owner.state)[0].level, Level::Error);
}

#[tokio::test]
async fn p9_a_bwrap_in_the_project_is_not_run() {
    let mut owner = Owner::new();
    owner.write(owner.project.join("bin/bwrap"), "#!/bin/sh\necho planted");
    owner.set("PATH", format!("{}/bin:{}", owner.project.display(), crate::kit::PATH));
    assert_eq!(owner.outside("bwrap").await.ok(), "planted");
    assert_eq!(owner.inside("echo real").await.ok(), "real");
}

#[tokio::test]
async fn a_missing_program_or_folder_is_named() {
    let owner = Owner::new();
    let mut policy = owner.policy(Tier::Workspace);
    let error = owner.launch(&policy, &["no-such-program"], Stdio::null()).await.unwrap_err();
    assert_eq!((error.kind, &*error.message), (ErrorKind::NotFound, "`no-such-program` was not found in the sandbox"));
    policy.cwd.push("gone");
    let error = owner.launch(&policy, &["true"], Stdio::null()).await.unwrap_err();
    assert!(error.message.contains("café/gone"), "{error}");
}

#[tokio::test]
async fn a_terminal_is_the_controlling_one() {
    let owner = Owner::new();
    let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    pty::unlockpt(&master).unwrap();
    let slave =
        pty::ioctl_tiocgptpeer(&master, OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    let mut policy = owner.policy(Tier::Workspace);
    policy.terminal = true;
    let argv = ["sh", "-c", ": </dev/tty >/dev/stdin && echo ready && read never"];
    let mut running = owner.launch(&policy, &argv, slave.into()).await.unwrap();
    assert_eq!(line(&mut running.child).await, "ready");
    rustix::io::write(&master, b"\x03").unwrap();
    assert_eq!(running.child.wait().await.unwrap().code(), Some(130));
    assert_eq!(running.sandbox.signalled(), Some(libc::SIGINT));
}

#[tokio::test]
async fn a_signal_reaches_the_program() {
    let owner = Owner::new();
    let script = "trap 'echo tidied; exit 3' TERM; echo ready; read never";
    let mut running = owner.start(&owner.policy(Tier::Workspace), script).await;
    assert_eq!(line(&mut running.child).await, "ready");
    running.sandbox.signal(libc::SIGTERM);
    assert_eq!(line(&mut running.child).await, "tidied");
    assert_eq!((running.child.wait().await.unwrap().code(), running.sandbox.signalled()), (Some(3), None));
}

/// Leaves a process that has its own session, ignores signals, and holds a lock for as long as it lives.
const STUBBORN: &str = "exec 8>lock; flock 8; trap '' TERM HUP; setsid sleep 600 >/dev/null 2>&1 & echo $!";

fn is_locked(owner: &Owner) -> bool {
    File::open(owner.project.join("lock")).unwrap().try_lock().is_err()
}

#[tokio::test]
async fn p6_nothing_outlives_the_program() {
    let owner = Owner::new();
    owner.inside(STUBBORN).await.ok();
    assert!(!is_locked(&owner));

    let orphan = rustix::process::Pid::from_raw(owner.outside(STUBBORN).await.ok().parse().unwrap()).unwrap();
    let outlived = is_locked(&owner);
    rustix::process::kill_process(orphan, rustix::process::Signal::KILL).unwrap();
    assert!(outlived);
}

#[tokio::test]
async fn p6_a_sandbox_lives_until_the_last_copy_of_its_lifeline_closes() {
    let owner = Owner::new();
    let script = format!("kill -STOP 1; kill -KILL 1; {STUBBORN}; exec cat");
    let Running { sandbox, mut child } = owner.start(&owner.policy(Tier::Workspace), &script).await;
    let mut input = child.stdin.take().unwrap();
    line(&mut child).await;
    let (note, fds) = sandbox.save();
    let fds = fds.iter().map(|fd| fd.try_clone_to_owned().unwrap()).collect();
    drop(sandbox);
    let sandbox = Sandbox::restore(&note, fds).unwrap();
    input.write_all(b"alive\n").await.unwrap();
    assert_eq!(line(&mut child).await, "alive");
    assert!(is_locked(&owner));

    drop(sandbox);
    assert_eq!(child.wait().await.unwrap().code(), Some(137));
    assert!(!is_locked(&owner));
    assert!(Sandbox::restore(&note, Vec::new()).is_err());
}

#[tokio::test]
async fn p6_ending_or_abandoning_a_sandbox_leaves_nothing() {
    let owner = Owner::new();
    let (policy, script) = (owner.policy(Tier::Workspace), format!("{STUBBORN}; exec sleep 600"));
    let mut running = owner.start(&policy, &script).await;
    line(&mut running.child).await;
    running.sandbox.end().await;
    assert!(!is_locked(&owner));
    running.child.wait().await.unwrap();
    running.sandbox.finish(None);

    fs::remove_file(owner.project.join("lock")).unwrap();
    let (launch, starting) = prepare(&owner.host(), &policy, &["sh".into(), "-c".into(), script]).unwrap();
    let mut child = spawn(launch, Stdio::null());
    line(&mut child).await;
    drop(starting);
    child.wait().await.unwrap();
    assert!(!is_locked(&owner));
}

#[test]
fn doctor_finds_no_error_where_sandboxes_work() {
    let owner = Owner::new();
    let findings = owner.host().examine(&owner.state);
    assert!(
        findings.iter().all(|found| found.level != Level::Error && found.fix.is_some() == (found.level != Level::Ok))
    );
    let topics: Vec<_> = findings.iter().map(|found| &*found.topic).collect();
    assert!(topics.starts_with(&["bubblewrap", "user namespaces", "overlays", "seccomp", "Landlock", "limits"]));
}
