//! Submodules, LFS and carried files.

use serde_json::json;

use super::*;

#[test]
fn g4_a_submodule_is_there_with_no_upstream() {
    let world = World::with_repository(&[("a", "1\n")]);
    world.sh("git init -q ../lib; echo pinned >../lib/file; git -C ../lib add -A; git -C ../lib commit -qm lib
         git -c protocol.file.allow=always submodule add -q ../lib lib; git commit -qm lib; rm -rf ../lib");
    let flags = ["--offline", "--setup", "cp lib/file lib/made", "--check", "cat lib/file lib/made"];
    let receipt = world.task("cat lib/file; git status --porcelain; git -C lib rev-parse HEAD", &flags);
    assert_eq!(receipt["answer"], format!("pinned\n{}", world.sh("git -C lib rev-parse HEAD")));
    assert_eq!((&receipt["files"], text(&receipt["check"]["output"])), (&json!([]), "pinned\npinned\n"));
}

#[test]
fn g5_lfs_files_are_real_and_never_in_the_diff() {
    let mut world = World::with_repository(&[("a", "1\n")]);
    world.sh("git lfs install --local; git lfs track '*.bin'; echo real >big.bin; git add -A; git commit -qm lfs");
    let script = "cat big.bin; touch big.bin; echo 2 >a; git commit -qam two";
    let receipt = world.task(script, &[]);
    assert_eq!((text(&receipt["answer"]), receipt["files"].as_array().unwrap().len()), ("real\n", 1));

    let bin = world.folder("bin");
    world.sh(&format!("ln -s $(which git bwrap sh bash cat touch sed head errand) {bin}"));
    world.set("PATH", bin);
    let output = world.errand(&["do", "shell", script]).output();
    has(&output.stderr, "`git-lfs` is not installed");
    assert!(output.code == 0 && !world.errand(&["diff", "t2"]).ok().contains("big.bin"), "{output:?}");
}

#[test]
fn g6_an_ignored_file_is_named_or_carried_and_never_comes_back() {
    let world = World::with_repository(&[(".gitignore", ".env\n")]);
    world.write(".env", "KEY=1\n");
    let output = world.errand(&["do", "shell", "cat .env"]).output();
    assert_eq!(output.code, 1);
    has(&output.stdout, "left out:  .env (");

    let script = "cat .env && echo x >b && git add -A && git commit -qm all";
    world.configure(&format!("projects.'{}'.carry = ['.env']", world.project.display()));
    for flags in [&[][..], &["--carry", ".env"]] {
        let receipt = world.task(script, &[flags, &["--check", "cat .env"]].concat());
        assert_eq!((text(&receipt["answer"]), text(&receipt["check"]["output"])), ("KEY=1\n", "KEY=1\n"));
        let id = text(&receipt["id"]);
        world.errand(&["apply", id, "--branch", id]).ok();
        assert_eq!(world.sh(&format!("git ls-tree --name-only {id}")), ".gitignore\nb\n");
        world.configure("");
    }
}
