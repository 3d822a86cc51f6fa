//! Keys by name, and what a viewer types. `^` stands for ESC.

use errand_terminal::{Draft, Key, Typed, Typing};

use crate::after;

fn esc(text: &str) -> String {
    text.replace('^', "\x1b")
}

#[track_caller]
fn check_keys(modes: &str, cases: &[(&str, &str)]) {
    let keyboard = after(8, 2, esc(modes)).keyboard();
    for (name, bytes) in cases {
        let mut out = Vec::new();
        keyboard.encode(&name.parse().unwrap(), &mut out);
        assert_eq!(String::from_utf8(out).unwrap(), esc(bytes), "{name}");
    }
}

#[test]
fn keys_as_xterm_sends_them() {
    check_keys("", &[("x", "x"), ("X", "X"), ("shift+x", "X"), ("é", "é"), ("É", "É"), ("+", "+"), ("alt++", "^+")]);
    check_keys("", &[("Enter", "\r"), ("ESC", "^"), ("space", " "), ("Backspace", "\x7f"), ("shift+Tab", "^[Z")]);
    check_keys(
        "",
        &[("ctrl+c", "\x03"), ("Ctrl+C", "\x03"), ("ctrl+Space", "\0"), ("ctrl+\\", "\x1c"), ("ctrl+alt+a", "^\x01")],
    );
    check_keys("", &[("Up", "^[A"), ("alt+Left", "^[1;3D"), ("Home", "^[H"), ("ctrl+Delete", "^[3;5~")]);
    check_keys("", &[("F1", "^OP"), ("shift+F3", "^[1;2R"), ("F5", "^[15~"), ("f12", "^[24~"), ("f", "f")]);
    check_keys("^[?1h^[20h", &[("Up", "^OA"), ("End", "^OF"), ("ctrl+Up", "^[1;5A"), ("Enter", "\r\n")]);
}

#[test]
fn keys_under_modify_other_keys() {
    check_keys(
        "^[>4;1m",
        &[("ctrl+c", "\x03"), ("alt+x", "^x"), ("ctrl+Enter", "^[27;5;13~"), ("ctrl+1", "^[27;5;49~")],
    );
    check_keys("^[>4;2m", &[("ctrl+c", "^[27;5;99~"), ("shift+Enter", "^[27;2;13~"), ("X", "X"), ("shift+Tab", "^[Z")]);
}

#[test]
fn keys_under_the_kitty_protocol() {
    check_keys("^[>1u^[?1h", &[("x", "x"), ("X", "X"), ("Enter", "\r"), ("Esc", "^[27u"), ("ctrl+c", "^[99;5u")]);
    check_keys(
        "^[>1u^[?1h",
        &[("shift+Enter", "^[13;2u"), ("shift+Tab", "^[9;2u"), ("Up", "^[A"), ("F1", "^[P"), ("F3", "^[13~")],
    );
    check_keys("^[>7u", &[("ctrl+shift+a", "^[97:65;6u"), ("Backspace", "\x7f")]);
    check_keys("^[>8u", &[("x", "^[120u"), ("X", "^[120;2u"), ("Enter", "^[13u")]);
    check_keys("^[>31u", &[("X", "^[120:88;2;88u"), ("é", "^[233;1;233u"), ("ctrl+x", "^[120;5u")]);
    check_keys("^[>1u^[<u", &[("Esc", "^")]);
}

#[test]
fn an_unknown_key_is_a_clear_error() {
    for name in ["", "hello", "ctrl+", "hyper+x", "C-c", "F0", "F13", "f+1", "++", "\n"] {
        let error = name.parse::<Key>().unwrap_err();
        assert_eq!(error.message, format!("`{}` is not a key", name.escape_default()));
        assert!(error.hint.unwrap().contains("PageUp"));
    }
}

/// What each read yields, with `|` between reads.
fn split(reads: &str) -> String {
    let mut typing = Typing::default();
    let read = |bytes: &str| {
        let mut seen = String::new();
        typing.split(esc(bytes).as_bytes(), |typed| match typed {
            Typed::Keys(keys) => seen += &String::from_utf8_lossy(keys).replace('\x1b', "^"),
            command => seen += &format!("<{command:?}>"),
        });
        seen
    };
    reads.split('|').map(read).collect::<Vec<_>>().join("|")
}

#[test]
fn detach_and_scroll_are_found_in_every_encoding() {
    for key in ["\x1c", "^[92;5u", "^[92;5:1u", "^[92;5:2u", "^[92;69u", "^[92;197u", "^[1105::92;5u", "^[27;5;92~"] {
        assert_eq!(split(&format!("a^[A{key}é")), "a^[A<Detach>é");
    }
    assert_eq!(split("^\x1c"), "^<Detach>");
    assert_eq!(split("^[5;2~^[6;2~^[5;130:1~^[5;2:3~^[92;5:3u"), "<ScrollUp><ScrollDown><ScrollUp>");
}

#[test]
fn all_else_is_passed_on_at_once() {
    let pasted = "^[200~\x1c^[92;5u|^[5;2~^[20|x^^[201|~";
    for reads in ["^|a|^|^|^[|^O", "^|[|1", "\\^[92u^[92;7u^[5~^[5;5~^[<0;92;5M^[?92;5u", pasted] {
        assert_eq!(split(reads), reads);
    }
    assert_eq!(split(&format!("{pasted}\x1c")), format!("{pasted}<Detach>"));
}

#[test]
fn a_sequence_may_come_in_pieces() {
    assert_eq!(split("a^[9|2;|5ub"), "a||<Detach>b");
    assert_eq!(split("^[1;|5A"), "|^[1;5A");
    assert_eq!(split("^[20|0~\x1c"), "|^[200~\x1c");
    let endless = format!("^[{}|1", "1".repeat(40));
    assert_eq!(split(&endless), endless);
}

fn draft(reads: &str) -> bool {
    let mut draft = Draft::default();
    for read in reads.split('|') {
        draft.typed(esc(read).as_bytes());
        draft = postcard::from_bytes(&postcard::to_allocvec(&draft).unwrap()).unwrap();
    }
    draft.is_open()
}

#[test]
fn s2_unsent_text_is_a_draft() {
    for reads in [
        "half a thou",
        "sent\r|é",
        "ab\x7f",
        "^|a",
        "a^",
        "^[200~one\rtwo\r^[201~",
        "^[A",
        "^OA\x7f",
        "a^[D\x7f",
        "a\t\x7f",
        "a^\r",
        "a\n",
        "a\\\r",
        "a^[13;2u",
        "a^[13;1:3u",
        "^[97;2;65u",
        "^[57400u",
    ] {
        assert!(draft(reads), "{reads:?}");
    }
}

#[test]
fn s2_sent_or_deleted_text_is_not() {
    for reads in [
        "",
        "text\r",
        "text\x03",
        "text\x15",
        "^[A\r",
        "é日\x7f\x08",
        "^[200~ab^[2|01~\x7f\x7f",
        "^[I^[O^[<0;10;10M^[<0;1|0;10m^[M #!^[32;10;10M",
        "^|^[B^[D^OP^b\t\x0c",
        "a^[13u",
        "a^[13;129u",
        "a^OM",
        "a^[99;5u",
        "a^[27;5;117~",
        "^[97u^[97;1:3u^[127u^[57441;2u",
    ] {
        assert!(!draft(reads), "{reads:?}");
    }
}
