//! Scripts that take the place of Claude Code, for faults that the real one will not show on cue.

use serde_json::json;

use super::{receipt, turn};
use crate::support::*;

const PRELUDE: &str = r#"#!/bin/sh
prompt=$(cat)
exec </dev/tty
status() { printf '\033]7501;state=%s\033\\' "$1"; }
hook() { printf '{"hook_event_name":"%s","session_id":"s","last_assistant_message":"%s"}' "$1" "$2" | errand __hook; }
"#;

fn with_claude(script: &str) -> World {
    let mut world = World::with_repository(&[]);
    let folder = world.root.join("bin");
    world.write_program(folder.join("claude"), &format!("{PRELUDE}{script}"));
    let path = world.env.iter().find(|(name, _)| name == "PATH").unwrap().1.clone();
    world.set("PATH", format!("{}:{path}", folder.display()));
    world.set("ANTHROPIC_API_KEY", KEY);
    world.set("ANTHROPIC_BASE_URL", "http://127.0.0.1:1");
    world
}

const ECHO: &str =
    r#"hook UserPromptSubmit; status working; eval "$prompt"; hook Stop "$prompt"; status done; read line"#;

#[test]
fn s3_an_unknown_dialog_gets_no_input() {
    let world = with_claude("echo '> 1. Frobnicate'; read choice; touch marker");
    world.errand(&["do", "claude", "hello", "--bg"]).ok();
    world.wait_for("t1", "Frobnicate");
    assert_eq!(world.get("t1")["status"], "unknown");
    has(&world.errand(&["send", "t1", "hello"]).fails(1), "Frobnicate");
    has(&world.errand(&["answer", "t1", "1"]).fails(1), "has no question");
    world.errand(&["interrupt", "t1"]).ok();
    assert_eq!(receipt(&world, "cancelled")["files"], json!([]));
}

#[test]
fn p8_a_permission_is_no_question() {
    let world =
        with_claude("hook UserPromptSubmit; echo Allow?; status blocked:kind=permission; read choice; touch marker");
    assert_eq!(world.errand(&["do", "claude", "hello"]).output().code, 3);
    has(&world.errand(&["answer", "t1", "yes"]).fails(3), "errand attach t1");
    has(&world.errand(&["send", "t1", "yes"]).fails(3), "Allow?");
    world.errand(&["interrupt", "t1"]).ok();
    assert_eq!(receipt(&world, "cancelled")["files"], json!([]));
}

#[test]
fn s5_each_wait_gives_its_own_turn_and_an_idle_agent_is_parked() {
    let world = with_claude(ECHO);
    world.configure("[tasks]\nidle = 0.1");
    world.errand(&["do", "claude", "true", "--bg"]).ok();
    assert_eq!(receipt(&world, "done")["answer"], "true");
    world.errand(&["wait", "t1", "--exit"]).output();
    assert_eq!(turn(&world, "sleep 1", "done")["answer"], "sleep 1");
    assert_eq!(world.errand(&["result", "t1", "--turn", "1", "--json"]).json()["answer"], "true");

    let racing = ["sleep 600", "sleep 601"].map(|prompt| world.errand(&["send", "t1", prompt]).spawn());
    assert_eq!(racing.map(|send| Output::of(send).code).iter().sum::<i32>(), 1);
    assert_eq!(world.get("t1")["task"]["turn"], 3);
}

#[test]
fn a_hook_call_that_is_repeated_after_a_crash_starts_no_second_turn() {
    let call = r#"{"jsonrpc":"2.0","id":1,"method":"task.hook","params":{"event":{"hook_event_name":"UserPromptSubmit","errand_call":"same"}}}"#;
    let python = "import os, socket, sys; s = socket.socket(socket.AF_UNIX); s.connect(os.environ['ERRAND_SOCKET']); \
                  s.sendall(sys.argv[1].encode() + b'\\n'); print(s.recv(999))";
    let again = format!("python3 -c \"{python}\" '{call}'");
    let world =
        with_claude(&format!("{again}; status working; hook Stop a; status done; read l; {again}; echo again; read l"));
    world.errand(&["do", "claude", "hello"]).ok();
    world.crash("server_pid");
    world.errand(&["keys", "t1", "Enter"]).ok();
    world.wait_for("t1", "(?s)result.*result.*again");
    let task = &world.get("t1")["task"];
    assert_eq!((&task["turn"], text(&task["phase"])), (&json!(1), "resting"));
}

#[test]
fn an_agent_that_crashes_or_hangs_ends_with_the_cause_and_its_work() {
    let world = with_claude(ECHO);
    world.errand(&["do", "claude", "touch a; echo boom; kill -9 $$", "--bg", "--timeout", "5"]).ok();
    let crashed = receipt(&world, "failed");
    assert!(["status 137", "boom"].iter().all(|part| text(&crashed["cause"]).contains(part)), "{crashed}");
    assert_eq!(crashed["files"][0]["path"], "a");
    assert_eq!(turn(&world, "touch b; sleep 600", "timed-out")["files"][0]["path"], "b");
}

#[test]
fn a_version_that_reports_no_status_is_judged_by_its_hooks() {
    let world = with_claude("hook UserPromptSubmit; hook Stop plain; read line");
    assert_eq!(world.errand(&["do", "claude", "hello", "--json"]).json()["answer"], "plain");
}

