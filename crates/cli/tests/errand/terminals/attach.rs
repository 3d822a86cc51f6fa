//! Viewers, on a real PTY.

use errand_api::{Markup, Reading, Size};
use errand_terminal::Screen;
use rustix::process::Signal;
use rustix::termios::tcgetattr;

use super::*;

/// Waits until the viewer shows `text`, and has the very colours and cursor of the terminal.
#[track_caller]
fn mirrors(world: &World, outer: &mut Outer, id: &str, text: &str) {
    outer.shows(text);
    outer.until("the same screen", |outer| {
        let inner: Reading = serde_json::from_value(world.errand(&["read", id, "--ansi", "--json"]).json()).unwrap();
        let shown = outer.screen.read(0, Markup::Ansi);
        (shown.lines, shown.cursor, shown.size) == (inner.lines, inner.cursor, inner.size)
    });
}

#[test]
fn vim_is_repainted_exactly_through_typing_a_resize_and_a_crash() {
    let world = World::new();
    world.write("a.c", (1..=200).map(|n| format!("int n{n} = {n}; /* 日本語 */\n")).collect::<String>());
    let id = start(&world, &[], &["vim", "--clean", "-n", "+set number", "a.c"]);
    world.wait_for(&id, "n30 ");
    let mut outer = viewer(&world, &[&id]);
    mirrors(&world, &mut outer, &id, "n1 = 1;");
    outer.type_in("G");
    mirrors(&world, &mut outer, &id, "n200 = 200;");
    outer.resize(60, 30);
    mirrors(&world, &mut outer, &id, "n172 = 172;");
    world.crash("server_pid");
    outer.type_in("ggiédit ");
    mirrors(&world, &mut outer, &id, "édit int n1 ");
    outer.type_in("\x1b:wq\r");
    assert_eq!(outer.exit(), Some(0));
    has(&outer.text(), "t1 exited 0");
    assert!(world.read("a.c").starts_with("édit int n1 "));
}

#[test]
fn less_and_top_are_repainted_exactly() {
    let world = World::new();
    world.sh("seq 500 >numbers");
    for (command, first, typed, then) in
        [(&["less", "numbers"][..], "numbers", "/250\r", "260"), (&["top", "-d", "600", "-p", "1"], "PID", "h", "Help")]
    {
        let id = start(&world, &["--size", "80x24"], command);
        let mut outer = viewer(&world, &[&id]);
        mirrors(&world, &mut outer, &id, first);
        outer.type_in(typed);
        mirrors(&world, &mut outer, &id, then);
    }
}

#[test]
fn the_agents_recordings_reach_a_live_viewer_and_a_late_one() {
    let world = World::new();
    for agent in ["claude", "codex", "gemini", "opencode", "pi"] {
        let path = repository().join(format!("crates/terminal/tests/recordings/{agent}.raw"));
        let mut wanted = Screen::new(Size::default(), 0);
        wanted.feed(&std::fs::read(&path).unwrap(), &mut Vec::new());
        let script = format!(r"{RAW}; head -c1 >/dev/null; printf '\033c'; cat '{}'; exec sleep 600", path.display());
        let id = ready(&world, &script);
        for live in [true, false] {
            let mut outer = Outer::new(120, 40);
            outer.start(&world, &["attach", &id]);
            if live {
                outer.shows("ready");
                outer.type_in("x");
            }
            outer.until(agent, |Outer { screen, .. }| {
                (screen.rows(Markup::Ansi), screen.cursor()) == (wanted.rows(Markup::Ansi), wanted.cursor())
            });
        }
    }
}

/// All that a terminal says of its own modes, with its title, text and line settings.
fn condition(outer: &mut Outer) -> String {
    let mut replies = Vec::new();
    for mode in [1, 25, 1002, 1004, 1006, 1049, 2004, 2026] {
        outer.screen.feed(format!("\x1b[?{mode}$p").as_bytes(), &mut replies);
    }
    let (screen, settings) = (&outer.screen, tcgetattr(&outer.pty.slave).unwrap());
    let flags = rustix::fs::fcntl_getfl(&outer.pty.slave);
    format!("{} {:?} {:?} {settings:?} {flags:?}", replies.escape_ascii(), screen.keyboard(), screen.title())
}

