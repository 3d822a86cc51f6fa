//! A second screen stands in for the viewer's terminal.

use errand_api::{Markup, Size};
use errand_terminal::{Keyboard, Screen, View};
use fastrand::Rng;

use crate::{after, cursor, feed, lines, noise, recordings, size};

struct Viewer {
    view: View,
    terminal: Screen,
}

impl Viewer {
    fn new(size: Size, observer: bool) -> Self {
        let mut terminal = Screen::new(size, 100);
        feed(&mut terminal, View::ENTER);
        Self { view: View::new(size, observer), terminal }
    }

    /// Gives what was sent.
    fn update(&mut self, screen: &Screen) -> String {
        let mut out = Vec::new();
        self.view.update(screen, &mut out);
        assert_eq!(feed(&mut self.terminal, &out), "", "a view asks nothing");
        String::from_utf8(out).unwrap()
    }

    fn resize(&mut self, size: Size) {
        self.terminal.resize(size);
        self.view.resize(size);
    }

    fn rows(&self) -> Vec<String> {
        self.terminal.rows(Markup::Text)
    }

    #[track_caller]
    fn assert_shows(&self, screen: &Screen, case: &str) {
        let (outer, Size { cols, rows }) = (&self.terminal, screen.size());
        assert_eq!(outer.rows(Markup::Ansi), screen.rows(Markup::Ansi), "{case}");
        assert_eq!((outer.cursor(), outer.title()), (screen.cursor(), screen.title()), "{case}");
        assert_eq!(outer.keyboard(), Keyboard { new_line: false, ..screen.keyboard() }, "{case}");
        assert!(!outer.synchronizing(), "{case}");
        for (row, col) in (0..rows).flat_map(|row| (0..cols).map(move |col| (row, col))) {
            assert_eq!(outer.link_at(row, col), screen.link_at(row, col), "{case}");
        }
    }
}

/// The mirrored modes and the cursor's shape, as a program would learn them.
fn settings(screen: &Screen) -> String {
    let modes = [1, 5, 9, 25, 66, 1000, 1002, 1003, 1004, 1005, 1006, 1015, 1016, 2004];
    let queries = modes.map(|mode| format!("\x1b[?{mode}$p")).concat();
    feed(&mut Screen::restore(&screen.save()).unwrap(), format!("\x18{queries}\x1bP$q q\x1b\\\x1b[?u\x1b[?4m"))
}

#[test]
fn updates_reproduce_the_screen_across_resizes_and_restores() {
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let mut screen = Screen::new(noise::size(rng), 20);
        let mut viewers = [(); 2].map(|()| Viewer::new(screen.size(), false));
        for step in 0..30 {
            let pieces = rng.usize(..16);
            feed(&mut screen, noise::output(rng, pieces));
            match rng.u8(..20) {
                0 => screen = Screen::restore(&screen.save()).unwrap(),
                1 => {
                    screen.resize(noise::size(rng));
                    viewers.iter_mut().for_each(|viewer| viewer.resize(screen.size()));
                }
                _ => {}
            }
            // The second viewer is slow, and misses most steps.
            for viewer in &mut viewers[..if step % 5 == 4 { 2 } else { 1 }] {
                viewer.update(&screen);
                viewer.assert_shows(&screen, &format!("seed {seed}, step {step}"));
                assert_eq!(viewer.update(&screen), "", "seed {seed}, step {step}");
            }
        }
        assert_eq!(settings(&viewers[0].terminal), settings(&screen), "seed {seed}");
    }
}

#[test]
fn updates_reproduce_the_recordings() {
    for (name, bytes) in recordings::all() {
        let (mut screen, mut viewer) = (after(120, 40, ""), Viewer::new(size(120, 40), false));
        for (index, read) in bytes.chunks(1500).enumerate() {
            feed(&mut screen, read);
            viewer.update(&screen);
            viewer.assert_shows(&screen, &format!("{name}, read {index}"));
        }
    }
}