#[test]
fn a_prompt_past_the_limit_is_refused_and_one_at_it_arrives() {
    let world = with_claude(r#"hook UserPromptSubmit; status working; hook Stop "${#prompt}"; status done; read line"#);
    has(&world.errand(&["do", "claude", "-"]).input("x".repeat(1 << 20)).fails(1), "the limit is 130048");
    assert_eq!(world.errand(&["do", "claude", "-", "--json"]).input("x".repeat(130_048)).json()["answer"], "130048");
    has(&world.errand(&["send", "t1", "-"]).input("x".repeat(1 << 20)).fails(1), "the limit is");
    assert_eq!(world.get("t1")["task"]["turn"], 1);
}

#[test]
fn the_users_set_up_is_copied_unless_turned_off_and_no_link_leads_to_a_secret() {
    let world = with_claude(
        r#"hook UserPromptSubmit; status working; cd ~; hook Stop "$(echo $(find .claude/*.md .claude/skills -type f 2>/dev/null | sort))""#,
    );
    world.sh("cd; mkdir -p .claude/skills .ssh dotfiles/a; touch dotfiles/a/SKILL.md .ssh/config .claude/CLAUDE.md .claude/past
              echo '{' > .claude/settings.json; cd .claude/skills; ln -s ~/dotfiles/a ~/.ssh/config ../past .; ln -s . loop; ln -s ~ home");
    let copied = world.errand(&["do", "claude", "hello", "--json"]).output().json();
    assert_eq!(copied["answer"], ".claude/CLAUDE.md .claude/skills/a/SKILL.md");
    has(text(&copied["notices"][0]), "settings.json: it cannot be parsed");
    world.configure("[agents.claude]\ncopy_settings = false");
    assert_eq!(world.errand(&["do", "claude", "hello", "--json"]).output().json()["answer"], "");
}

#[test]
fn the_terminal_of_a_command_that_waits_is_notified_if_asked() {
    let world = World::with_repository(&[]);
    let shown = |args: &[&str]| {
        let mut person = Outer::new(120, 40);
        person.start(&world, args);
        person.exit();
        String::from_utf8_lossy(&person.received).into_owned()
    };
    assert!(!shown(&["do", "shell", "true"]).contains('\x07'));
    world.configure("[notify]\nterminal = true");
    let failed = shown(&["do", "shell", "true", "--check", "false"]);
    has(&failed, "\x1b]9;errand: t2 (shell) done, and its check failed\x1b\\\x07");
    has(&shown(&["wait", "t1"]), "\x1b]9;errand: t1 done\x1b\\\x07");
    assert_eq!(world.errand(&["wait", "t1"]).output().stderr, "");
}

#[test]
fn p10_a_notifier_gets_the_agents_words_as_data() {
    let world = with_claude(ECHO);
    let log = world.root.join("notified");
    world.write_program(
        world.root.join("bin/notify-send"),
        &format!("#!/bin/sh\necho \"$@\" > {}.desktop", log.display()),
    );
    world.configure(&format!(
        "[notify]\ndesktop = true\ncommand = 'echo \"$ERRAND_TASK $ERRAND_EVENT $ERRAND_TEXT\" > {}'",
        log.display()
    ));
    world.errand(&["do", "claude", ": '$(false) <b>'"]).ok();
    let holds =
        |file: &str, wanted: &str| std::fs::read_to_string(world.root.join(file)).is_ok_and(|got| got == wanted);
    eventually("the command", || holds("notified", "t1 done : '$(false) <b>'\n"));
    eventually("the desktop", || {
        holds("notified.desktop", "--app-name=errand -- t1 (claude) done : '$(false) &lt;b>'\n")
    });
}

#[test]
fn p9_neither_a_notifier_nor_a_secrets_command_finds_what_a_sandbox_put_on_the_path() {
    let mut world = World::new();
    let [other, trusted, log] = ["other", "trusted", "log"].map(|name| world.root.join(name).display().to_string());
    world.set("PATH", world.sh(&format!("mkdir {other}; printf %s {other}/bin:{trusted}:$PATH")));
    let program = |whose| format!("#!/bin/sh\necho {whose} $(basename $0) >> {log}; echo made-up-secret");
    let plant = "mkdir bin; for name in notify-send tell vault; do echo \"$0\" > bin/$name; done; chmod +x bin/*";
    world.errand(&["exec", "--sandbox", "workspace", "--", "sh", "-ec", plant, &program("planted")]).cwd(&other).ok();
    for name in ["notify-send", "tell", "vault"] {
        world.write_program(format!("{trusted}/{name}"), &program("own"));
    }
    world.configure(
        "[notify]\ndesktop = true\ncommand = 'tell'\n[credentials.x]\nkind = 'env'\nname = 'X'\nfrom.command = 'vault'",
    );
    world.errand(&["do", "shell", "true", "--credential", "x"]).ok();
    eventually("all three", || world.read(&log).lines().count() == 3);
    assert_eq!(world.sh(&format!("sort {log}")), "own notify-send\nown tell\nown vault\n");
    has(&world.sh(&format!("tell; cat {log}")), "planted tell");
}
