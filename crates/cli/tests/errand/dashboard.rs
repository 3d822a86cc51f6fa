//! The dashboard, run in a terminal of a second session and driven with `keys`.

use insta::assert_snapshot;
use rustix::process::Signal;
use serde_json::json;

use crate::clients::Client;
use crate::support::*;

struct Dashboard<'a> {
    world: &'a World,
    id: String,
}

impl<'a> Dashboard<'a> {
    fn open(world: &'a World, size: &str) -> Self {
        let run = ["--session", "viewer", "run", "--size", size, "--", "errand", "--session", "default"];
        let dashboard = Self { world, id: world.errand(&run).ok().trim().into() };
        dashboard.shows("? keys");
        dashboard
    }

    fn call(&self, command: &str, arguments: &[&str]) -> Call {
        self.world.errand(&[&["--session", "viewer", command, &self.id], arguments].concat())
    }

    fn text(&self) -> String {
        self.call("read", &[]).ok()
    }

    #[track_caller]
    fn shows(&self, text: &str) -> &Self {
        let pattern: String = text.chars().map(|c| format!("\\x{{{:x}}}", u32::from(c))).collect();
        let waited = self.call("wait", &["--output", &pattern, "--timeout", "60"]).output();
        assert_eq!(waited.code, 0, "{text:?} is not in:\n{}", self.text());
        self
    }

    /// Escape goes last: with a key close behind it, it is Alt.
    fn press(&self, keys: &str) -> &Self {
        self.call("keys", &keys.split(' ').collect::<Vec<_>>()).ok();
        self
    }

    fn write(&self, text: &str) -> &Self {
        let keys: Vec<String> = text.chars().map(|c| if c == ' ' { "Space".into() } else { c.into() }).collect();
        self.press(&keys.join(" "))
    }

    /// The whole frame in which `text` stands, less what depends on the clock.
    #[track_caller]
    fn snapshot(&self, text: &str) -> String {
        let mut screen = String::new();
        self.shows(text);
        eventually("a still screen", || std::mem::replace(&mut screen, self.text()) == screen);
        let steady = |line: &str| match line.split_once(" in ").zip(line.split_once("s · ")) {
            Some(((start, _), (_, end))) if end.contains("sandbox") => format!("{start} in … · {end}\n"),
            _ => line.replace("  1m", " <1m").replace("  2m", " <1m") + "\n",
        };
        screen.lines().map(steady).collect()
    }
}

/// A project in the home folder, whose path reads the same in every run.
fn shop() -> World {
    let mut world = World::new();
    world.project = world.home.join("shop");
    world.write("prices.txt", "tea 2\ncake 3\n");
    world
}

#[test]
fn what_needs_a_person_comes_first_at_140_and_at_50_columns() {
    let world = shop();
    let wide = Dashboard::open(&world, "140x20");
    assert_snapshot!("empty", wide.snapshot("No tasks yet"));
    world.task("echo Nothing to change.", &[]);
    world.task("sed -i s/3/4/ prices.txt; echo é > 'menü 2'; echo Cake costs 4.", &["--check", "true"]);
    world.task("errand run -- sleep 600; exec sleep 600", &["--bg", "--name", "build"]);
    world.wait_for("t3", "t4");
    world.run("echo Overwrite?; errand report blocked; sleep 600");
    world.errand(&["wait", "t5"]).fails(3);
    wide.shows("1 needs you  1 to review  1 working  1 running  1 finished").press("g");
    assert_snapshot!("wide", wide.snapshot("│ Overwrite?"));
    assert_snapshot!("receipt", wide.press("j").snapshot("▎ Cake costs 4."));

    wide.call("resize", &["50x26"]).ok();
    assert_snapshot!("narrow", wide.press("Tab").snapshot("\n ▌ menü 2"));
    assert_snapshot!("diff", wide.press("d").snapshot("← back"));
    assert_snapshot!("keys", wide.press("?").snapshot("esc close"));
    wide.press("q / b u i l d Enter").shows("/build").shows("? keys");
    assert_snapshot!("filter", wide.snapshot("\n t4\n"));
    // No size makes it crash, whatever is open.
    for keys in ["n", "ctrl+c ?", "q x", "n l"] {
        wide.press(keys);
        for size in ["24x8", "2x1", "100x8", "50x26"] {
            wide.call("resize", &[size]).ok();
        }
    }
    wide.shows("← back").press("q q").call("wait", &["--exit"]).ok();
    has(&world.errand(&[]).fails(2), "Hand a task to an agent");
}

#[test]
fn a_task_is_started_followed_up_and_applied_only_after_a_yes() {
    let world = World::with_repository(&[("notes", "one\n")]);
    let board = Dashboard::open(&world, "140x30");
    board.press("n").write("echo two >> notes").press("Tab").shows("← → choose");
    // `shell` is the last of the agents.
    board.press("Left Tab").write("/missing").press("Enter").shows("What you wrote is kept");
    board.press("n").shows("echo two >> notes").press(&["Backspace"; 8].join(" ")).press("Enter").shows("M notes  +1");

    board.press("r").write("echo three >> notes").press("ctrl+j").write("echo é").press("Enter");
    board.shows("done, not applied · turn 2").shows("▎ é");
    board.press("a").shows("Merge the changes of t1").press("Enter a n").shows("? keys");
    assert_eq!(world.read("notes"), "one\n");
    board.press("a").shows("y apply");
    world.errand(&["send", "t1", "echo four >> notes"]).ok();
    board.shows("t1 has changed meanwhile").shows("done, not applied · turn 3");
    board.press("a b ctrl+u").write("topic").press("Enter").shows("Made ");
    assert_eq!(world.sh("git show topic:notes; cat notes"), "one\ntwo\nthree\nfour\none\n");
    board.press("a y").shows("Applied t1 to 1 file").shows("1 finished");
    assert_eq!(world.read("notes"), "one\ntwo\nthree\nfour\n");
    board.press("x y").shows("No tasks yet");

    world.task("touch made; echo begun; sleep 600", &["--bg"]);
    board.shows("│ begun").press("i").shows("cancelled, not applied").press("x").shows("NOT applied, and will be lost");
    board.press("Escape").shows("? keys");
    assert_eq!(world.get("t2")["task"]["unapplied"], true);

    world.task("true", &["--check", "false"]);
    board.shows("✗ t3").shows("check failed").shows("2 to review");
}