#[test]
fn the_first_update_assumes_nothing() {
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let Size { cols, rows } = noise::size(rng);
        let screen = after(cols, rows, [noise::output(rng, 80), b"\x18\x1b]2;title\x07".into()].concat());
        let mut viewer = Viewer::new(screen.size(), false);
        feed(&mut viewer.terminal, [noise::output(rng, 80), b"\x18\x1b[20l\x1b]2;cut".into()].concat());
        viewer.update(&screen);
        viewer.assert_shows(&screen, &format!("seed {seed}"));
        assert_eq!(settings(&viewer.terminal), settings(&screen), "seed {seed}");
    }
}

#[test]
fn a_viewer_of_another_size_stays_the_same_as_a_fresh_one() {
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let (mut screen, size) = (Screen::new(noise::size(rng), 20), noise::size(rng));
        let mut viewer = Viewer::new(size, true);
        for _ in 0..20 {
            feed(&mut screen, noise::output(rng, 8));
            if rng.u8(..20) == 0 {
                screen.resize(noise::size(rng));
            }
            viewer.view.scroll(&screen, rng.i32(-1..=2));
            viewer.update(&screen);
        }
        feed(&mut screen, "\x18\x1b[?6l\x1b[H");
        viewer.view.unscroll();
        viewer.update(&screen);
        let mut fresh = Viewer::new(size, true);
        fresh.update(&screen);
        assert_eq!(viewer.terminal.rows(Markup::Ansi), fresh.terminal.rows(Markup::Ansi), "seed {seed}");
    }
}

#[test]
fn a_small_viewer_follows_the_cursor() {
    let mut screen = after(10, 4, "one\r\ntwo\r\n日本語\r\n0123456");
    let mut viewer = Viewer::new(size(5, 2), true);
    viewer.update(&screen);
    assert_eq!((viewer.rows(), cursor(&viewer.terminal)), (vec![" 語".into(), "3456".into()], (1, 4)));
    feed(&mut screen, "\x1b[2;1H");
    viewer.update(&screen);
    assert_eq!((viewer.rows(), cursor(&viewer.terminal)), (vec!["two".into(), "日本".into()], (0, 0)));
}

#[test]
fn t3_leaving_restores_the_terminal_even_after_a_cut_write() {
    let program = "\x1b[?1049h\x1b[?1;5;1003;1004;1006;2004h\x1b=\x1b[>31u\x1b[>4;2m\x1b[?25l\x1b[5 q\x1b]2;theirs\x07\
        \x1b[1;44m日本\x1b]8;;http://a\x07link\r\n1\r\n2\r\n3";
    let shells = ["$ ls\r\nfile\r\n$ ", "\x1b]2;mine\x07\x1b[?1;1002;1004;2004h\x1b[>1u\x1b[32m\x1b(0$ "];
    let (mut screen, mut view, mut sent) = (after(12, 4, program), View::new(size(12, 4), false), Vec::new());
    view.update(&screen, &mut sent);
    feed(&mut screen, "\r\n4\x1b]2;\x07");
    view.update(&screen, &mut sent);
    for shell in shells {
        let observe = |screen: &mut Screen| {
            let replies = feed(screen, "\x1b[?2026$p\x1b[?7$p\x1bP$qr\x1b\\next\x1b[<u\x1b[23t");
            (screen.read(99, Markup::Ansi), screen.link_at(0, 2).is_some(), settings(screen), replies)
        };
        let expected = (settings(&after(12, 4, shell)), observe(&mut after(12, 4, shell)));
        for cut in 0..=sent.len() {
            let mut outer = after(12, 4, [shell.as_bytes(), View::ENTER, &sent[..cut], View::LEAVE].concat());
            assert_eq!((settings(&outer), observe(&mut outer)), expected, "cut at {cut}");
        }
    }

    let mut again = Viewer::new(size(12, 4), false);
    again.update(&screen);
    assert_eq!(settings(&again.terminal), settings(&screen));
}

