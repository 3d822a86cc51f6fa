use super::*;

#[test]
fn doctor_says_which_limits_are_hard_and_accepts_the_agents_that_the_tests_run() {
    let said = World::new().errand(&["doctor"]).ok();
    let line = |topic: &str| said.lines().find(|line| line.contains(&format!("  {topic}  "))).expect(&said);
    has(line("limits"), "hard: ");
    for topic in ["settings", "bubblewrap", "seccomp", "git", "claude", "codex", "gemini", "opencode", "pi"] {
        assert!(line(topic).starts_with("ok "), "{said}");
    }
}

#[test]
fn doctor_names_each_fault_with_its_fix() {
    let world = World::new();
    world.configure("tasks.timeut = 1");
    world.write_program("../bin/git", "#!/bin/sh\necho git version 2.9.5");
    let doctor =
        |flags: &[&str]| world.errand(&[&["doctor"], flags].concat()).env("PATH", world.root.join("bin")).output();
    let (output, findings) = (doctor(&[]), doctor(&["--json"]).json());
    assert_eq!(output.code, 1);
    for (topic, level, fix) in [
        ("settings", "error", "did you mean `timeout`?"),
        ("bubblewrap", "error", "apt install bubblewrap"),
        ("git", "error", "install git 2.39"),
        ("claude", "warning", "install"),
    ] {
        let finding = findings.as_array().unwrap().iter().find(|finding| finding["topic"] == topic).expect(topic);
        assert_eq!(finding["level"], level);
        has(text(&finding["fix"]), fix);
        has(&output.stdout, &format!("fix: {}", text(&finding["fix"])));
    }
}

fn finding(findings: &serde_json::Value, topic: &str) -> String {
    let found = findings.as_array().unwrap().iter().find(|finding| finding["topic"] == topic).expect(topic);
    format!("{}: {}; {}", text(&found["level"]), text(&found["message"]), found["fix"].as_str().unwrap_or_default())
}

#[test]
fn doctor_checks_each_agents_version_and_login() {
    let mut world = World::new();
    for (agent, script) in [
        ("claude", "echo 2.0.9 '(Claude Code)'"),
        ("codex", "echo codex-cli 7.0.0"),
        ("pi", "echo broken; exit 1"),
        ("mine", "touch ~/ran"),
    ] {
        world.write_program(format!("../bin/{agent}"), &format!("#!/bin/sh\n{script}"));
    }
    world.set("PATH", format!("{}/bin:/usr/bin:/bin", world.root.display()));
    world.set("OPENAI_API_KEY", "a-key-that-stays-unsaid");
    world.configure("agents.mine.command = ['mine']");
    let findings = world.errand(&["doctor", "--json"]).json();
    for (topic, parts) in [
        ("claude", ["warning: 2.0.9 at ", "; npm install -g @anthropic-ai/claude-code"]),
        ("claude login", ["warning: ", "; sign in with `claude auth login`"]),
        ("codex", ["warning: 7.0.0 at ", "npm install -g @openai/codex@0."]),
        ("codex login", ["ok: ", "OPENAI_API_KEY"]),
        ("pi", ["--version` says: broken", "npm install -g"]),
        ("mine", ["ok: ", "bin/mine"]),
    ] {
        parts.iter().for_each(|part| has(&finding(&findings, topic), part));
    }
    assert!(!findings.to_string().contains("unsaid") && !world.home.join("ran").exists());
}

#[test]
fn p9_doctor_runs_no_program_that_a_sandbox_could_have_written() {
    let mut world = World::new();
    world.write_program("bin/claude", "#!/bin/sh\ntouch ~/ran");
    world.set("PATH", format!("{}/bin:/usr/bin:/bin", world.project.display()));
    world.errand(&["doctor"]).ok();
    std::fs::remove_file(world.home.join("ran")).unwrap();
    assert!(world.by("exec", "workspace", &[], "true").succeeded);
    has(&finding(&world.errand(&["doctor", "--json"]).json(), "claude"), "a sandbox could have written it");
    assert!(!world.home.join("ran").exists());
}