#[test]
fn it_attaches_kills_and_rides_out_a_restart_a_crash_and_a_stop() {
    let world = World::new();
    let id = world.run("while read -r line; do echo \"got $line\"; done");
    let board = Dashboard::open(&world, "120x20");
    board.shows("enter attach").press("Enter").shows("Ctrl+\\ returns to the dashboard");
    board.press("q Enter").shows("got q").press("ctrl+\\").shows("│ got q");

    world.errand(&["server", "restart"]).ok();
    board.press("r o n e Enter").shows("│ got one");
    world.crash("server_pid");
    world.errand(&["send", &id, "two"]).ok();
    world.errand(&["rename", &id, "reader"]).ok();
    board.shows("│ got two").shows("t1 reader");

    board.press("x").shows("End t1 and its processes?").press("n").shows("? keys");
    assert_eq!(world.get(&id)["life"], "running");
    board.press("x y").shows("Ended t1").shows("1 finished").press("g");
    world.errand(&["server", "stop"]).ok();
    board.shows("Not connected");
    assert!(!world.session().join("socket").exists());
    world.run("sleep 600");
    board.shows("1 running");
}

#[test]
fn p8_a_request_is_approved_only_once_all_of_it_has_been_shown() {
    let world = World::with_repository(&[]);
    let ask = format!("errand exec --sandbox none -- sh -c ': {}; echo ran >> ../proof'", "harmless ".repeat(60));
    world.task(&format!("{ask}; {ask}"), &["--bg", "--ask"]);
    let board = Dashboard::open(&world, "50x12");
    board.shows("1 needs you").press("p").shows("space read on").press("y G y Space y Escape").shows("? keys");
    assert_eq!(world.errand(&["audit", "--json"]).json()[0]["verdict"], "pending");

    board.press("p Space Space").shows("../proof").press("Space Space Space").shows("y approve").press("y");
    world.wait_for("t1", "a2 waits");
    eventually("the second request", || board.press("p").text().contains("Request a2"));
    board.press("d").shows("Denied a2");
    world.errand(&["wait", "t1"]).ok();
    assert_eq!(world.read("../proof"), "ran\n");

    // A client has no row of its own.
    let mut client = Client::with_token(&world, "bot", &["--folder", "."]);
    let start = json!({ "agent": "shell", "prompt": "true", "origin": { "cwd": "." }, "sandbox": { "tier": "none" } });
    assert_eq!(client.call("task.start", start)["approval"], "a3");
    board.press("g").shows("the client bot has a request").shows("1 needs you").press("p d").shows("Denied a3");
}

#[test]
fn a_question_is_answered() {
    let mut world = World::with_repository(&[]);
    let model = Model::start(&mut world);
    world.set("OPENAI_API_KEY", KEY);
    world.errand(&["do", "codex", "MOCK_ASK", "--bg"]).ok();
    let board = Dashboard::open(&world, "50x24");
    board.shows("Which colour? [1] Red [2] Blue").press("r").shows("2. Blue").press("2 Enter").shows("1 finished");
    assert_eq!(model.asked("Blue").len(), 1);
}

#[test]
fn p10_no_text_of_an_agent_commands_the_terminal_and_it_is_left_as_it_was() {
    let world = World::with_repository(&[]);
    let trap = "\u{1b}]52;c;aGk=\u{7}\u{1b}]2;owned\u{7}\u{9b}2J\u{202e}";
    world.write("trap", trap);
    world.task("cat trap; echo end; cp trap \"name$(cat trap)\"; echo last >> name*", &[]);
    world.errand(&["run", "--", "sh", "-c", "cat trap; echo printed; sleep 600", trap]).ok();

    let mut outer = Outer::new(140, 24);
    let before = format!("{:?}", rustix::termios::tcgetattr(&outer.pty.slave).unwrap());
    outer.start(&world, &[]);
    outer.shows(r"A name\u{1b}]52;c;aGk=");
    for (keys, text) in [("\t", r"+ \u{1b}]52;c;aGk=\u{7}"), ("j", "printed"), ("x", "End t2"), ("nr", "Reply to t2")] {
        outer.type_in(keys);
        outer.shows(text);
    }
    outer.type_in("\x1b[200~one\r\ntwo\x07\x1b[201~");
    outer.shows("▎ two");
    signal(outer.pid(), Signal::TERM);
    assert_eq!(outer.exit(), Some(143));
    let received = String::from_utf8_lossy(&outer.received).into_owned();
    assert!(!received.contains("\x1b]") && !received.contains(['\u{7}', '\u{9b}', '\u{202e}']), "{received:?}");
    assert_eq!((outer.text().trim(), outer.screen.cursor().visible), ("", true));
    assert_eq!(format!("{:?}", rustix::termios::tcgetattr(&outer.pty.slave).unwrap()), before);
    // The same bytes, printed as they are, are obeyed.
    outer.screen.feed(trap.as_bytes(), &mut Vec::new());
    assert_eq!(outer.screen.title(), Some("owned"));
}