#[test]
fn t3_leaving_needs_no_support_for_saved_modes() {
    let mut viewer = Viewer::new(size(12, 4), false);
    viewer.update(&after(12, 4, "\x1b[?1;5;66;1003;1004;1016;2004h\x1b[?25l"));
    let leave = str::from_utf8(View::LEAVE).unwrap().replace("2004r", "2004z");
    feed(&mut viewer.terminal, leave);
    assert_eq!(settings(&viewer.terminal), settings(&after(12, 4, "")));
}

#[test]
fn an_observer_gets_no_input_modes() {
    let mut viewer = Viewer::new(size(12, 4), true);
    viewer.update(&after(12, 4, "\x1b[?1;66;1003;1004;1006;2004h\x1b[>31u\x1b[>4;2m"));
    assert_eq!(settings(&viewer.terminal), settings(&after(12, 4, "")));
}

#[test]
fn t7_queries_and_the_clipboard_never_reach_a_viewer() {
    let (mut screen, mut viewer) = (after(20, 8, ""), Viewer::new(size(20, 8), false));
    viewer.update(&screen);
    let replies = feed(&mut screen, "\x1b[5;9H\x1b[6n\x1b[c\x1b]52;c;aGk=\x07\x1b]52;c;?\x07");
    assert_eq!(replies, "\x1b[5;9R\x1b[?62;22c");
    assert_eq!(viewer.update(&screen), "\x1b[5;9H");
}

#[test]
fn small_changes_cost_few_bytes() {
    let text: String = (0..60).map(|n| format!("line {n} {}\r\n", "x".repeat(n))).collect();
    let (mut screen, mut viewer) = (after(120, 40, text + "\x07$ "), Viewer::new(size(120, 40), false));
    let repaint = viewer.update(&screen);
    assert!(repaint.contains("\x1b[?2026h") && repaint.ends_with("\x1b[?2026l") && !repaint.contains('\x07'));
    let mut sent = |output: &str| {
        feed(&mut screen, output);
        screen = Screen::restore(&screen.save()).unwrap();
        viewer.update(&screen)
    };
    assert_eq!(sent("v"), "v");
    assert_eq!(sent(" "), " ");
    assert_eq!(sent("\x07\x07"), "\x07");
    for scroll in ["\r\nnext", "\x1b[5;30r\x1b[5H\x1bMback"] {
        feed(&mut screen, scroll);
        assert!(viewer.update(&screen).len() < 40);
        viewer.assert_shows(&screen, scroll);
    }
}

#[test]
fn soft_wraps_stay_soft() {
    let (mut screen, mut viewer) = (after(5, 4, ""), Viewer::new(size(5, 4), false));
    for output in ["abcde", "f", "ghijklm\r\n", "\x1b[1;5HXY", "\x1b[2;3H\x1b[K", "\x1b[4H12345678"] {
        feed(&mut screen, output);
        viewer.update(&screen);
        assert_eq!(lines(&viewer.terminal), screen.read(0, Markup::Text).lines, "{output:?}");
    }
}

#[test]
fn a_page_of_history_stays_put_while_output_arrives() {
    let mut screen = after(10, 3, "1\r\n2\r\n3\r\n4 is a long line\r\n5\r\n6\r\n7\r\n8");
    let mut viewer = Viewer::new(size(10, 3), false);
    let mut page = |screen: &Screen, pages| {
        viewer.view.scroll(screen, pages);
        viewer.update(screen);
        assert_eq!(viewer.terminal.cursor().visible, !viewer.view.is_scrolled());
        viewer.rows()
    };
    assert_eq!(page(&screen, -1), ["4 is a lon", "g line", "5"]);
    feed(&mut screen, "\r\n9");
    assert_eq!(page(&screen, 0), ["4 is a lon", "g line", "5"]);
    assert_eq!(page(&screen, i32::MIN), ["1", "2", "3"]);
    assert_eq!(page(&screen, 2), ["6", "7", "8"]);
    assert_eq!(page(&screen, 1), ["7", "8", "9"]);
    screen.resize(size(6, 3));
    assert_eq!(page(&screen, -1), ["line", "5", "6"]);
    assert_eq!(page(&screen, i32::MAX), ["7", "8", "9"]);
}
