//! All of a task's work comes back exactly.

use std::fs;

use crate::kit::{World, changes, files, named};

const PROJECT: &str = r#"
    seq 100 > moved; seq 5 > edited; echo x > gone; echo x > script; echo x > to-folder; echo x > to-link
    mkdir -p to-file/deep old/er; echo x > to-file/deep/a; echo y > old/er/a; ln -s edited link; printf '\0\1' > binary
    echo a > a.b; mkdir a; echo b > a/b; echo c > a0
"#;

const WORK: &str = r#"
    mv moved 'new name'; echo 6 >> edited; rm gone; chmod +x script; rm -r old; ln -sf /nowhere link
    rm to-folder; mkdir to-folder; echo in > to-folder/file; rm -r to-file; echo now > to-file; ln -sf a to-link
    head -c 70000 /dev/urandom > binary; : > empty; printf '\xef\xbb\xbfa\r\nb' > bom
    for name in $'line\nbreak' $'tab\t"quote"' $'latin\xe9' '日本語' '-rf' ':(glob)*' ' space ' 'back\slash'; do
        printf %s "$name" > "./$name"
    done
"#;

#[test]
fn every_kind_of_change_comes_back_by_apply_patch_branch_and_checkout() {
    for init in ["", "--object-format=sha256"] {
        let world = World::folder(&format!("git init -q {init}; {PROJECT} git add -A; git commit -qm first"));
        let task = world.task();
        assert_eq!(files(&task.tree), files(&world.root));
        assert_eq!(task.sh("git diff-files --name-only; git status --porcelain; git fsck --no-dangling"), "");
        let harvest = task.turn(WORK);
        let expected = files(&task.tree);
        assert_eq!(named(&harvest.left_behind), "");
        assert!(changes(&harvest).contains(r"added latin\xe9") && changes(&harvest).contains("renamed new name"));
        assert_eq!(harvest.tree, task.sh("git add -A; git write-tree"));
        task.workspace.drop_checkout().unwrap();

        let result = task.result(&harvest);
        assert_eq!(files(&result), expected);
        assert_eq!(world.sh_in(&result, "git status --porcelain; git rev-parse HEAD"), harvest.commit);

        fs::write(world.dir.join("patch"), task.workspace.diff(None, &harvest).unwrap()).unwrap();
        world.sh("git clone -q . ../patched; cd ../patched; git apply ../patch");
        assert_eq!(files(&world.dir.join("patched")), expected);

        task.workspace.branch(&harvest, "work").unwrap();
        world.sh("git fsck --strict; git clone -q -b work . ../branched");
        assert_eq!(files(&world.dir.join("branched")), expected);

        assert_eq!(task.workspace.apply(None, &harvest).unwrap(), harvest.files);
        assert_eq!(files(&world.root), expected);
        assert_eq!(task.workspace.apply(None, &harvest).unwrap(), []);
        assert_eq!(files(&world.root), expected);
    }
}

#[test]
fn a_plain_folder_works_and_gains_no_git() {
    let world = World::folder(&format!("{PROJECT} echo '*.o' > .gitignore; touch a.o .env"));
    let task = world.task();
    assert_eq!((&task.snapshot.head, &task.snapshot.branch), (&None, &None));
    assert_eq!(named(&task.snapshot.left_out), ".env: secret, a.o: ignored");
    let harvest = task.turn(&format!("{WORK} git add -A; git commit -qm work"));
    task.apply(&harvest);
    world.sh("test ! -e .git; rm a.o .env");
    assert_eq!(files(&world.root), files(&task.tree));
    assert!(task.workspace.branch(&harvest, "work").unwrap_err().message.contains("not a git repository"));
}

#[test]
fn many_files_and_large_ones_come_back() {
    let world = World::repo("mkdir d{1..9}; for n in {1..1200}; do echo $n > d${n:0:1}/$n; done; seq 300000 > large");
    let task = world.task();
    assert_eq!(files(&task.tree), files(&world.root));
    // The user moves on, and a later clone still has the snapshot.
    let before = files(&world.root);
    world.sh("echo changed > d1/1; rm -r d2; ln -s d3 d2");
    assert_eq!(files(&task.workspace.check_out().unwrap()), before);
    world.sh("rm d2; git checkout -q .");
    task.apply(&task.turn("mv d1 moved; rm -r d2; echo more | tee -a d[3-5]/* large > /dev/null"));
    assert_eq!(files(&world.root), files(&task.tree));
}
