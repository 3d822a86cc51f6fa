//! Times a task's way through the crate, for a task that edits one file and adds another.
//!
//! `cargo bench -p errand-workspace --profile profiling --bench round_trip -- [FILES] [RUNS]`

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use errand_workspace::{Git, Project, SnapshotOptions, Store, collect_in, remove_tree};

fn main() {
    let mut numbers = std::env::args().filter_map(|argument| argument.parse().ok());
    let (files, runs) = (numbers.next().unwrap_or(5000), numbers.next().unwrap_or(9));
    let dir = tempfile::tempdir().unwrap().keep();
    let root = dir.join("project");
    for number in 0..files {
        let folder = root.join(format!("d{}/e{}", number / 500, number / 25));
        let line = |line: usize| format!("let value_{line} = compute({});\n", (number * 100 + line) * 7919 % 1_000_003);
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(format!("f{number}")), (0..100).map(line).collect::<String>()).unwrap();
    }
    let commit = "git -c user.name=a -c user.email=a@example.com -c gc.auto=0 commit -qm first";
    sh(&root, &format!("git init -q; git add -A; {commit}; git gc -q; echo edit >> d0/e0/f0; sync"));

    let git = Git::new(&std::env::vars().collect());
    let mut rows = Vec::new();
    for run in 0..=runs {
        let (mut clock, mut row) = (Instant::now(), Vec::new());
        let mut lap = || row.push(std::mem::replace(&mut clock, Instant::now()).elapsed().as_secs_f64() * 1000.0);
        let store = Store::open(&dir.join("stores"), &git, &Project::find(&git, &root).unwrap()).unwrap();
        lap();
        let snapshot = store.snapshot(&SnapshotOptions::default()).unwrap();
        lap();
        let task = store.task(&snapshot, &dir.join(format!("t{run}")));
        let tree = task.check_out().unwrap();
        lap();
        fs::write(tree.join("d0/e0/f1"), "edited").and_then(|()| fs::write(tree.join("new"), "added")).unwrap();
        let mut stream = Vec::new();
        collect_in(&tree, &task.harvest_request(), &mut stream).unwrap();
        lap();
        assert_eq!(task.receive(&stream[..]).unwrap().files.len(), 2);
        lap();
        sh(&root, &format!("git worktree add -q --detach ../w{run}"));
        lap();
        row.insert(5, row[..5].iter().sum());
        rows.push(row);
    }
    println!("{files} files, in ms\n{:18}{:>8}{:>8}", "", "first", "median");
    let names = ["find", "snapshot", "check_out", "collect", "receive", "total", "git worktree add"];
    for (column, name) in names.iter().enumerate() {
        let mut later: Vec<_> = rows[1..].iter().map(|row| row[column]).collect();
        later.sort_by(f64::total_cmp);
        println!("{name:18}{:8.0}{:8.0}", rows[0][column], later[later.len() / 2]);
    }
    remove_tree(&dir).unwrap();
}

fn sh(dir: &Path, script: &str) {
    assert!(Command::new("sh").args(["-ec", script]).current_dir(dir).status().unwrap().success());
}
