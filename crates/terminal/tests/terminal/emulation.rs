//! What each sequence does to the screen.

use errand_api::Markup;

use crate::{after, cursor, feed, lines};

/// On a screen of 8x4, with `|` between rows.
#[track_caller]
fn check(output: &str, rows: &str, at: (u16, u16)) {
    let screen = after(8, 4, output);
    assert_eq!((&*screen.rows(Markup::Text).join("|"), cursor(&screen)), (rows, at), "{output:?}");
}

fn ansi(output: &str) -> String {
    after(8, 4, output).rows(Markup::Ansi)[0].replace('\x1b', "")
}

#[test]
fn wrapping_waits_for_the_next_character() {
    check("12345678", "12345678|||", (0, 7));
    check("12345678\r\nx", "12345678|x||", (1, 1));
    check("123456789", "12345678|9||", (1, 1));
    check("12345678\x1b[m\x1b[K9", "12345678|9||", (1, 1));
    check("12345678\x08x", "123456x8|||", (0, 7));
    check("\x1b[?7l1234567890", "12345670|||", (0, 7));
    check("\x1b[?7l12345678\x1b[?7hx", "1234567x|||", (0, 7));
}

#[test]
fn wide_and_combining_characters() {
    check("1234567日", "1234567|日||", (1, 2));
    check("日本\x1b[2Gx", " x本|||", (0, 2));
    check("日本\x1b[1Gx", "x 本|||", (0, 1));
    check("日本\x1b[2G語", " 語|||", (0, 3));
    check("日本語界\x1b[1G\x1b[@", " 日本語|||", (0, 0));
    check("日本\x1b[2G\x1b[P", " 本|||", (0, 1));
    check("e\u{301}日\u{301}\u{302}x", "e\u{301}日\u{301}\u{302}x|||", (0, 4));
    check("1234567e\u{301}", "1234567e\u{301}|||", (0, 7));
    check("\u{301}a\u{9b}\x7fb", "ab|||", (0, 2));
}

#[test]
fn invalid_utf8_shows_as_the_standard_library_reads_it() {
    let bytes = b"a\xffb\xe6\x97c\xc0\x80\xed\xa0\x80\xe0\x80\x80\xf4\x90\x80\x80\xf0\x9f\x8c\xe6\x97\xa5";
    assert_eq!(lines(&after(80, 2, bytes)), [String::from_utf8_lossy(bytes)]);
}

#[test]
fn many_different_characters_are_never_confused() {
    let text: String =
        ('\u{4e00}'..'\u{7000}').zip(('\u{100}'..'\u{250}').cycle()).flat_map(<[char; 2]>::from).collect();
    assert_eq!(lines(&after(80, 2, format!("{text}\r\n{text}"))), [&*text; 2]);
    check("é\x1b[b日\x1b[b🌍\x1b[b", "éé日日🌍|🌍||", (1, 2));
}

#[test]
fn moving_and_tabs() {
    check("\x1b[99;99H", "|||", (3, 7));
    check("\x1b[3;3H\x1b[A\x1b[2C\x1b[2B\x1b[D", "|||", (3, 3));
    check("\x1b[3;3H\x1b[Fa\x1b[2Eb\x1b[1d\x1b[5`c", "    c|a||b", (0, 5));
    check("a\tb", "a      b|||", (0, 7));
    check("\x1b[3G\x1bH\x1b[5G\x1bH\r\x1b[2Ia\x1b[2Zb", "  b a|||", (0, 3));
    check("\x1b[3G\x1bH\x1b[g\r\ta", "       a|||", (0, 7));
    check("\x1b[20ha\nb", "a|b||", (1, 1));
    check("a\x1b[2\n;\x003Hb", "a|  b||", (1, 3));
    check("\x1b[2\x18Ja", "Ja|||", (0, 2));
}

#[test]
fn editing() {
    let text = "abcd\r\nefgh\r\nijkl\x1b[2;2H";
    for (edit, rows, at) in [
        ("\x1b[K", "abcd|e|ijkl|", (1, 1)),
        ("\x1b[1K", "abcd|  gh|ijkl|", (1, 1)),
        ("\x1b[2K", "abcd||ijkl|", (1, 1)),
        ("\x1b[J", "abcd|e||", (1, 1)),
        ("\x1b[1J", "|  gh|ijkl|", (1, 1)),
        ("\x1b[2J", "|||", (1, 1)),
        ("\x1b[2X", "abcd|e  h|ijkl|", (1, 1)),
        ("\x1b[2P", "abcd|eh|ijkl|", (1, 1)),
        ("\x1b[5@", "abcd|e     fg|ijkl|", (1, 1)),
        ("\x1b[4hXY", "abcd|eXYfgh|ijkl|", (1, 3)),
        ("x\x1b[3b", "abcd|exxxx|ijkl|", (1, 5)),
        ("\x1b[L", "abcd||efgh|ijkl", (1, 0)),
        ("\x1b[M", "abcd|ijkl||", (1, 0)),
        ("\x1b[S", "efgh|ijkl||", (1, 1)),
        ("\x1b[2T", "||abcd|efgh", (1, 1)),
    ] {
        check(&format!("{text}{edit}"), rows, at);
    }
}

