//! Tiers, what is visible, and what may be a project or a mount.

use std::os::unix::net::UnixListener;

use super::*;

/// Prints the name of each probe whose command succeeds, after `could:`.
fn probing(probes: &[(&str, String)]) -> String {
    let each = probes.iter().map(|(name, command)| format!("({command}) >/dev/null 2>&1 && printf '{name},'; "));
    format!("printf could:; {}echo .", each.collect::<String>())
}

#[test]
fn p1_each_tier_allows_what_it_says_and_a_task_is_confined_unless_told() {
    let world = World::with_repository(&[("a", "1\n")]);
    let registry = Registry::start(&world);
    world.configure(&format!("sandbox.allow = ['{}']", registry.host));
    let script = probing(&[
        ("read", "cat a".into()),
        ("temp", "rm $(mktemp)".into()),
        ("home", "touch ~/x".into()),
        ("host", format!("curl -f http://{}/hello", registry.host)),
        ("project", "touch a".into()),
        ("outside", format!("test -d {}", world.folder("outside"))),
    ]);
    for (tier, could) in [
        ("strict", "read,temp"),
        ("read-only", "read,temp,home,host"),
        ("workspace", "read,temp,home,host,project"),
        ("none", "read,temp,home,host,project,outside"),
    ] {
        assert!(!world.home.join("x").exists());
        WAYS.iter().for_each(|way| has(&world.by(way, tier, &[], &script).said, &format!("could:{could},.")));
    }
    has(text(&world.task(&script, &[])["answer"]), "project,.");
}

#[test]
fn p2_a_sandbox_sees_nothing_else_of_the_host() {
    let mut world = World::with_repository(&[("a", "1\n")]);
    world.write(world.home.join("diary"), "x");
    world.write(world.root.join("other/file"), "x");
    let _daemon = UnixListener::bind(world.root.join("daemon")).unwrap();
    let memory = tempfile::NamedTempFile::new_in("/dev/shm").unwrap();
    world.set("DISPLAY", ":77");
    world.set("MY_TOKEN", "hush");
    let root = world.root.display();
    let probes = [
        ("home", "cat ~/diary".into()),
        ("temp", format!("cat {root}/other/file")),
        ("daemon", format!("test -S {root}/daemon")),
        ("errand", format!("test -S {}/socket", world.session().display())),
        ("memory", format!("cat {}", memory.path().display())),
        ("process", format!("grep -q __server /proc/{}/cmdline", world.pid("server_pid"))),
        ("display", "printenv DISPLAY".into()),
        ("variable", "printenv MY_TOKEN".into()),
    ];
    let all: String = probes.iter().map(|(name, _)| format!("{name},")).collect();
    for way in WAYS {
        has(&world.by(way, "none", &[], &probing(&probes)).said, &format!("could:{all}."));
        has(&world.by(way, "workspace", &[], &probing(&probes)).said, "could:.");
    }
}

#[test]
fn p3_homes_state_and_credentials_are_neither_projects_nor_mounts() {
    let world = World::with_repository(&[("a", "1\n")]);
    world.sh("mkdir -p ~/.ssh ~/.config/gh ~/app; ln -s ~/.ssh ../link");
    let home = |name: &str| world.home.join(name);
    for folder in
        [home(""), world.root.clone(), home(".ssh"), home(".config"), world.root.join("link"), world.state.clone()]
    {
        let folder = folder.to_str().unwrap();
        assert!(world.by("exec", "none", &["--cwd", folder], "true").succeeded);
        for (way, flag) in WAYS.iter().flat_map(|way| [(way, "--cwd"), (way, "--mount")]) {
            let ran = world.by(way, "workspace", &[flag, folder], "true");
            assert!(!ran.succeeded && ran.said.contains("a sandbox may not see"), "{way} {flag} {folder}: {ran:?}");
        }
    }
    for flag in ["--cwd", "--mount"] {
        assert!(world.by("do", "workspace", &[flag, home("app").to_str().unwrap()], "true").succeeded);
    }
}

