//! Merging into a working tree that has moved on.

use errand_api::ErrorKind;

use crate::kit::{World, everything, files};

const PROJECT: &str = "seq 20 > a; seq 30 60 > b; printf '\\0a' > bin; mkdir d; echo 1 > d/x; ln -s a link
                       printf '.env\\n*.o\\n' > .gitignore";

#[test]
fn changes_on_both_sides_are_merged_and_the_index_is_left_alone() {
    let world = World::repo(PROJECT);
    let task = world.task();
    let harvest = task.turn("sed -i 1s/1/task/ a; mv b c; sed -i s/30/task/ c; chmod +x bin; rm d/x; echo same > both");
    world.sh("sed -i s/20/user/ a; git commit -qam later; chmod 640 a; sed -i s/60/user/ b; git add b
              printf '\\0b' > bin; chmod 644 bin; touch d/mine.o; echo same > both");
    let git_before = everything(&world.root.join(".git"));
    for _ in 0..2 {
        task.apply(&harvest);
        assert_eq!(
            world.sh("grep -h s a c | xargs; ls -A . d | xargs"),
            "task user task user\n.: .git .gitignore a bin both c d link d: mine.o"
        );
        assert_eq!(world.sh("stat -c %a a bin; tail -c1 bin"), "640\n755\nb");
    }
    assert_eq!(everything(&world.root.join(".git")), git_before);
}

#[test]
fn a_conflict_names_the_file_and_changes_nothing() {
    let cases = [
        ("a", "sed -i 1s/1/task/ a", "sed -i 1s/1/user/ a"),
        ("a", "rm a", "echo user >> a"),
        ("a", "echo task >> a", "rm a"),
        ("a", "mv a c", "rm a"),
        ("c", "mv a c", "echo user > c"),
        ("bin", "printf '\\0b' > bin", "printf '\\0c' > bin"),
        ("link", "ln -sf b link", "ln -sf bin link"),
        ("new", "echo task > new", "echo user > new"),
        ("new", "echo task > new", "mkfifo new"),
        ("new", "mkdir new; touch new/x", "touch new"),
        ("new/x", "touch new", "mkdir new; touch new/x"),
        ("d/mine.o", "rm -r d; touch d", "touch d/mine.o"),
        // Plain `git merge` overwrites this one without a word.
        (".env", "echo task > .env; git add -f .env", "true"),
        // Nothing is written through a symlink.
        ("new", "mkdir new; touch new/x", "ln -s ../outside new"),
        ("new", "mkdir new; touch new/pre-commit", "ln -s .git/hooks new"),
        ("d/x", "echo 2 > d/x", "cp d/x ../outside; rm -r d; ln -s ../outside d"),
        ("a", "echo task >> a", "mv a ../outside; ln -s ../outside/a a"),
    ];
    let world = World::repo(PROJECT);
    for (path, work, meanwhile) in cases {
        world.sh("rm -rf new ../outside; git reset -q --hard; git clean -qfdx; mkdir ../outside; echo real > .env");
        let task = world.task();
        let harvest = task.turn(&format!("{work}; echo harmless >> b"));
        world.sh(meanwhile);
        let before = (everything(&world.root), files(&world.dir.join("outside")));
        let error = task.workspace.apply(None, &harvest).unwrap_err();
        assert_eq!(
            (error.kind, error.message),
            (ErrorKind::Conflict, format!("the task's changes conflict with your own in {path}"))
        );
        assert_eq!((everything(&world.root), files(&world.dir.join("outside"))), before, "{work}");
    }
}

#[test]
fn a_symlink_that_one_turn_made_is_not_followed_by_the_next() {
    let world = World::repo("touch a");
    let task = world.task();
    let first = task.turn("ln -s .git/hooks out");
    task.apply(&first);
    let second = task.turn("rm out; mkdir out; touch out/pre-commit");
    assert_eq!(task.workspace.apply(None, &second).unwrap_err().kind, ErrorKind::Conflict);
    task.workspace.apply(Some(&first), &second).unwrap();
    world.sh("test ! -L out; test -e out/pre-commit; test ! -e .git/hooks/pre-commit");
}

#[test]
fn a_later_apply_takes_only_what_is_new() {
    let world = World::repo(PROJECT);
    let task = world.task();
    let first = task.turn("sed -i 1s/1/task/ a; touch one two");
    task.apply(&first);
    world.sh("sed -i s/task/mine/ a; rm one");
    let second = task.turn("sed -i s/20/again/ a; rm two");
    let applied = task.workspace.apply(Some(&first), &second).unwrap();
    assert_eq!(applied, task.workspace.files(Some(&first), &second).unwrap());
    assert_eq!(
        applied.iter().map(|f| (&*f.path, f.added, f.removed)).collect::<Vec<_>>(),
        [("a", Some(1), Some(1)), ("two", Some(0), Some(0))]
    );
    assert_eq!(world.sh("test ! -e one -a ! -e two; grep n a"), "mine\nagain");
    assert!(!String::from_utf8(task.workspace.diff(Some(&first), &second).unwrap()).unwrap().contains("+task"));
}

/// A seeded run of random edits, with few names, so that files, folders and links keep trading places.
#[test]
fn random_turns_always_come_back_exactly() {
    let mut seed = 7u64;
    let mut random = |below: u64| {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (seed >> 33) % below
    };
    let world = World::repo("touch keep");
    let (task, mut since) = (world.task(), None);
    for _ in 0..25 {
        let mut script = String::new();
        for _ in 0..5 {
            let names: Vec<_> = (0..=random(3)).map(|_| ["a", "a.b", "a0"][random(3) as usize]).collect();
            for folder in (1..names.len()).map(|depth| names[..depth].join("/")) {
                script += &format!("[ -d {folder} -a ! -L {folder} ] || {{ rm -f {folder}; mkdir {folder}; }}\n");
            }
            let make = ["seq N 30 > P", "seq N 30 > P; chmod +x P", "ln -s ../N P", ":"][random(4) as usize];
            script +=
                &format!("rm -rf P; {make}\n").replace('P', &names.join("/")).replace('N', &random(4).to_string());
        }
        let harvest = task.turn(&format!("{script} find a* -type d -empty -delete 2>&1 || :"));
        task.workspace.apply(since.as_ref(), &harvest).unwrap_or_else(|error| panic!("{error}\n{script}"));
        assert_eq!(files(&world.root), files(&task.tree), "{script}");
        since = Some(harvest);
    }
    assert_eq!(since.unwrap().tree, world.sh("git add -A; git write-tree"));
}

#[test]
fn the_users_edits_follow_a_file_that_was_only_renamed() {
    let world = World::repo(PROJECT);
    let task = world.task();
    let harvest = task.turn("mv bin link d");
    world.sh("printf mine >> bin; ln -sf b link");
    for _ in 0..2 {
        task.apply(&harvest);
        assert_eq!(world.sh("test ! -e bin; readlink d/link; tail -c4 d/bin"), "b\nmine");
    }
}
