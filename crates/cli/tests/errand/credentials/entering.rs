//! Variables and files, which a sandbox can read, and so can print.

use super::*;

const TOKEN: &str = "made-up-7Qx2-registry-token";
const OPT_IN: [&str; 2] = ["--credential", "env:TOKEN"];

fn world() -> World {
    let mut world = World::with_repository(&[]);
    world.set("TOKEN", TOKEN);
    world
}

#[test]
fn p5_a_variable_or_file_enters_only_by_opt_in_and_is_never_stored() {
    // Other tests, which may be running, put theirs in arguments.
    const TOKEN: &str = "made-up-4Kd9-unlisted-token";
    let mut world = world();
    world.set("TOKEN", TOKEN);
    world.write(world.home.join(".npmrc"), format!("//registry.example.test/:_authToken={TOKEN}\r\n"));
    world.write(world.home.join("key é.der"), b"\0\xff\r\n");
    world.configure("[credentials.key]\nkind = 'file'\nfrom.file = '~/key é.der'\npath_in = 'KEY_FILE'");
    lacks(&sandboxed(&world, &[], LOOK_AROUND).ok(), TOKEN);

    let all = "env:TOKEN,file:~/.npmrc,key";
    for tier in ["strict", "read-only", "workspace"] {
        let script = "echo $TOKEN; cat ~/.npmrc \"$KEY_FILE\"";
        let output = world.errand(&["exec", "--sandbox", tier, "--credential", all, "--", "sh", "-c", script]).output();
        let expected = format!("{TOKEN}\n//registry.example.test/:_authToken={TOKEN}\r\n");
        assert_eq!(output.bytes, [expected.as_bytes(), b"\0\xff\r\n"].concat(), "{}", output.stderr);
    }
    let id =
        world.errand(&["run", "--sandbox", "workspace", "--credential", all, "--", "sh", "-c", "echo up; read _"]).ok();
    world.wait_for(id.trim(), "up");
    let search = world.program("pgrep", &["-f", TOKEN]).output();
    assert_eq!(search.code, 1, "a process has it among its arguments: {}", search.stdout);
    lacks(&world.get(id.trim()).to_string(), TOKEN);
    never_stored(&world, TOKEN);

    let receipt = world.task(
        "test -n \"$TOKEN\" -a -s \"$KEY_FILE\"",
        &["--credential", all, "--check", "test -z \"$TOKEN$KEY_FILE\" && ! grep Token ~/.npmrc"],
    );
    assert_eq!((text(&receipt["outcome"]), &receipt["check"]["exit"]), ("done", &0.into()), "{receipt}");
    never_stored(&world, TOKEN);
}

#[test]
fn p5_a_printed_secret_reaches_no_screen_journal_receipt_or_error() {
    let world = world();
    let stars = "*".repeat(TOKEN.len());
    // The flood cuts it at every place, and the second server has only the keeper's memory to go by.
    let script = "echo up; read _; yes \"$TOKEN\" | head -20000; printf '\\033]2;%s\\a<%s> made-up' \"$TOKEN\" \"$0\"; read _; printf ' made-up-'";
    let id = world
        .errand(&[&["run", "--sandbox", "workspace"], &OPT_IN[..], &["--", "sh", "-c", script, TOKEN]].concat())
        .ok();
    world.wait_for(id.trim(), "up");
    world.crash("keeper_pid");
    world.crash("server_pid");
    world.errand(&["keys", id.trim(), "Enter"]).ok();
    world.wait_for(id.trim(), r"<\*+> made-up");
    has(&world.errand(&["get", TOKEN]).fails(1), &stars);
    world.errand(&["keys", id.trim(), "Enter"]).ok();
    world.errand(&["wait", id.trim(), "--exit"]).ok();
    let screen = world.errand(&["read", id.trim(), "--lines", "9000"]).ok();
    let rest: Vec<_> = screen.trim_end().lines().filter(|line| line.get(4..) != Some(&stars[4..])).collect();
    assert_eq!(rest, [&format!("<{stars}> made-up"), " made-up-"]);

    let receipt = world.task("echo is $TOKEN", &OPT_IN);
    assert_eq!(text(&receipt["answer"]).trim(), format!("is {stars}"));
    // A status report's text is in base64.
    let report = "printf '\\033]7501;state=error:msg=%s\\033\\\\' $(printf %s $TOKEN | base64); echo up; read _";
    let id =
        world.errand(&[&["run", "--sandbox", "workspace"], &OPT_IN[..], &["--", "sh", "-c", report]].concat()).ok();
    world.wait_for(id.trim(), "up");
    assert_eq!(world.get(id.trim())["reports"][0]["msg"], stars);
    // Without a sandbox, the program and its check have all the owner's variables.
    let receipt = world.task("echo is $TOKEN", &["--sandbox", "none", "--check", "echo was $TOKEN"]);
    assert_eq!(
        (text(&receipt["answer"]).trim(), text(&receipt["check"]["output"]).trim()),
        (&*format!("is {stars}"), &*format!("was {stars}"))
    );
    never_stored(&world, TOKEN);

    // Errand knows no secret of the owner's own terminal.
    world.wait_for(&world.run("echo $TOKEN"), TOKEN);
}

