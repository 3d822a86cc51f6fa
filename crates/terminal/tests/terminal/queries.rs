//! Answers to a program's questions.

use crate::{after, feed};

#[test]
fn t7_each_query_has_one_true_answer() {
    for (query, answer) in [
        ("^[5;9H^[6n", "^[5;9R"),
        ("^[3;9r^[?6h^[2;4H^[6n^[?6n", "^[2;4R^[?2;4;1R"),
        ("^[1;80Hx^[6n", "^[1;80R"),
        ("^[c^[0c^[>c^[5n", "^[?62;22c^[?62;22c^[>1;10;0c^[0n"),
        ("^[>q", concat!("^P>|errand(", env!("CARGO_PKG_VERSION"), ")^\\")),
        ("^[18t", "^[8;24;80t"),
        ("^[?2026$p^[?2004h^[?2004$p^[?2027$p^[4$p^[?1049$p", "^[?2026;2$y^[?2004;1$y^[?2027;0$y^[4;2$y^[?1049;2$y"),
        ("^[?1000;1003h^[?1000$p^[?1002l^[?1003$p", "^[?1000;2$y^[?1003;2$y"),
        ("^[?u^[>1u^[>7u^[=2;3u^[?u^[<u^[?u^[<99u^[?u", "^[?0u^[?5u^[?1u^[?0u"),
        ("^[>1u^[?1049h^[?u^[>3u^[?1049l^[?u", "^[?0u^[?1u"),
        ("^[>4;2m^[?4m", "^[>4;2m"),
        ("^]10;?^\\^]11;?\x07", "^]10;rgb:e5e5/e5e5/e5e5^\\^]11;rgb:0000/0000/0000\x07"),
        ("^]4;1;?;110;?\x07", "^]4;1;rgb:cdcd/0000/0000\x07^]4;110;rgb:8787/afaf/d7d7\x07"),
        (
            "^]12;rgb:f/80/0000\x07^]12;?\x07^]112\x07^]12;?\x07",
            "^]12;rgb:ffff/8080/0000\x07^]12;rgb:e5e5/e5e5/e5e5\x07",
        ),
        ("^[1;4:3m^P$qm^\\^P$qr^\\^[4 q^P$q q^\\", "^P1$r0;1;4:3m^\\^P1$r1;24r^\\^P1$r4 q^\\"),
        ("^P+q436f^\\", "^P1+r436F=323536^\\"),
        ("^]7501;?^\\^[c", "^]7501;?^\\^[?62;22c"),
    ] {
        assert_eq!(feed(&mut after(80, 24, ""), query.replace('^', "\x1b")).replace('\x1b', "^"), answer, "{query}");
    }
}

#[test]
fn no_answer_holds_text_that_the_program_chose() {
    for (query, answer) in [
        ("^]2;ls\x07^[21t^[20t\x05", ""),
        ("^P$qls\n^\\", "^P0$r^\\"),
        ("^P+q6c73^\\^P+qls\n^\\", "^P0+r^\\^P0+r^\\"),
        ("^]4;ls;?\x07^]52;c;?\x07^]7501;?ls\x07", ""),
        ("^]11;ls\x07^]011;?\x07", "^]11;rgb:0000/0000/0000\x07"),
    ] {
        assert_eq!(feed(&mut after(80, 24, ""), query.replace('^', "\x1b")).replace('\x1b', "^"), answer, "{query}");
    }
}

#[test]
fn a_flood_of_queries_gets_a_bounded_number_of_whole_answers() {
    let mut screen = after(80, 24, "");
    assert_eq!(feed(&mut screen, "\x1b[c".repeat(20_000)), "\x1b[?62;22c".repeat(65_536 / 9));
    assert_eq!(feed(&mut screen, "\x1b[5n"), "\x1b[0n");
}
