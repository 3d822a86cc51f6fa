//! History, resizing and reading.

use errand_api::Markup;
use errand_terminal::Screen;
use fastrand::Rng;

use crate::{after, cursor, feed, lines, noise, size};

#[test]
fn t4_a_region_at_the_top_feeds_history() {
    let printed: Vec<String> = (1..=300).map(|n| format!("line {n}{}", " wide".repeat(n % 50 / 49 * 40))).collect();
    let screen = after(80, 24, format!("\x1b[1;20r\x1b[20H{}", printed.join("\r\n")));
    assert_eq!(lines(&screen)[19..], printed);
    assert_eq!(lines(&after(8, 3, "top\x1b[2;3r\x1b[2H1\r\n2\r\n3")), ["top", "2", "3"]);
}

#[test]
fn t5_wide_characters_survive_reflow() {
    let edge = format!("{}界 after", "x".repeat(79));
    let mut screen = after(80, 24, format!("🌍 日本語 end \r\n{edge}\r\n\x1b[?1049hgone\x1b[?1049l"));
    let before = screen.rows(Markup::Text);
    for cols in [11, 80] {
        screen.resize(size(cols, 24));
        assert_eq!(lines(&screen), ["🌍 日本語 end", &edge]);
    }
    assert_eq!((screen.rows(Markup::Text), cursor(&screen)), (before, (3, 0)));
}

#[test]
fn no_resize_changes_the_text_or_where_it_goes_on() {
    let words = ["a", "word ", "日本語", "🌍", "e\u{301}\u{302}\u{303}", "\x1b[31m", "\x1b[m", "\r\n", "\r\n"];
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let (mut resized, mut steady) = (after(10, 5, ""), after(1000, 5, ""));
        for _ in 0..20 {
            let text: String = (0..rng.usize(..9)).map(|_| words[rng.usize(..words.len())]).collect();
            feed(&mut steady, &text);
            feed(&mut resized, &text);
            resized.resize(noise::size(rng));
            assert_eq!(resized.position(), steady.position(), "seed {seed}");
        }
        for screen in [&mut resized, &mut steady] {
            feed(screen, "end");
        }
        assert_eq!(resized.read(999, Markup::Ansi).lines, steady.read(999, Markup::Ansi).lines, "seed {seed}");
    }
}

#[test]
fn growing_pulls_rows_back_from_history() {
    let mut screen = after(4, 2, "1\r\n2\r\nabcdef\r\n$ ");
    screen.resize(size(8, 3));
    assert_eq!((screen.rows(Markup::Text), cursor(&screen)), (vec!["2".into(), "abcdef".into(), "$".into()], (2, 2)));
    feed(&mut screen, "\x1b[H\x1b[2J$ ");
    screen.resize(size(20, 3));
    assert_eq!(screen.rows(Markup::Text), ["$", "", ""], "a cleared screen stays clear");
}

#[test]
fn the_main_screen_reflows_behind_the_alternate_one() {
    let mut screen = after(8, 3, "abcdefgh12\x1b[?1049h\x1b[H12345678");
    screen.resize(size(4, 2));
    assert_eq!(screen.rows(Markup::Text), ["1234", ""]);
    feed(&mut screen, "\x1b[?1049l3");
    assert_eq!(lines(&screen), ["abcdefgh123"]);
}

#[test]
fn a_reading_says_what_it_left_out() {
    let mut screen = Screen::new(size(4, 2), 3);
    feed(&mut screen, "1\r\n2\r\n3\r\n4\r\n5 wraps\r\n6\r\n7");
    let summary = |screen: &Screen, lines| {
        let reading = screen.read(lines, Markup::Text);
        (reading.lines.join("|"), reading.history, reading.more, reading.dropped)
    };
    assert_eq!(summary(&screen, 0), ("6|7".into(), 0, 3, 2));
    assert_eq!(summary(&screen, 2), ("4|5 wraps|6|7".into(), 2, 1, 2));
    feed(&mut screen, " is long..");
    assert_eq!(summary(&screen, 0), (" long..".into(), 0, 4, 3));
    assert_eq!(summary(&screen, 1), ("7 is long..".into(), 1, 3, 3));
    feed(&mut screen, "\x1b[H\x1b[2J\x1b[3J");
    assert_eq!(summary(&screen, 9), (String::new(), 0, 0, 7));
}

#[test]
fn text_since_a_position_misses_nothing() {
    let mut screen = after(6, 3, "old\r\nolder\r\n$ ");
    let position = screen.position();
    assert_eq!((position, screen.top_position()), (2, 0));
    feed(&mut screen, "a long line\r\n1\r\n\x1b[H\x1b[2J2  \r\n3\r\n4\r\nName: ");
    assert_eq!(screen.text_since(position), "$ a long line\n1\n2\n3\n4\nName: ");
    assert_eq!(screen.text_since(screen.position()), "3\n4\nName: ");
    assert_eq!(screen.text_since(u64::MAX), "3\n4\nName: ");
    assert!(screen.text_since(0).starts_with("old\nolder\n$ a"));
}
