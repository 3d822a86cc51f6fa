//! Line endings, encodings, filters and LFS.

use errand_api::ErrorKind;

use crate::kit::{World, changes, everything, files, named};

#[test]
fn converted_files_travel_as_bytes_and_are_committed_as_git_would() {
    let setups = [
        "git config core.autocrlf true",
        "git config core.autocrlf input",
        "echo '* text eol=crlf' > .gitattributes",
        "echo '* text=auto' > .git/info/attributes",
        "echo '* ident' > .gitattributes",
        "echo '[abn]* working-tree-encoding=ISO-8859-1' > .gitattributes",
        "git config core.fileMode false; chmod +x a",
    ];
    for setup in setups {
        let world = World::repo(r"printf '1\r\n2\r\n' > old-crlf; printf '$Id$\n2\n3\n4\n5\n' > a; cp a b");
        world.sh(&format!("{setup}; git config core.safecrlf false; git add -A; git commit -qm x --allow-empty; rm b; git checkout -q b"));
        world.sh(r"printf 'user\r\n' >> a");
        let task = world.task();
        assert_eq!(files(&task.tree), files(&world.root), "{setup}");
        assert_eq!(
            task.sh("git status --porcelain; git rev-parse HEAD^{tree}"),
            world.sh("git add -A; git write-tree"),
            "{setup}"
        );

        let harvest = task.turn(r"printf 'caf\xe9\r\n' | tee -a a b old-crlf > new; printf 'lf\n' > new-lf");
        std::fs::write(world.dir.join("patch"), task.workspace.diff(None, &harvest).unwrap()).unwrap();
        world.sh("git apply --check ../patch");
        task.apply(&harvest);
        assert_eq!(files(&world.root), files(&task.tree), "{setup}");
        assert_eq!(harvest.tree, world.sh("git add -A; git write-tree"), "{setup}");
    }
}

#[test]
fn a_change_of_line_endings_alone_comes_back() {
    let world = World::repo("echo '* text' > .gitattributes; echo 1 > a");
    let task = world.task();
    let harvest = task.turn(r"printf '1\r\n' > a");
    assert_eq!(changes(&harvest), "modified a");
    task.apply(&harvest);
    assert_eq!(files(&world.root), files(&task.tree));
}

#[test]
fn a_change_of_attributes_is_noticed_by_the_next_snapshot() {
    let world = World::repo("touch a");
    world.sh(r"printf '1\r\n' > b; sleep 0.03");
    assert_eq!(world.task().sh("git cat-file -s HEAD:b"), "3");
    world.sh("echo 'b text' > .gitattributes");
    assert_eq!(world.task().sh("git cat-file -s HEAD:b"), "2");
}

#[test]
fn the_users_filter_applies_and_nothing_reaches_a_branch_unfiltered() {
    let world = World::repo(
        "for kind in clean smudge; do git config filter.rot.$kind 'tr a-z n-za-m'; done
         echo '*.sec filter=rot' > .gitattributes; echo plain > 'a [1].sec'; echo other > b.sec",
    );
    let task = world.task();
    assert_eq!(task.sh("touch *; git status --porcelain; rm b.sec; git checkout -q .; cat *.sec"), "plain\nother");
    assert!(task.turn("git show HEAD:b.sec > b.sec").is_empty());

    let harvest = task.turn("git checkout -q .; echo hunter > a*.sec; rm .gitattributes; git commit -qam raw");
    assert_eq!(named(&harvest.left_behind), ".git/HEAD: commits that hold a [1].sec unfiltered");
    task.workspace.branch(&harvest, "t").unwrap();
    assert_eq!(world.sh("git show 't:a [1].sec'"), "uhagre");
    assert!(!world.sh("git cat-file --batch-all-objects --batch").contains("hunter"));
    task.apply(&harvest);
    assert_eq!(world.sh("cat *.sec"), "hunter\nother");
}