#[test]
fn scroll_regions_and_origin_mode() {
    let text = "a\r\nb\r\nc\r\nd\x1b[2;3r";
    check(&format!("{text}\x1b[3H\nx"), "a|c|x|d", (2, 1));
    check(&format!("{text}\x1b[2H\x1bMx"), "a|x|b|d", (1, 1));
    check(&format!("{text}\x1b[4H\nx"), "a|b|c|x", (3, 1));
    check(&format!("{text}\x1b[L"), "a|b|c|d", (0, 0));
    check(&format!("{text}\x1b[2H\x1b[9M"), "a|||d", (1, 0));
    check(&format!("{text}\x1b[?6hx\x1b[9;2Hy\x1b[9Az"), "a|x z|cy|d", (1, 3));
    check(&format!("{text}\x1b[3;2r\x1b[!p\x1b[4H\nx"), "b|c|d|x", (3, 1));
}

#[test]
fn line_drawing_and_saved_cursors() {
    check("\x1b(0lqk\x1b(Bq\x1b)0\x0ex\x0fx", "┌─┐q│x|||", (0, 6));
    check("\x1b[2;2H\x1b(0\x1b7\x1b(B\x1b[Hq\x1b8q", "q| ─||", (1, 2));
    assert_eq!(ansi("\x1b[31m\x1b[s\x1b[m\x1b[ux"), "[0;31mx[0m");
}

#[test]
fn the_alternate_screen_leaves_the_main_one_alone() {
    let mut screen = after(8, 2, "main\x1b[?1049h1\r\n2\r\n3\x1b7\x1b[2J\x1b[Halt");
    assert!(screen.read(0, Markup::Text).alternate);
    assert_eq!(lines(&screen), ["alt"]);
    feed(&mut screen, "\x1b[?1049l!");
    assert_eq!(lines(&screen), ["main!"]);
    check("\x1b[?47hold\x1b[?47l\x1b[?47h", "old|||", (0, 3));
    check("\x1b[?1047hold\x1b[?1047l\x1b[?47h", "|||", (0, 3));
}

#[test]
fn every_attribute_reads_back() {
    for (set, read) in [
        ("1;2;3;5;7;8;9;53", "1;2;3;5;7;8;9;53"),
        ("1;2;3;4;5;7;8;9;53;22;23;24;25;27;28;29;55;31", "31"),
        ("21", "4:2"),
        ("4:3;58:2::1:2:3", "4:3;58:2::1:2:3"),
        ("4;4:0;58;5;9;1", "1;58:5:9"),
        ("97;101", "97;101"),
        ("38;5;1;48;2;1;2;3;3", "3;38;5;1;48;2;1;2;3"),
        ("38:2:1:2:3;48:5:7", "38;2;1;2;3;48;5;7"),
        ("32;38;5;300;1", "1;32"),
    ] {
        assert_eq!(ansi(&format!("\x1b[{set}mx")), format!("[0;{read}mx[0m"));
    }
    assert_eq!(ansi("\x1b[>4;1mx\x1b[31m  "), "x");
}

#[test]
fn erasing_keeps_the_background_only() {
    assert_eq!(ansi("ab\x1b[1;4;44m\x1b[K"), "ab[0;44m      [0m");
    assert_eq!(ansi("\x1b[44m\x1b[L"), "[0;44m        [0m");
    assert_eq!(ansi("ab\r\x1b[44m\x1b[P"), "b      [0;44m [0m");
}

#[test]
fn a_full_reset_keeps_only_history() {
    let mut screen = after(8, 2, "old\x1b[?1049;1;2004h\x1b[>1u\x1b[31m\x1b]2;t\x07\x1bcnew");
    assert_eq!(screen.read(9, Markup::Ansi).lines, ["old", "new"]);
    assert_eq!((screen.keyboard(), screen.title()), (Default::default(), None));
    assert_eq!(feed(&mut screen, "\x1b[5n\x1bc"), "\x1b[0n");
}

#[test]
fn titles_links_and_folders() {
    let mut screen = after(8, 2, "\x1b]0;a;b\u{9b}\r\x07\x1b[22t\x1b]2;c\x1b\\\x1b]1;icon\x07");
    assert_eq!(screen.title(), Some("c"));
    feed(
        &mut screen,
        "\x1b[23ta\x1b]8;id=1;http://x/;y\x07b\x1b[mc\x1b]8;;\x07d\x1b]7;file://host/a%20b/caf%C3%A9\x07",
    );
    assert_eq!((screen.title(), screen.folder()), (Some("a;b"), Some("/a b/café")));
    assert_eq!([0, 1, 2, 3].map(|col| screen.link_at(0, col)), [None, Some("http://x/;y"), Some("http://x/;y"), None]);
    feed(&mut screen, "\x1b]7;file:///a%1b\x07");
    assert_eq!(screen.folder(), None);
}

#[test]
fn a_frame_is_open_until_it_ends_or_the_program_does() {
    let mut screen = after(8, 2, "\x1b[?2026h");
    assert!(screen.synchronizing() && !after(8, 2, "\x1b[?2026h\x1b[?2026l").synchronizing());
    screen.exited();
    assert!(!screen.synchronizing());
}
