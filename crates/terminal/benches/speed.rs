//! How fast the emulator is, from memory: `cargo bench -p errand-terminal`.
//!
//! Screens are 120x40 with 10,000 lines of history. Each figure is the best of its runs, which leaves out the time
//! that other programs took.

use std::fmt::Write;
use std::hint::black_box;
use std::time::Instant;

use errand_api::{Markup, Size};
use errand_terminal::{Screen, View};
use fastrand::Rng;

const HISTORY: usize = 10_000;
/// As much as one read from a PTY gives.
const READ: usize = 4095;

/// A megabyte of one kind of output, as it comes from a PTY.
fn corpus(kind: &str) -> Vec<u8> {
    let vocabulary: Vec<&str> = match kind {
        "unicode" => "编译 测试通过 エラー 警告 ファイル 완료 🚀 ✅ 🎉 👍🏽 café e\u{301} ok",
        _ => "build test error warning src/main.rs passed request cache 200 0x7f3a ok",
    }
    .split(' ')
    .collect();
    let words = |rng: &mut Rng, most| -> Vec<&str> {
        (0..rng.usize(4..=most)).map(|_| vocabulary[rng.usize(..vocabulary.len())]).collect()
    };
    let (rng, mut text) = (&mut Rng::with_seed(1), String::new());
    while text.len() < 1_000_000 {
        match kind {
            "sgr" => {
                for word in words(rng, 10) {
                    let pens = ["1;31", "32", &format!("38;5;{}", rng.u8(..)), &format!("38;2;{};90;200", rng.u8(..))];
                    write!(text, "\x1b[{}m{word}\x1b[0m ", pens[rng.usize(..4)]).unwrap();
                }
                text += "\r\n";
            }
            "tui" => {
                text += "\x1b[?25l";
                for row in 1..=40 {
                    let (colour, line) = (rng.u8(..), words(rng, 9).join(" "));
                    write!(text, "\x1b[{row};1H\x1b[38;5;{colour}m│ {line}\x1b[0m\x1b[K\x1b[{row};120H│").unwrap();
                }
                text += "\x1b[H\x1b[?25h";
            }
            _ => write!(text, "12:00:{:06.3} INFO {}\r\n", rng.f32() * 59., words(rng, 14).join(" ")).unwrap(),
        }
    }
    text.into_bytes()
}

fn microseconds<T>(mut work: impl FnMut() -> T) -> f64 {
    let once = |_| {
        let began = Instant::now();
        black_box(work());
        began.elapsed().as_secs_f64() * 1e6
    };
    (0..40).map(once).fold(f64::MAX, f64::min)
}

fn checkpoint(screen: &Screen) -> String {
    let saved = screen.save();
    let (save, restore) = (microseconds(|| screen.save()), microseconds(|| Screen::restore(&saved)));
    format!("checkpoint {:7} bytes, save {save:5.1} µs, restore {restore:5.1} µs", saved.len())
}

fn main() {
    let (size, out) = (Size::default(), &mut Vec::new());
    for kind in ["ascii", "sgr", "unicode", "tui"] {
        let (bytes, mut screen) = (corpus(kind), Screen::new(size, HISTORY));
        let time = microseconds(|| bytes.chunks(READ).for_each(|read| screen.feed(read, out)));
        println!("{kind:8} {:4.0} MB/s, {}", bytes.len() as f64 / time, checkpoint(&screen));
    }

    let mut screen = Screen::new(size, HISTORY);
    screen.feed(b"$ ", out);
    println!("new {:.1} µs; with a prompt, {}", microseconds(|| Screen::new(size, HISTORY)), checkpoint(&screen));

    screen.feed(&corpus("sgr"), out);
    let mut view = View::new(size, false);
    let repaint = microseconds(|| View::new(size, false).update(&screen, &mut Vec::new()));
    view.update(&screen, out);
    let echo = microseconds(|| {
        out.clear();
        screen.feed(b"v", out);
        view.update(&screen, out);
    });
    let read = microseconds(|| screen.read(0, Markup::Text));
    println!("repaint {repaint:.1} µs, read {read:.1} µs, echoed key {echo:.2} µs and {} byte", out.len());
}
