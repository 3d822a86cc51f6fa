//! The colours that a program is told it has: xterm's, on a dark background, and any it has set itself.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

type Rgb = [u8; 3];

/// Slots 0 to 255 are the palette. Text, background and cursor follow.
pub const TEXT: u16 = 256;
const BACKGROUND: u16 = 257;
pub const CURSOR: u16 = 258;

const BASIC: [u32; 16] = [
    0x000000, 0xcd0000, 0x00cd00, 0xcdcd00, 0x0000ee, 0xcd00cd, 0x00cdcd, 0xe5e5e5, 0x7f7f7f, 0xff0000, 0x00ff00,
    0xffff00, 0x5c5cff, 0xff00ff, 0x00ffff, 0xffffff,
];

#[derive(Default, Serialize, Deserialize)]
pub struct Palette(BTreeMap<u16, Rgb>);

impl Palette {
    /// In the form that XParseColor reads.
    pub fn describe(&self, slot: u16) -> String {
        let [r, g, b] = self.0.get(&slot).copied().unwrap_or_else(|| initial(slot));
        format!("rgb:{r:02x}{r:02x}/{g:02x}{g:02x}/{b:02x}{b:02x}")
    }

    /// Takes `rgb:R/G/B` and `#RGB`, with one to four digits each. Names are ignored.
    pub fn set(&mut self, slot: u16, spec: &str) {
        if let Some(colour) = parse(spec) {
            self.0.insert(slot, colour);
        }
    }

    pub fn reset(&mut self, slots: impl std::ops::RangeBounds<u16>) {
        self.0.retain(|slot, _| !slots.contains(slot));
    }
}

fn initial(slot: u16) -> Rgb {
    match slot {
        0..16 => {
            let [_, rgb @ ..] = BASIC[usize::from(slot)].to_be_bytes();
            rgb
        }
        16..232 => [36, 6, 1].map(|step| [0, 95, 135, 175, 215, 255][usize::from((slot - 16) / step % 6)]),
        232..=255 => [(8 + 10 * (slot - 232)) as u8; 3],
        BACKGROUND => initial(0),
        _ => initial(7),
    }
}

fn parse(spec: &str) -> Option<Rgb> {
    let parts: Vec<&str> = match spec.strip_prefix('#') {
        Some(hex) => {
            vec![hex.get(..hex.len() / 3)?, hex.get(hex.len() / 3..hex.len() / 3 * 2)?, hex.get(hex.len() / 3 * 2..)?]
        }
        None => spec.strip_prefix("rgb:")?.split('/').collect(),
    };
    let channel = |digits: &str| {
        let value = u32::from_str_radix(digits, 16).ok().filter(|_| digits.len() <= 4)?;
        Some((value * 255 / ((1 << (4 * digits.len())) - 1)) as u8)
    };
    let [r, g, b] = parts[..] else { return None };
    Some([channel(r)?, channel(g)?, channel(b)?])
}