#[test]
fn p5_a_secret_is_masked_in_an_agents_activity_and_answer_but_not_in_its_files() {
    let mut world = world();
    let (_model, stars) = (Model::start(&mut world), "*".repeat(TOKEN.len()));
    world
        .errand(&[&["do", "--bg", "shell", &format!("echo {TOKEN} > kept; echo up; read _")], &OPT_IN[..]].concat())
        .ok();
    world.wait_for("t1", "up");
    has(text(&world.get("t1")["task"]["activity"]), &stars);
    world.errand(&["keys", "t1", "Enter"]).ok();
    world.errand(&["wait", "t1"]).ok();
    assert_eq!(world.errand(&["file", "read", "--in", "t1", "kept"]).ok().trim(), TOKEN);

    let prompt = format!("MOCK_TEXT is {TOKEN}");
    let receipt = world.errand(&[&["do", "claude", &prompt, "--json"], &OPT_IN[..]].concat()).json();
    assert_eq!(receipt["answer"], format!("is {stars}"));
    lacks(&(world.get("t2").to_string() + &world.errand(&["read", "t2"]).ok()), TOKEN);
}

#[test]
fn p5_the_receipt_says_when_a_secret_is_in_the_changes() {
    let world = world();
    let notices = |script| world.task(script, &OPT_IN)["notices"].to_string();
    assert_eq!(notices("echo harmless > notes"), "[]");
    let found = notices("echo harmless > notes; echo $TOKEN > 'my settings'; printf '\\0%s' $TOKEN > binary");
    has(&found, "a secret is in the task's changes: binary, my settings");
    let committed = "echo $TOKEN > gone; git add gone; git commit -qm add; git rm -q gone; git commit -qm remove";
    has(&notices(committed), "a secret is in the task's changes: gone");
}

#[test]
fn p7_a_sandbox_passes_on_only_the_credentials_that_it_has() {
    let mut world = world();
    world.set("OTHER", "made-up-other-value");
    assert_eq!(sandboxed(&world, &OPT_IN, "errand exec --credential env:TOKEN -- printenv TOKEN").ok().trim(), TOKEN);
    sandboxed(&world, &OPT_IN, "errand exec -- printenv TOKEN").fails(1);
    has(&sandboxed(&world, &OPT_IN, "errand exec --credential env:OTHER -- true").fails(1), "past the grant");
    let handed = "id=$(errand run --env X=$TOKEN -- printenv X); errand wait $id --exit; errand read $id";
    has(&sandboxed(&world, &OPT_IN, handed).ok(), "********");
    never_stored(&world, TOKEN);

    world.configure("sandbox.credentials = ['env:OTHER']");
    sandboxed(&world, &[], "printenv OTHER").ok();
    sandboxed(&world, &["--credential", "none"], "printenv OTHER || errand exec -- printenv OTHER").fails(1);
    sandboxed(&world, &["--offline"], "printenv OTHER").fails(1);
}

#[test]
fn a_credential_that_cannot_be_had_is_refused_with_the_cause() {
    let mut world = world();
    world.write(world.home.join("huge"), vec![b'x'; 200_000]);
    world.write(world.home.join("private"), "private");
    world.sh("ln -s ~/private link");
    // What a sandbox can write never runs on the host.
    world.write_program("bin/vault", "#!/bin/sh\necho planted");
    world.set("PATH", format!("{}/bin:{}", world.project.display(), world.env[0].1));
    world.configure(&format!(
        "[credentials]\n\
         vault = {{ kind = 'env', name = 'X', from.command = 'echo $TOKEN >&2; vault' }}\n\
         link = {{ kind = 'env', name = 'X', from.file = '{}/link' }}\n\
         lines = {{ kind = 'header', url = 'https://app.example.test', from.command = 'echo a; echo b: c' }}",
        world.project.display()
    ));
    for (name, cause) in [
        ("gihtub", "there is no credential `gihtub`"),
        ("env:UNSET", "UNSET is not set"),
        (&format!("env:X={TOKEN}"), "there is no credential of that name"),
        ("file:~/missing", "cannot read"),
        ("file:relative", "is a relative path"),
        ("file:/dev/zero", "is not a file"),
        ("file:~/huge", "over 100 KiB"),
        ("git:http://git.example.test", "its URL is not valid"),
        ("vault", "its command failed"),
        ("link", "a link that a sandbox could have made"),
        ("lines", "a character that HTTP cannot carry"),
    ] {
        let output = sandboxed(&world, &["--credential", name], "touch ran").output();
        has(&output.stderr, cause);
        lacks(&output.stderr, TOKEN);
    }
    let many: Vec<_> = (0..33).map(|number| format!("env:V{number}")).collect();
    has(&sandboxed(&world, &["--credential", &many.join(",")], "touch ran").output().stderr, "at most 32");
    assert!(!world.project.join("ran").exists());
    has(&world.errand(&["exec", "--credential", "github", "--", "true"]).fails(2), "needs a sandbox");
}