#[test]
fn a_mount_is_read_only_unless_it_says_otherwise() {
    let world = World::with_repository(&[("a", "1\n")]);
    let data = world.folder("my dätä");
    let script = probing(&[("see", format!("ls '{data}'")), ("write", format!("echo >>'{data}/log'"))]);
    for way in WAYS {
        has(&world.by(way, "workspace", &[], &script).said, "could:.");
        has(&world.by(way, "workspace", &["--mount", "../my dätä"], &script).said, "could:see,.");
        has(&world.by(way, "read-only", &["--mount", &format!("{data}:rw")], &script).said, "could:see,write,.");
    }
    assert_eq!(world.read(format!("{data}/log")), "\n\n\n");
}

#[test]
fn p9_a_program_in_the_users_own_folder_cannot_write_its_git_folder() {
    let world = World::with_repository(&[("sub/a", "1\n")]);
    let script = probing(&[
        ("status", "git status".into()),
        ("edit", "echo 2 >>a".into()),
        ("hook", "touch ../.git/hooks/pre-commit".into()),
        ("config", "git config core.pager cat".into()),
        ("rename", "mv ../.git ../aside && mv ../aside ../.git".into()),
    ]);
    for way in ["exec", "run"] {
        has(&world.by(way, "workspace", &["--cwd", "sub"], &script).said, "could:status,edit,.");
        has(&world.by(way, "none", &["--cwd", "sub"], &script).said, "could:status,edit,hook,config,rename,.");
    }
}

#[test]
fn the_owner_can_list_the_only_folders_to_start_in() {
    let world = World::with_repository(&[("a", "1\n")]);
    world.sh("mkdir -p ~/code/app; ln -s $PWD ~/code/link");
    let [listed, link] = ["app", "link"].map(|name| format!("{}/code/{name}", world.home.display()));
    assert!(world.by("do", "workspace", &[], "true").succeeded);
    world.configure("tasks.folders = ['~/code']");
    for way in WAYS {
        assert!(world.by(way, "workspace", &["--cwd", &listed], "true").succeeded);
        has(&world.by(way, "workspace", &[], "true").said, "add it to `tasks.folders`");
        has(&world.by(way, "workspace", &["--cwd", &link], "true").said, "add it to `tasks.folders`");
    }
}

#[test]
fn bad_flags_are_named_and_start_nothing() {
    let world = World::with_repository(&[("sub/a", "1\n")]);
    for (flags, says) in [
        (["--mount", "../absent"], "absent does not exist"),
        (["--mount", "sub"], "inside the project"),
        (["--allow", "https://a.test/x"], "https://a.test/x"),
        (["--allow", "a.test:99999"], "a.test:99999"),
        (["--allow", "a.*.test"], "a.*.test"),
        (["--publish", "0"], "port 0 cannot be published"),
        (["--limit", "memory=lots"], "`lots` is not an amount"),
        (["--limit", "cpu=1"], "cpu"),
        (["--limit", "processes=0"], "limit of 0"),
    ] {
        for way in WAYS {
            let ran = world.by(way, "workspace", &flags, "true");
            assert!(!ran.succeeded && ran.said.starts_with("error: ") && ran.said.contains(says), "{way}: {ran:?}");
        }
    }
    has(&world.by("exec", "none", &["--offline"], "true").said, "--offline needs a sandbox");
    assert_eq!(world.errand(&["ls", "--all", "--json"]).ok(), "[]\n");
}

#[test]
fn p9_a_bubblewrap_that_a_sandbox_could_have_written_is_never_run() {
    let mut world = World::with_repository(&[("a", "1\n")]);
    world.write(world.home.join(".cargo/registry/package"), "");
    let (other, marker) = (world.folder("other"), world.root.join("marker"));
    let planted = format!("#!/bin/sh\n: >{}\nexec {} \"$@\"", marker.display(), world.sh("command -v bwrap").trim());
    world.write_program("bin/bwrap", &planted);
    world.set("PATH", format!("{}/bin:{}", world.project.display(), world.sh("printf %s \"$PATH\"")));
    assert!(world.by("exec", "workspace", &["--cwd", &other], "true").succeeded);
    std::fs::remove_file(&marker).unwrap();

    for flags in [&[][..], &["--cwd", &other]] {
        world.errand(&["server", "restart"]).ok();
        assert!(world.by("exec", "workspace", flags, "test -e ~/.cargo/registry/package").succeeded);
    }
    assert!(!marker.exists());
}
