//! `put` and `file` (P11).

use std::fs;
use std::io::Write;
use std::process::Stdio;

use super::*;

#[test]
fn large_files_travel_exactly() {
    let world = World::new();
    for size in [0, 1 << 20, 2_500_001] {
        let bytes: Vec<u8> = (0..size).map(|n: u32| (n * 31 % 251) as u8).collect();
        world.write("é source", &bytes);
        world.errand(&["put", "é source", "new/folder/"]).ok();
        assert!(fs::read(world.project.join("new/folder/é source")).unwrap() == bytes);
        assert!(world.errand(&["file", "read", "new/folder/é source"]).output().bytes == bytes);
        assert_eq!(world.errand(&["file", "stat", "é source", "--json"]).json()["size"], size);
    }
    has(&world.errand(&["file", "read", "missing"]).fails(1), "No such file");
    world.write_program("tool", "#!/bin/sh\necho ran");
    assert_eq!(world.sh("errand put tool new; test ! -x new/folder/é*; new/tool"), "ran\n");
    has(&world.errand(&["put", "new", "copy"]).fails(2), "is a folder");
    world.sh("mkfifo pipe");
    has(&world.errand(&["file", "read", "pipe"]).fails(2), "not a regular file");
}

#[test]
fn p11_a_terminals_folder_cannot_be_left_and_its_secrets_are_skipped() {
    let world = World::new();
    world.sh("mkdir in; echo out >out; cd in; echo a >a; echo k >.env; ln -s a near; ln -s ../out far; ln -s .env sly; ln -s .. up");
    let id = start(&world, &["--cwd", "in"], &["cat"]);
    let file = |action: &str, path: &str| world.errand(&["file", action, path, "--in", &id]).input("new");
    assert_eq!(file("read", "near").ok(), "a\n");
    assert_eq!(world.errand(&["file", "read", "in/far"]).ok(), "out\n");
    for action in ["read", "write", "stat"] {
        for path in ["far", "../out", "up/out", "up/new", world.project.join("out").to_str().unwrap()] {
            has(&file(action, path).fails(1), "leads outside");
        }
        for path in [".env", "sly"] {
            has(&file(action, path).fails(1), "secret file");
        }
    }
    assert!(!file("list", ".").ok().contains(".env"));
    assert_eq!(world.sh("ls; cat out in/.env"), "in\nout\nout\nk\n");
}

#[test]
fn p11_in_a_task_files_are_those_of_its_workspace() {
    let world = World::with_repository(&[("a", "mine\n")]);
    let link = format!("echo theirs >a; ln -s {}/.gitconfig link", world.home.display());
    let receipt = world.task(&link, &[]);
    let id = text(&receipt["id"]);
    assert_eq!(world.errand(&["file", "read", "a", "--in", id]).ok(), "theirs\n");
    world.errand(&["put", "a", "b", "--in", id]).ok();
    assert_eq!(world.errand(&["file", "read", "b", "--in", id]).ok(), "mine\n");
    assert!(!world.project.join("b").exists());
    for path in ["link", "../x"] {
        has(&world.errand(&["file", "read", path, "--in", id]).fails(1), "leads outside");
    }
    has(&world.errand(&["put", "a", ".git/hooks/pre-commit", "--in", id]).fails(1), "inside .git");
}

#[test]
fn a_write_that_is_cut_off_leaves_the_file_as_it_was_and_nothing_beside_it() {
    let world = World::new();
    world.write("a", "old");
    for kill_server in [false, true] {
        let mut writer = world.errand(&["file", "write", "a"]).command;
        let mut writer = writer.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        // The second chunk is read only once the server has the first.
        writer.stdin.as_mut().unwrap().write_all(&vec![0; 3 << 19]).unwrap();
        if kill_server {
            world.crash("server_pid")
        } else {
            writer.kill().unwrap()
        }
        let output = Output::of(writer);
        assert!(!kill_server || output.stderr.contains("the write was cut off"), "{output:?}");
        eventually("the draft to go", || world.sh("ls -A; cat a") == "a\nold");
    }
}
