//! `send` and `keys`.

use super::*;

fn agent(world: &World, flags: &str) -> String {
    world.write("agent.py", include_str!("agent.py"));
    ready(world, &format!("exec python3 agent.py {flags}"))
}

#[track_caller]
fn submitted(world: &World, texts: &[&str]) {
    file_becomes(world, "submitted", &texts.iter().map(|text| format!("{}\n", Value::from(*text))).collect::<String>());
}

#[test]
fn s1_a_text_of_any_size_is_one_submission() {
    let world = World::new();
    let id = agent(&world, "");
    let (lines, huge) = ("one\n\ttwo é\nthree", "0123456789 語\n".repeat(200_000) + "end");
    world.errand(&["send", &id, lines]).ok();
    world.errand(&["send", &id, "-"]).input(format!("\u{feff}{}\r\n", huge.replace('\n', "\r\n"))).ok();
    has(&world.errand(&["send", &id, "-"]).input(vec![b'x'; (4 << 20) + 1]).fails(1), "at most 4 MiB");
    has(&world.errand(&["send", &id, "a\x1b[201~\rb"]).fails(2), "control character");
    submitted(&world, &[lines, &huge]);
}

#[test]
fn s1_a_submission_that_is_not_confirmed_fails() {
    let world = World::new();
    let (agent, deaf) = (agent(&world, "reports"), ready(&world, &format!("mkfifo gate; {RAW}; cat gate - >typed")));
    let ignored = world.errand(&["send", &agent, "ignore"]).spawn();
    has(&world.errand(&["send", &deaf, "hello"]).fails(1), "not reading its input\nhint: nothing was sent");
    has(&Output::of(ignored).stderr, "did not confirm the submission");
    world.write("gate", "");
    keys(&world, &deaf, &["."]);
    file_becomes(&world, "typed", ".");
}

#[test]
fn senders_that_race_do_not_mix() {
    let world = World::new();
    let (id, long) = (agent(&world, "reports"), "x".repeat(20_000));
    let senders = [(); 3].map(|()| world.errand(&["send", &id, &long]).spawn());
    assert_eq!(senders.map(|sender| Output::of(sender).code), [0; 3]);
    submitted(&world, &[&*long; 3]);
}

#[test]
fn s2_a_draft_is_never_joined_even_after_a_crash() {
    let world = World::new();
    let id = agent(&world, "");
    let mut outer = viewer(&world, &[&id]);
    outer.shows("ready");
    outer.type_in("half a thou");
    outer.shows("half a thou");
    has(&world.errand(&["send", &id, "run the tests"]).fails(1), "would join that draft");
    world.crash("server_pid");
    has(&world.errand(&["send", &id, "run the tests"]).fails(1), "would join that draft");
    outer.type_in("ght\r");
    submitted(&world, &["half a thought"]);
    world.crash("server_pid");
    world.errand(&["send", &id, "run the tests"]).ok();
    outer.type_in("never mind");
    outer.shows("never mind");
    keys(&world, &id, &["ctrl+u"]);
    world.errand(&["send", &id, "again"]).ok();
    submitted(&world, &["half a thought", "run the tests", "again"]);
}

#[test]
fn s2_what_is_typed_ahead_of_a_shell_is_a_draft_too() {
    let world = World::new();
    let id = bash(&world);
    let mut outer = viewer(&world, &[&id]);
    world.sh("mkfifo gate");
    world.errand(&["send", &id, "cat gate"]).ok();
    eventually("cat", || world.get(&id)["foreground"]["program"] == "cat");
    outer.type_in("echo ahead");
    outer.shows("echo ahead");
    world.write("gate", "");
    outer.shows("$ echo ahead");
    has(&world.errand(&["send", &id, "true"]).fails(1), "would join that draft");
}

#[test]
fn a_blocked_terminal_is_refused_with_its_screen_until_a_person_answers() {
    let world = World::new();
    let id = agent(&world, "reports");
    world.errand(&["send", &id, "ask"]).ok();
    assert_eq!(wait(&world, &[&id]).output().code, 3);
    has(&world.errand(&["send", &id, "yes"]).fails(3), "Delete everything? y/n\n\nerror: t1 is blocked");
    let mut outer = viewer(&world, &[&id]);
    outer.shows("y/n");
    outer.type_in("n");
    wait(&world, &[&id, "--status", "done"]).ok();
    world.errand(&["send", &id, "go on"]).ok();
    submitted(&world, &["ask", "go on"]);
}

#[test]
fn bash_takes_several_lines_and_tabs_as_one_command() {
    let world = World::new();
    let id = bash(&world);
    world.errand(&["send", &id, "cat >note <<EOF\na\tb\nEOF\nerrand report done"]).ok();
    wait(&world, &[&id, "--status", "done"]).ok();
    world.wait_for(&id, r"\$ \z");
    // The report outlives its command, and says nothing of the next.
    world.errand(&["send", &id, "echo more >>note"]).ok();
    file_becomes(&world, "note", "a\tb\nmore\n");
}

#[test]
fn a_program_without_pastes_takes_one_line_at_a_time() {
    let world = World::new();
    let (cat, longest) = (ready(&world, "echo ready; cat >typed"), "x".repeat(4095));
    has(&world.errand(&["send", &cat, "a\nb"]).fails(1), "each line would be submitted alone");
    has(&world.errand(&["send", &cat, &format!("{longest}x")]).fails(1), "at most 4095 bytes");
    for line in ["a\tb", "", &longest] {
        world.errand(&["send", &cat, line]).ok();
    }
    file_becomes(&world, "typed", &format!("a\tb\n\n{longest}\n"));

    let python = start(&world, &["--env", "PYTHON_BASIC_REPL=1"], &["python3", "-q"]);
    world.wait_for(&python, ">>> ");
    has(&world.errand(&["send", &python, "'a\tb'"]).fails(1), "Tab key");
    world.errand(&["send", &python, "6 * 7"]).ok();
    world.wait_for(&python, "^42$");
}

#[test]
fn keys_follow_the_programs_keyboard_mode() {
    let world = World::new();
    for (file, mode, bytes) in [
        ("plain", "", "\x1b[A\x03\x1bé\r"),
        ("cursor", r"\033[?1h", "\x1bOA\x03\x1bé\r"),
        ("kitty", r"\033[>1u", "\x1b[A\x1b[99;5u\x1b[27ué\r"),
    ] {
        let id = ready(&world, &format!("printf '{mode}'; {RAW}; cat >{file}"));
        has(&world.errand(&["keys", &id, "x", "hello"]).fails(2), "`hello` is not a key");
        keys(&world, &id, &["Up", "ctrl+c", "Esc", "é", "Enter"]);
        file_becomes(&world, file, bytes);
    }
    let id = ready(&world, "echo ready; exec cat");
    world.errand(&["interrupt", &id]).ok();
    wait(&world, &[&id, "--exit"]).fails(130);
    has(&world.errand(&["keys", &id, "x"]).fails(1), "is not running");
    has(&world.errand(&["send", &id, "x"]).fails(1), "is not running");
}
