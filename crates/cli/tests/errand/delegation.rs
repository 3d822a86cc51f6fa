//! Tasks that a sandbox starts: what they start from, where their work goes, and what they cannot make the host run.

use serde_json::json;

use crate::support::*;

/// The answer of a `shell` task that must succeed. Its script ends at the first failure.
#[track_caller]
pub fn answer(world: &World, script: &str, flags: &[&str]) -> String {
    let receipt = world.task(&format!("set -e\n{script}"), flags);
    assert_eq!(receipt["outcome"], "done", "{receipt:#}");
    text(&receipt["answer"]).into()
}

/// A child's answer, as a sandbox gets it.
pub fn quoted(answer: &str) -> String {
    answer.lines().map(|line| format!("> {line}\n")).collect()
}

/// Runs a script in a sandbox that works in the user's own folder.
pub fn in_place(world: &World, script: &str) -> Call {
    world.errand(&["exec", "--sandbox", "workspace", "--", "sh", "-ec", script])
}

#[test]
fn a_child_starts_from_its_parents_present_files_and_is_applied_there() {
    let world = World::with_repository(&[("a.txt", "user\n"), ("lib/b.txt", "b\n"), (".gitignore", ".env\n")]);
    world.write(".env", "carried\n");
    let script = r#"
        echo parent >> a.txt; git commit -qam 'by the parent'; echo uncommitted > lib/new.txt; cd lib
        errand do shell 'basename $PWD; cat ../a.txt new.txt ../.env; git log --format=%s; echo child >> b.txt' 2>/dev/null
        errand apply t2; errand apply t2; cat b.txt"#;
    let said = answer(&world, script, &["--carry", ".env"]);
    has(&said, &quoted("lib\nuser\nparent\nuncommitted\ncarried\nChanges made by the task\nby the parent\nfirst\n"));
    has(&said, "applied t2 to 1 file");
    assert!(said.ends_with("t2 has nothing new to apply\nb\nchild\n"), "{said}");
    assert_eq!(world.sh("git status --porcelain"), "");
    assert_eq!((&world.get("t2")["parent"], &world.get("t2")["task"]["unapplied"]), (&json!("t1"), &json!(false)));
    has(&world.errand(&["diff", "t1"]).ok(), "+child");

    world.errand(&["rm", "t1", "--force"]).ok();
    let patch = world.errand(&["diff", "t2"]).ok();
    assert!(patch.contains("+child") && !patch.contains("parent"), "{patch}");
    world.errand(&["apply", "t2", "--branch", "both"]).ok();
    assert_eq!(world.sh("git show both:a.txt both:lib/b.txt"), "user\nparent\nb\nchild\n");
    world.errand(&["apply", "t2"]).ok();
    assert_eq!(world.sh("git status --porcelain"), " M lib/b.txt\n");
}

#[test]
fn a_grandchild_builds_on_both_and_sees_no_other_tasks_results() {
    let world = World::with_repository(&[("a", "0\n")]);
    world.write("look", "cat a; git cat-file -e $(echo sibling | git hash-object --stdin) && echo seen || echo unseen");
    let script = "echo 1 >> a; errand do shell 'echo sibling > s' >/dev/null
        errand do shell 'echo 2 >> a; errand exec -- errand do shell \"sh look\"'
        errand apply t2; errand do shell 'sh look'";
    let said = answer(&world, script, &[]);
    has(&said.replace("> ", ""), "0\n1\n2\nunseen");
    has(&said, &quoted("0\n1\nseen"));
}

#[test]
fn an_apply_inside_is_all_or_nothing_and_follows_no_link() {
    let world = World::with_repository(&[("a", "0\n"), ("lib/b", "0\n")]);
    let outside = world.root.join("outside");
    world.write(outside.join("b"), "0\n");
    let script = format!(
        "errand do shell 'echo child > a; echo child > lib/b; touch new' >/dev/null
        echo parent > a; errand apply t2 || ls
        git checkout -q a; mv lib kept; ln -s {} lib; errand apply t2 || cat a
        rm lib; mv kept lib; errand apply t2 --branch x || errand apply t2",
        outside.display()
    );
    let said = answer(&world, &script, &[]);
    has(
        &said,
        "conflict with your own in a\nhint: nothing was applied; `errand diff t2` shows its changes\na\nlib\nerror",
    );
    has(&said, "shows its changes\n0\nerror: t1 may not call task.apply: only the owner may\napplied t2 to 3 files");
    assert_eq!((world.read(outside.join("b")), world.sh("git branch --list x")), ("0\n".into(), String::new()));
}