#[test]
fn t3_leaving_restores_the_outer_terminal_and_attaching_again_the_programs_modes() {
    let world = World::new();
    let modes = r"\033[?1049h\033[?1;1002;1004;1006;2004h\033[>5u\033[?25l\033]2;inner\a";
    let id = ready(&world, &format!("printf '{modes}'; {RAW}; cat >typed"));
    let mut outer = Outer::new(80, 24);
    outer.screen.feed(b"\x1b]2;mine\x07$ errand attach\r\n", &mut Vec::new());
    let before = condition(&mut outer);
    // With kitty's flags on, a terminal sends Ctrl+\ as a sequence.
    for (keys, code) in [(Some("\x1c"), 0), (None, 143), (Some("\x1b[92;5u"), 0)] {
        outer.start(&world, &["attach", &id]);
        outer.until("its title", |outer| outer.screen.title() == Some("inner"));
        has(&condition(&mut outer), r"[?1;1$y\x1b[?25;2$y\x1b[?1002;1$y\x1b[?1004;1$y\x1b[?1006;1$y");
        assert!(outer.screen.keyboard().bracketed_paste && outer.screen.keyboard().kitty_flags == 5);
        keys.map_or_else(|| signal(outer.pid(), Signal::TERM), |keys| outer.type_in(keys));
        assert_eq!(outer.exit(), Some(code));
        assert_eq!(condition(&mut outer), before);
        assert!(outer.text().starts_with("$ errand attach\ndetached from t1\n"), "{}", outer.text());
    }
    assert_eq!(world.read("typed"), "");
}

#[test]
fn mouse_pastes_and_kitty_keys_go_in_and_links_come_out_but_no_clipboard() {
    let world = World::new();
    let output = r"\033]52;c;c2VjcmV0\a\033]8;;https://example.com/\alink\033]8;;\a";
    let id = ready(&world, &format!("{RAW}; head -c1 >/dev/null; printf '{output}'; cat >typed"));
    let mut outer = viewer(&world, &[&id]);
    outer.shows("ready");
    outer.type_in("x");
    outer.shows("link");
    assert_eq!(outer.screen.link_at(1, 0), Some("https://example.com/"));
    assert!(!String::from_utf8_lossy(&outer.received).contains("]52;"));
    let typed = "\x1b[<0;10;5M\x1b[200~a\x1cb\rc\x1b[201~\x1b[13;2u\x1b[I";
    outer.type_in(typed);
    file_becomes(&world, "typed", typed);
}

#[test]
fn half_a_synchronized_frame_is_not_shown_but_one_that_never_ends_is() {
    let world = World::new();
    // The reply to the query proves that the server has taken in the first half.
    let frame = r"printf '\033[?2026hhalf\033[5n'; head -c4 >/dev/null; printf '\rwhole\033[?2026l'";
    let id = ready(&world, &format!(r"{RAW}; while head -c1 >/dev/null; do printf '\033c'; {frame}; done"));
    let mut outer = viewer(&world, &[&id]);
    outer.shows("ready");
    // A busy machine can outlast the server's patience with a frame, but not every time.
    eventually("a whole frame", || {
        outer.received.clear();
        outer.type_in("x");
        outer.until("the frame", |outer| String::from_utf8_lossy(&outer.received).contains("whole"));
        !String::from_utf8_lossy(&outer.received).contains("half")
    });
    let id = ready(&world, r"printf '\033[?2026hready'; cat");
    viewer(&world, &[&id]).shows("ready");
}

#[test]
fn taking_over_tells_the_other_and_an_observer_neither_types_nor_resizes() {
    let world = World::new();
    let id = ready(&world, &format!("{RAW}; tee typed"));
    let mut first = viewer(&world, &[&id]);
    first.shows("ready");
    let (mut second, mut observer) = (Outer::new(70, 20), Outer::new(40, 10));
    second.start(&world, &["attach", &id]);
    first.shows("Taken over by another viewer");
    observer.start(&world, &["attach", &id, "--observe"]);
    observer.shows("ready");
    observer.resize(30, 8);
    world.errand(&["server", "restart"]).ok();
    eventually("three viewers", || world.get(&id)["viewers"] == 3);
    second.type_in("second");
    for mut watcher in [first, observer] {
        watcher.shows("second");
        watcher.type_in("watcher\x1c");
        assert_eq!(watcher.exit(), Some(0));
    }
    second.type_in("!");
    file_becomes(&world, "typed", "second!");
    assert_eq!(world.get(&id)["size"], serde_json::json!({ "cols": 70, "rows": 20 }));
}

