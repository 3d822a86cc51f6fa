//! However the bytes are split, and wherever the screen is saved and restored, the result is the same.

use errand_api::Markup;
use errand_terminal::{Screen, View};
use fastrand::Rng;

use crate::{after, feed, lines, noise, recordings, size};

#[test]
fn any_split_gives_the_same_screen_and_replies() {
    for seed in 0..400 {
        let rng = &mut Rng::with_seed(seed);
        let (size, bytes) = (noise::size(rng), noise::output(rng, 200));
        let mut whole = Screen::new(size, 8);
        let replies = feed(&mut whole, &bytes);
        for most in [1, 9] {
            let (mut split, mut split_replies, mut rest) = (Screen::new(size, 8), String::new(), &bytes[..]);
            while !rest.is_empty() {
                split_replies += &feed(&mut split, rest.split_off(..rng.usize(1..=most.min(rest.len()))).unwrap());
            }
            assert_eq!(split_replies, replies, "seed {seed}");
            assert_eq!(split.read(99, Markup::Ansi), whole.read(99, Markup::Ansi), "seed {seed}");
            assert_eq!(split.save(), whole.save(), "seed {seed}");
        }
    }
}

#[test]
fn a_screen_restored_at_every_byte_goes_on_the_same() {
    for seed in 0..30 {
        let rng = &mut Rng::with_seed(seed);
        let size = noise::size(rng);
        let (mut steady, mut restored) = (Screen::new(size, 8), Screen::new(size, 8));
        for byte in noise::output(rng, 100) {
            restored = Screen::restore(&restored.save()).unwrap();
            assert_eq!(feed(&mut restored, [byte]), feed(&mut steady, [byte]), "seed {seed}");
            if rng.u8(..) < 3 {
                let size = noise::size(rng);
                steady.resize(size);
                restored.resize(size);
            }
        }
        assert_eq!(restored.read(99, Markup::Ansi), steady.read(99, Markup::Ansi), "seed {seed}");
        assert_eq!(restored.reports(), steady.reports(), "seed {seed}");
        assert_eq!(restored.save(), steady.save(), "seed {seed}");
    }
}

#[test]
fn recordings_survive_checkpoints() {
    for (name, bytes) in recordings::all() {
        let mut screen = after(120, 40, "");
        for read in bytes.chunks(4093) {
            feed(&mut screen, read);
            screen = Screen::restore(&screen.save()).unwrap();
        }
        assert!(screen.save() == after(120, 40, &bytes).save(), "{name}");
    }
}

#[test]
fn damage_is_an_error() {
    let saved = after(20, 4, noise::output(&mut Rng::with_seed(1), 100)).save();
    for at in 0..saved.len() {
        let mut flipped = saved.clone();
        flipped[at] ^= 1 << (at % 8);
        for damaged in [&flipped, &saved[..at]] {
            assert_eq!(Screen::restore(damaged).err().unwrap().message, "the saved screen is damaged");
        }
    }
}

fn with_right_sum(mut saved: Vec<u8>) -> Vec<u8> {
    let (body, sum) = saved.split_last_chunk_mut().unwrap();
    *sum = crc32fast::hash(body).to_le_bytes();
    saved
}

#[test]
fn damage_that_the_sum_misses_never_panics() {
    let mut accepted = 0;
    for seed in 0..1500 {
        let rng = &mut Rng::with_seed(seed);
        let mut saved = after(12, 4, noise::output(rng, 60)).save();
        let at = rng.usize(1..saved.len());
        saved[at] = if rng.bool() { rng.u8(..) } else { rng.u8(..16) };
        let Ok(mut screen) = Screen::restore(&with_right_sum(saved)) else { continue };
        accepted += 1;
        let mut view = View::new(size(10, 5), false);
        for _ in 0..2 {
            view.update(&screen, &mut Vec::new());
            view.scroll(&screen, -1);
            assert!(!lines(&screen).concat().contains(char::is_control), "seed {seed}");
            feed(&mut screen, noise::output(rng, 20));
            screen.resize(noise::size(rng));
        }
    }
    assert!(accepted > 100);
}

#[test]
fn another_format_is_named() {
    let mut saved = after(20, 4, "").save();
    saved[0] = 200;
    assert!(Screen::restore(&with_right_sum(saved)).err().unwrap().message.contains("format 200"));
}

/// If this fails, stored checkpoints no longer load: raise the version, and keep a way to read the old one.
#[test]
fn the_stored_format_still_loads() {
    let output = "one\r\n\x1b[1;31mtwo\x1b]8;;http://a\x07日e\u{301}\x1b]8;;\x07\r\nthree\r\n\x1b[?2004h\x1b[>1u\x1b]2;t\x07\
        \x1b]7;file:///f\x07\x1b]11;#123\x07\x1b]7501;state=blocked:kind=auth:progress=5:app=a:msg=aGk\x07\x1b[4";
    let mut restored = Screen::restore(include_bytes!("../recordings/format-1.checkpoint")).unwrap();
    let mut fresh = after(10, 3, output);
    for screen in [&mut restored, &mut fresh] {
        assert_eq!(feed(screen, "mx\x1b]11;?\x07"), "\x1b]11;rgb:1111/2222/3333\x07");
    }
    assert_eq!(restored.read(9, Markup::Ansi), fresh.read(9, Markup::Ansi));
    assert_eq!((restored.status(), restored.keyboard()), (fresh.status(), fresh.keyboard()));
    assert_eq!((restored.folder(), restored.link_at(0, 3)), (Some("/f"), Some("http://a")));
}
