//! Bad input: no panic, and bounded memory.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use errand_api::{Markup, Size};
use errand_terminal::{Draft, Screen, Typing, View};
use fastrand::Rng;

use crate::{after, feed, lines, noise, size};

thread_local! {
    /// The bytes that this thread holds, and the most that it has held.
    static HELD: Cell<(isize, isize)> = const { Cell::new((0, 0)) };
}

struct Counting;

fn count(bytes: isize) {
    let (now, peak) = HELD.get();
    HELD.set((now + bytes, peak.max(now + bytes)));
}

// SAFETY: every request goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller's promises are the ones that this needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Feeds `start`, then `piece(0)`, `piece(1)` and so on up to `total` bytes, and checks the peak of memory.
#[track_caller]
fn flood(start: &str, total: usize, most: isize, piece: impl Fn(usize) -> String) -> Screen {
    HELD.set((0, 0));
    let mut screen = after(120, 40, start);
    let (mut fed, mut index) = (0, 0);
    while fed < total {
        let piece = piece(index);
        feed(&mut screen, &piece);
        (fed, index) = (fed + piece.len(), index + 1);
    }
    assert!(HELD.get().1 < most, "{} bytes", HELD.get().1);
    screen
}

#[test]
fn an_endless_line_keeps_its_end() {
    let mut screen = flood("", 6_000_000, 4_000_000, |_| "0123456789".repeat(400));
    feed(&mut screen, "end");
    screen.resize(size(33, 7));
    let reading = screen.read(9, Markup::Text);
    assert_eq!((reading.lines.len(), reading.dropped), (1, 1));
    assert!(reading.lines[0].len() > 900_000 && reading.lines[0].ends_with("7890123456789end"));
}

#[test]
fn an_endless_sequence_is_not_kept() {
    for (start, piece) in
        [("\x1b]2;", "t"), ("\x1bP+q", "41"), ("\x1b_", "x"), ("\x1b[", "9"), ("\x1b[", "1;"), ("\x1b", " ")]
    {
        let mut screen = flood(start, 300_000, 50_000, |_| piece.repeat(2000));
        assert_eq!(feed(&mut screen, "\x1b\\ok"), "");
        assert_eq!((lines(&screen), screen.title()), (vec!["ok".into()], None));
    }
}

#[test]
fn endless_combining_marks_are_dropped() {
    assert_eq!(lines(&flood("e", 200_000, 50_000, |_| "\u{301}".repeat(1000))), [format!("e{}", "\u{301}".repeat(15))]);
    flood("", 200_000, 50_000, |_| format!("\re{}", "\u{301}".repeat(15)));
}

#[test]
fn endless_hyperlinks_are_bounded() {
    let uri = |n| format!("http://a/{n}{}", "x".repeat(2000));
    let screen = flood("", 1_000_000, 100_000, |n| format!("\r\x1b]8;;{}\x07x", uri(n % 100)));
    assert!(screen.link_at(0, 0).is_some(), "links that were overwritten make room");
    let screen = flood("", 2_000_000, 400_000, |n| format!("\x1b]8;;{}\x07x", uri(n)));
    assert_eq!((screen.link_at(0, 1), screen.link_at(0, 100)), (Some(&*uri(1)), None));
}

#[test]
fn endless_reports_and_stacks_are_bounded() {
    flood("", 400_000, 100_000, |n| {
        format!(
            "\x1b]7501;state=done:id=a{n}\x07\x1b]133;A\x07\x1b]133;C\x07\x1b]2;{n}\x07\x1b[22t\x1b[>1u\x1b]4;{n};#123\x07"
        )
    });
}

#[test]
fn huge_counts_do_no_more_than_a_screenful() {
    let mut screen = after(10, 4, "x\x1b[4294967296b");
    assert_eq!(lines(&screen), ["x".repeat(11)]);
    feed(&mut screen, "\x1b[65535S");
    assert_eq!(screen.top_position(), 3);
}

#[test]
fn impossible_sizes_are_clamped() {
    let mut screen = Screen::new(size(0, 0), usize::MAX);
    assert_eq!(screen.size(), Size::MIN);
    feed(&mut screen, "日本語 text");
    for (asked, got) in [(size(65535, 65535), Size::MAX), (size(0, 65535), size(2, 500)), (size(0, 0), Size::MIN)] {
        screen.resize(asked);
        assert_eq!((screen.size(), lines(&screen)), (got, vec!["日本語 text".into()]));
        for viewer in [size(0, 0), size(65535, 65535)] {
            View::new(viewer, false).update(&screen, &mut Vec::new());
        }
    }
}

#[test]
fn random_bytes_never_panic_or_come_back_as_controls() {
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let mut screen = Screen::new(noise::size(rng), rng.usize(..4));
        let (mut typing, mut draft) = (Typing::default(), Draft::default());
        for _ in 0..10 {
            let mut bytes = noise::output(rng, 60);
            for _ in 0..rng.usize(..bytes.len()) {
                let at = rng.usize(..bytes.len());
                bytes[at] = rng.u8(..);
            }
            feed(&mut screen, &bytes);
            screen.resize(size(rng.u16(..30), rng.u16(..9)));
            typing.split(&bytes, |_| {});
            draft.typed(&bytes);
        }
        assert!(!lines(&screen).concat().contains(char::is_control), "seed {seed}");
        assert!(Screen::restore(&screen.save()).is_ok(), "seed {seed}");
    }
}