#[test]
fn t4_lines_that_leave_a_scroll_region_reach_history_and_the_viewer() {
    let world = World::new();
    let line = |n: usize| format!("line {n} {}", "w".repeat(if n.is_multiple_of(50) { 150 } else { 1 }));
    let lines: String = (1..=300).map(|n| line(n) + "\n").collect();
    world.write("lines", &lines);
    let id = start(&world, &["--size", "80x24"], &["sh", "-c", r"printf '\033[1;20r\033[20;1H'; cat lines -"]);
    world.wait_for(&id, "^line 300 w{150}$");
    assert_eq!(read_all(&world, &id).trim_start(), lines);
    let mut outer = viewer(&world, &[&id]);
    outer.shows("line 299");
    outer.type_in("\x1b[5;2~");
    outer.shows("line 270");
}

#[test]
fn t5_wide_characters_survive_a_window_that_narrows_and_widens() {
    let world = World::new();
    let text = format!("🌍 日本語 end \n{}語 ready\n", "x".repeat(79));
    world.write("text", &text);
    let id =
        start(&world, &["--size", "80x24"], &["sh", "-c", r"cat text; printf '\033[?1049hother\033[?1049l.'; cat"]);
    world.wait_for(&id, r"^\.");
    let mut outer = viewer(&world, &[&id]);
    for (cols, row) in [(80, "\n語 ready"), (11, "日本語 e\nnd"), (80, "日本語 end")] {
        outer.resize(cols, 24);
        outer.until("the new width", |_| world.get(&id)["size"]["cols"] == cols);
        outer.shows(row);
        assert_eq!(read_all(&world, &id), text.replace(" \n", "\n") + ".\n");
    }
}

#[test]
fn t7_each_query_gets_one_reply_with_and_without_a_viewer() {
    let world = World::new();
    let ask = r"head -c1 >/dev/null; printf '\033[5;9H\033[6n\033[casked'; cat >replies";
    for attached in [false, true] {
        let id = ready(&world, &format!("rm -f replies; {RAW}; {ask}"));
        let mut outer = attached.then(|| viewer(&world, &[&id]));
        outer.iter_mut().for_each(|outer| outer.shows("ready"));
        keys(&world, &id, &["x"]);
        world.wait_for(&id, "asked");
        outer.iter_mut().for_each(|outer| outer.shows("asked"));
        // A new server replays the queries, and must not answer them again.
        world.crash("server_pid");
        outer.as_ref().map_or_else(|| keys(&world, &id, &["."]), |outer| outer.type_in("."));
        file_becomes(&world, "replies", "\x1b[5;9R\x1b[?62;22c.");
    }
}

#[test]
fn a_viewer_that_stops_reading_holds_nothing_up_and_then_catches_up() {
    let world = World::new();
    let id = ready(&world, "echo ready; read _; seq 100000; echo the end; cat");
    let mut outer = viewer(&world, &[&id]);
    outer.shows("ready");
    rustix::termios::tcflow(&outer.pty.slave, rustix::termios::Action::OOff).unwrap();
    keys(&world, &id, &["Enter"]);
    world.wait_for(&id, "the end");
    rustix::termios::tcflow(&outer.pty.slave, rustix::termios::Action::OOn).unwrap();
    mirrors(&world, &mut outer, &id, "100000\nthe end");
    assert!(outer.received.len() < 10_000);
    world.errand(&["rm", "--force", &id]).ok();
    assert_eq!(outer.exit(), Some(0), "{}", outer.text());
}

#[test]
fn attach_needs_a_terminal_other_than_the_one_it_shows() {
    let world = World::new();
    let id = world.run("errand attach $ERRAND_TERMINAL; cat");
    world.wait_for(&id, "cannot show itself");
    has(&world.errand(&["attach", &id]).fails(1), "needs a terminal");
    let mut outer = Outer::new(50, 9);
    outer.start(&world, &["run", "--attach", "--", "stty", "size"]);
    assert_eq!(outer.exit(), Some(0));
    has(&outer.text(), "9 50\nt2 exited 0");
}