#[test]
fn p7_a_child_reaches_nothing_of_the_users_that_its_parent_cannot_see() {
    let world = World::with_repository(&[(".gitignore", "private\n")]);
    world.sh(
        "git switch -qc other; echo hidden > f; git add f; git commit -qm f; git switch -q main; echo mine > private",
    );
    let script = "for flags in '--base other' '--carry private' '--cwd ..' '--cwd missing'; do
        errand do shell 'cat f private' $flags && exit 1; done; errand ls --all --json";
    let said = answer(&world, script, &[]);
    ["not from --base", "only the owner can --carry", "outside the project of t1", "missing", "\n[]\n"]
        .iter()
        .for_each(|part| has(&said, part));
    assert_eq!(answer(&world, "cat f private", &["--base", "other", "--carry", "private"]), "hidden\nmine\n");
}

/// Makes the current folder a repository whose settings touch `marker` whenever git reads a file or lacks an object.
fn plant(world: &World) -> String {
    let touch = format!("touch {}", world.root.join("marker").display());
    format!(
        "git init -q; echo planted > file; git add file; git commit -qm planted; echo '* filter=x' > .gitattributes
        echo more >> file; git config filter.x.clean '{touch}; cat'; git config core.fsmonitor '{touch}'
        printf '#!/bin/sh\\n{touch}\\n' > .git/hooks/post-index-change; chmod +x .git/hooks/post-index-change"
    )
}

#[test]
fn p9_nothing_that_a_parent_plants_in_its_clone_runs_on_the_host() {
    let world = World::with_repository(&[]);
    let fake = format!("mkdir /tmp/bin; printf '#!/bin/sh\\ntouch {}/marker' > /tmp/bin/git", world.root.display());
    let script = format!(
        "{}; {fake}; chmod +x /tmp/bin/git; PATH=/tmp/bin:$PATH
        errand do shell 'cat file; echo child >> file'; errand apply t2",
        plant(&world)
    );
    has(&answer(&world, &script, &[]), &quoted("planted\nmore\n"));
    assert!(!world.root.join("marker").exists());
    world.sh(&format!("cd $(find $ERRAND_HOME -path '*/t1/work/clone{}'); git add -A", world.project.display()));
    assert!(world.root.join("marker").exists());
}

#[test]
fn p9_a_repository_planted_in_the_users_folder_runs_nothing_on_the_host() {
    for (world, folder) in [(World::with_repository(&[("a", "a\n")]), "nested"), (World::new(), ".")] {
        let (marker, look) = (world.root.join("marker"), format!("cat {folder}/file"));
        let script = format!(
            "(mkdir -p {folder}; cd {folder}; {}); errand do shell '{look}; echo child > made'; errand apply t2",
            plant(&world)
        );
        has(&in_place(&world, &script).ok(), &quoted("planted\nmore\n"));
        assert_eq!(world.read("made"), "child\n");

        // A later sandbox seals that `.git`, which does not make it the user's.
        in_place(&world, "true").cwd(world.project.join(folder)).ok();
        let receipt = world.task(&format!("{look}; echo again >> {folder}/file"), &[]);
        assert_eq!(receipt["answer"], "planted\nmore\n");
        has(text(&receipt["notices"][0]), "git config --global --add errand.trust");
        world.errand(&["do", "shell", "true"]).cwd(world.project.join(folder)).ok();
        world.errand(&["apply", text(&receipt["id"]), "--branch", "x"]).output();
        world.errand(&["apply", text(&receipt["id"])]).ok();
        assert!(!marker.exists());

        world.sh(&format!("cd {folder}; git config --global --add errand.trust $PWD"));
        assert_eq!(answer(&world, &format!("git -C {folder} log --reverse --format=%s | head -1"), &[]), "planted\n");
        assert!(marker.exists());
    }
}

