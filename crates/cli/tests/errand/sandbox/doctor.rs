use super::*;

#[test]
fn doctor_says_which_limits_are_hard() {
    let said = World::new().errand(&["doctor"]).ok();
    let line = |topic: &str| said.lines().find(|line| line.contains(&format!("  {topic}  "))).expect(&said);
    has(line("limits"), "hard: ");
    for topic in ["settings", "bubblewrap", "seccomp", "git"] {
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
        ("git", "error", "install git 2.31"),
        ("claude", "warning", "install"),
    ] {
        let finding = findings.as_array().unwrap().iter().find(|finding| finding["topic"] == topic).expect(topic);
        assert_eq!(finding["level"], level);
        has(text(&finding["fix"]), fix);
        has(&output.stdout, &format!("fix: {}", text(&finding["fix"])));
    }
}
