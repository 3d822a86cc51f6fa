//! What a program says of itself, and what `read` shows of it.

use serde_json::json;

use super::*;

#[test]
fn reports_are_detected_recorded_and_outlive_a_crash_but_not_the_program() {
    let world = World::new();
    let reports = r"\033]7501;state=blocked:kind=auth:app=tool:msg=TG9nIGlu\a\033]7501;id=a/b:state=done\033\\";
    let script = format!(r"{RAW}; printf '\033]7501;?\033\\'; head -c8 >reply; printf '{reports}'; cat");
    let id = world.run(&script);
    wait(&world, &[&id, "--status", "blocked"]).ok();
    assert_eq!(world.read("reply"), "\x1b]7501;?");
    world.crash("server_pid");
    let record = world.get(&id);
    assert_eq!([&record["blocked_on"], &record["reports"][0]["msg"]], ["auth", "Log in"]);
    assert_eq!([&record["reports"][1]["id"], &record["reports"][1]["app"]], ["a/b", "tool"]);
    assert_eq!((listed(&world, &["--status", "blocked"]).len(), listed(&world, &["--status", "idle"]).len()), (1, 0));
    let ended = world.errand(&["kill", &id, "--json"]).json();
    assert_eq!((text(&ended["status"]), ended["reports"].as_array().unwrap().len()), ("unknown", 1));
}

#[test]
fn a_shell_shows_its_prompt_its_foreground_program_and_that_ones_folder() {
    let world = World::new();
    let id = bash(&world);
    world.errand(&["send", &id, "mkdir 'é x'; cd 'é x'; head -1"]).ok();
    eventually("head", || world.get(&id)["foreground"]["program"] == "head");
    let record = world.get(&id);
    assert_eq!((text(&record["status"]), &record["foreground"]["cwd"]), ("working", &json!(world.project.join("é x"))));
    world.errand(&["wait", &id, "--timeout", "0.05"]).fails(124);
    keys(&world, &id, &["Enter"]);
    assert_eq!(wait(&world, &[&id]).ok(), "t1  idle\n");
}

#[test]
fn report_finds_its_own_terminal_without_the_environment() {
    let world = World::new();
    let report = "env -u ERRAND_TERMINAL errand report working --progress 40 --msg 'half way'";
    let id = ready(&world, &format!("{report}; echo ready; cat"));
    world.crash("server_pid");
    let root = &world.get(&id)["reports"][0];
    assert_eq!([&root["state"], &root["progress"], &root["msg"]], [&json!("working"), &json!(40), &json!("half way")]);
    has(&world.errand(&["report", "done"]).fails(2), "--terminal");
    world.errand(&["report", "done", "--terminal", &id, "--msg", "a\x1bb"]).fails(2);
    world.errand(&["report", "clear", "--terminal", &id]).ok();
    assert_eq!(world.get(&id)["status"], "unknown");
}

#[test]
fn a_flood_of_reports_does_not_fill_the_log_and_its_last_is_logged() {
    let world = World::new();
    let flood = r#"yes "$(printf '\033]7501;state=working\a\033]7501;state=idle\a')" | head -20000"#;
    ready(&world, &format!(r"{flood}; printf '\033]7501;state=error\aready'; cat"));
    eventually("the last status", || events(&world, &[]).last().unwrap()["status"] == "error");
    let logged = events(&world, &[]);
    let second = |event: &Value| text(&event["time"])[..19].to_string();
    assert!(logged.chunk_by(|a, b| second(a) == second(b)).all(|within| within.len() <= 203));
}

#[test]
fn read_gives_text_colours_or_json_and_says_what_it_left_out() {
    let world = World::new();
    world.configure("[terminals]\nhistory = 5");
    let script = r"seq 10; printf '\033]2;name\a\033[31mred\033[m, and wrapped'";
    let id = start(&world, &["--size", "10x3", "--wait"], &["sh", "-c", script]);
    let read = |flags: &[&str]| world.errand(&[&["read", &id], flags].concat()).output();
    assert_eq!(read(&[]).stdout, "10\nred, and wrapped\n");
    has(&read(&[]).stderr, "left out 5 earlier lines");
    assert_eq!(read(&["--all"]).stderr, "errand: history no longer holds 4 older lines\n");
    has(&read(&["--ansi"]).stdout, "31mred\x1b[");
    let json = read(&["--lines", "2", "--json"]).json();
    assert_eq!(json["lines"], json!(["8", "9", "10", "red, and wrapped"]));
    assert_eq!(json!([json["history"], json["more"], json["dropped"], json["title"]]), json!([2, 3, 4, "name"]));
    has(&world.errand(&["read", "nobody"]).fails(1), "there is no terminal `nobody`");
}