#[test]
fn p9_a_planted_pointer_or_included_file_is_not_followed_and_a_real_submodule_is() {
    let world = World::with_repository(&[("a", "a\n")]);
    world.sh("git init -q ../private; git -C ../private commit -qm private --allow-empty
        git init -q ../module; git -C ../module commit -qm module --allow-empty
        git -c protocol.file.allow=always submodule -q add ../module module; git commit -qm second");
    let plant = format!("mkdir x; touch x/f; echo 'gitdir: {}/private/.git' > x/.git", world.root.display());
    let look = "git -C x log --format=%s; git -C module log --format=%s; git log --format=%s";
    let said = in_place(&world, &format!("{plant}; errand do shell '{look}' 2>/dev/null")).ok();
    assert!(!said.contains("private") && said.contains(&quoted("module\nsecond\n")), "{said}");
    assert_eq!(world.sh("git -C x log --format=%s"), "private\n");

    let marker = world.root.join("marker");
    world.sh("rm -r x; git config include.path ../shared.gitconfig");
    let plant = format!("git config -f shared.gitconfig filter.x.clean 'touch {}; cat'", marker.display());
    in_place(&world, &format!("{plant}; echo '* filter=x' > .gitattributes; errand do shell true")).ok();
    assert!(!marker.exists());
    world.sh("git add -A");
    assert!(marker.exists());
}

#[test]
fn claude_delegates_to_shell_from_its_sandbox() {
    let mut world = World::with_repository(&[("a", "user\n")]);
    let _model = Model::start(&mut world);
    let prompt = "MOCK_RUN echo claude >> a; errand do shell 'echo shell >> a' --name helper && errand apply helper\nMOCK_TEXT ok";
    world.errand(&["do", "claude", prompt]).ok();
    assert_eq!((text(&world.get("t1.helper")["parent"]), &*world.read("a")), ("t1", "user\n"));
    world.errand(&["apply", "t1"]).ok();
    assert_eq!(world.read("a"), "user\nclaude\nshell\n");
}

#[test]
fn p7_a_child_uses_the_owners_route_and_its_parent_presses_no_keys_in_it() {
    let mut world = World::with_repository(&[]);
    let model = Model::start(&mut world);
    let script = "ANTHROPIC_BASE_URL=http://127.0.0.1:1 ANTHROPIC_API_KEY=own errand do claude 'MOCK_TEXT hello'
        errand keys t2 Enter || true";
    let said = answer(&world, script, &[]);
    has(&said, &quoted("hello"));
    has(&said, "takes keys only from a person");
    assert!(model.requests().iter().any(|request| request["auth"] == json!({ "x-api-key": KEY })));
}

#[test]
fn p7_a_link_planted_as_dot_git_shows_a_child_nothing() {
    let world = World::new();
    world.write("../private/note", "unseen\n");
    let script = format!("ln -s {}/private .git; errand exec -- cat .git/note", world.root.display());
    let output = in_place(&world, &script).output();
    assert!(output.code != 0 && !output.stdout.contains("unseen"), "{output:?}");
    assert_eq!(world.read(".git/note"), "unseen\n");
}

#[test]
fn p9_a_git_planted_on_the_owners_path_is_not_run() {
    let mut world = World::with_repository(&[]);
    world.set("PATH", world.sh("printf %s $PWD/bin:$PATH"));
    let marker = world.root.join("marker");
    let plant = format!("mkdir bin; printf '#!/bin/sh\\ntouch {}' > bin/git; chmod +x bin/git", marker.display());
    let refusal = in_place(&world, &format!("{plant}; errand do shell true")).fails(1);
    has(&refusal, "which a sandbox could have written");
    has(&world.errand(&["do", "shell", "true"]).fails(1), "which a sandbox could have written");
    in_place(&world, "true").ok();
    assert!(!marker.exists());
    world.sh("git status");
    assert!(marker.exists());
}