#[test]
fn p9_a_filter_whose_program_lies_in_the_project_never_runs() {
    let mut world = World::repo(
        r#"mkdir bin; printf '#!/bin/sh\ntouch "%s"; cat' "$WORLD/marker" > bin/tidy; chmod +x bin/tidy; cp bin/tidy tidy
           echo '* filter=x' > .gitattributes; ln -s "$PWD/bin/tidy" ../link; echo 1 > a"#,
    );
    let path = format!("{}/bin:{}", world.root.display(), world.env["PATH"]);
    world.env.insert("PATH".into(), path);
    let commands = [
        "bin/tidy",
        "sh ./bin/tidy",
        "tidy",
        "env tidy",
        "sh tidy",
        r#""$(git rev-parse --show-toplevel)"/bin/tidy"#,
        r#"cd "$(git rev-parse --show-toplevel)" && sh tidy"#,
        "~/../link",
    ];
    for command in commands {
        world.sh(&format!(
            "git config filter.x.clean '{command}'; git config filter.x.smudge '{command}'; echo more >> a"
        ));
        world.sh("git hash-object a; rm ../marker");
        let task = world.task();
        assert!(!task.snapshot.notices.is_empty(), "{command}");
        let harvest = task.turn("echo task >> a; echo >> tidy; echo >> bin/tidy");
        assert_eq!(task.workspace.branch(&harvest, "t").unwrap_err().kind, ErrorKind::Conflict, "{command}");
        task.apply(&harvest);
        _ = world.task_from("HEAD");
        assert_eq!(world.sh("test ! -e ../marker; tail -1 a"), "task", "{command}");
    }
}

fn lfs() -> World {
    World::repo("git lfs install --skip-repo; git lfs track '*.bin'; echo real > a.bin; echo other > b.bin; echo 1 > c")
}

#[test]
fn g5_lfs_files_are_real_in_the_task_and_pointers_in_a_branch() {
    let world = lfs();
    world.sh("echo user > dirty.bin; rm .git/hooks/*");
    let before = everything(&world.root);
    let task = world.task();
    assert_eq!(task.snapshot.notices, [""; 0]);
    assert_eq!(task.sh("git status --porcelain; rm a.bin; git checkout -q .; cat a.bin"), "real");
    assert_eq!(changes(&task.turn("touch *; echo 2 > c; git commit -qam 2")), "modified c");
    let harvest = task.turn("echo changed > b.bin; echo new > new.bin");
    assert_eq!((changes(&harvest), harvest.own_commits), ("modified b.bin, modified c, added new.bin".into(), 1));
    assert_eq!(world.sh_in(&task.result(&harvest), "cat b.bin"), "changed");
    assert_eq!(world.task_from("HEAD").unwrap().sh("cat a.bin"), "real");
    assert_eq!(everything(&world.root), before);

    task.workspace.branch(&harvest, "t").unwrap();
    assert!(world.sh("git show t:new.bin").starts_with("version https://git-lfs"));
    assert_eq!(world.sh("git worktree add -q ../t t; cat ../t/*.bin | xargs"), "real changed user new");
    task.apply(&harvest);
    assert_eq!(files(&world.root), files(&task.tree));
}

#[test]
fn g5_a_missing_lfs_program_or_object_is_announced() {
    let mut world = lfs();
    world.sh("git show HEAD:b.bin > b.bin; rm -r .git/lfs/objects");
    assert_eq!(
        world.task().snapshot.notices,
        ["only an LFS pointer is here for b.bin; `git lfs pull` fetches the content"]
    );
    assert!(world.task_from("HEAD").unwrap().snapshot.notices[0].contains("a.bin, b.bin"));

    world.sh("mkdir ../bin; ln -s $(which git bash sh cat) ../bin; echo real > a.bin");
    world.env.insert("PATH".into(), world.dir.join("bin").display().to_string());
    let task = world.task();
    assert!(task.snapshot.notices.iter().any(|notice| notice.contains("`git-lfs` is not installed")));
    assert_eq!(changes(&task.turn("cat a.bin > c")), "modified c");
}
