//! Colours and attributes, and the SGR sequences that set them.

use serde::{Deserialize, Serialize};

use crate::parser::Csi;

/// The top byte says which form of SGR chose the colour, since terminals draw `31` and `38;5;1` differently in bold.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Colour(pub u32);

impl Colour {
    pub const DEFAULT: Self = Self(0);
    const BASIC: u8 = 1;
    const INDEXED: u8 = 2;
    const RGB: u8 = 3;

    fn basic(index: u16) -> Self {
        Self(u32::from_be_bytes([Self::BASIC, 0, 0, index as u8]))
    }

    /// Reads what follows 38, 48 or 58, and says how many parameters that was.
    #[inline]
    fn extended(params: &[u16], colons: bool) -> (Option<Self>, usize) {
        let colour = |form, r: u16, g: u16, b: u16| {
            ((r | g | b) < 256).then_some(Self(u32::from_be_bytes([form, r as u8, g as u8, b as u8])))
        };
        match *params {
            [5, index, ..] => (colour(Self::INDEXED, 0, 0, index), 2),
            [2, _colour_space, r, g, b, ..] if colons => (colour(Self::RGB, r, g, b), 5),
            [2, r, g, b, ..] => (colour(Self::RGB, r, g, b), 4),
            _ => (None, params.len()),
        }
    }

    /// `base` is 30, 40 or 50: text, background or underline.
    fn write(self, base: u16, out: &mut Vec<u8>) {
        match self.0.to_be_bytes() {
            [Self::BASIC, _, _, n @ 0..8] => put!(out, ";{}", base + u16::from(n)),
            [Self::BASIC, _, _, n] => put!(out, ";{}", base + 52 + u16::from(n)),
            // A terminal that lacks underline colours skips the colon form whole.
            [Self::INDEXED, _, _, n] if base == 50 => put!(out, ";58:5:{n}"),
            [Self::RGB, r, g, b] if base == 50 => put!(out, ";58:2::{r}:{g}:{b}"),
            [Self::INDEXED, _, _, n] => put!(out, ";{};5;{n}", base + 8),
            [Self::RGB, r, g, b] => put!(out, ";{};2;{r};{g};{b}", base + 8),
            _ => {}
        }
    }
}

const BOLD: u16 = 1;
const DIM: u16 = 1 << 1;
const ITALIC: u16 = 1 << 2;
const BLINK: u16 = 1 << 3;
const REVERSE: u16 = 1 << 4;
const HIDDEN: u16 = 1 << 5;
const STRIKE: u16 = 1 << 6;
const OVERLINE: u16 = 1 << 7;
/// Three bits for the style: none, single, double, curly, dotted, dashed.
const UNDERLINE: u16 = 7 << 8;
const CODES: [(u16, u8); 8] =
    [(BOLD, 1), (DIM, 2), (ITALIC, 3), (BLINK, 5), (REVERSE, 7), (HIDDEN, 8), (STRIKE, 9), (OVERLINE, 53)];

#[derive(Debug, Clone, Copy, Default, Eq, Serialize, Deserialize)]
#[repr(C)]
pub struct Pen {
    pub text: Colour,
    pub background: Colour,
    pub underline: Colour,
    pub attributes: u16,
    /// Which of its row's hyperlinks a cell has, counted from 1. It means nothing outside that row.
    #[serde(skip)]
    pub link: u16,
}

impl PartialEq for Pen {
    /// Two word comparisons and one branch: this runs for every cell that enters history.
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        let low = |pen: &Self| u64::from(pen.text.0) | u64::from(pen.background.0) << 32;
        let high =
            |pen: &Self| u64::from(pen.underline.0) | u64::from(pen.attributes) << 32 | u64::from(pen.link) << 48;
        (low(self) ^ low(other)) | (high(self) ^ high(other)) == 0
    }
}

impl Pen {
    pub const PLAIN: Self =
        Self { text: Colour::DEFAULT, background: Colour::DEFAULT, underline: Colour::DEFAULT, attributes: 0, link: 0 };

    /// What erasing with this pen leaves behind.
    pub fn eraser(self) -> Self {
        Self { background: self.background, ..Self::PLAIN }
    }

    pub fn unlinked(self) -> Self {
        Self { link: 0, ..self }
    }

    /// Whether a space in this pen can be seen.
    pub fn marks_spaces(self) -> bool {
        self.background != Colour::DEFAULT || self.attributes & (REVERSE | STRIKE | OVERLINE | UNDERLINE) != 0
    }

    #[inline]
    pub fn apply(&mut self, csi: &Csi) {
        let params = csi.params();
        let mut at = 0;
        while let Some(&code) = params.get(at) {
            let parts = csi.parts_after(at);
            at += 1;
            let mut used = parts;
            match code {
                0 => *self = Self::PLAIN,
                1 => self.attributes |= BOLD,
                2 => self.attributes |= DIM,
                3 => self.attributes |= ITALIC,
                4 => self.set_underline(if parts > 0 { params.get(at).copied().unwrap_or(1) } else { 1 }),
                5 | 6 => self.attributes |= BLINK,
                7 => self.attributes |= REVERSE,
                8 => self.attributes |= HIDDEN,
                9 => self.attributes |= STRIKE,
                21 => self.set_underline(2),
                22 => self.attributes &= !(BOLD | DIM),
                23 => self.attributes &= !ITALIC,
                24 => self.set_underline(0),
                25 => self.attributes &= !BLINK,
                27 => self.attributes &= !REVERSE,
                28 => self.attributes &= !HIDDEN,
                29 => self.attributes &= !STRIKE,
                30..=37 => self.text = Colour::basic(code - 30),
                39 => self.text = Colour::DEFAULT,
                40..=47 => self.background = Colour::basic(code - 40),
                49 => self.background = Colour::DEFAULT,
                53 => self.attributes |= OVERLINE,
                55 => self.attributes &= !OVERLINE,
                59 => self.underline = Colour::DEFAULT,
                90..=97 => self.text = Colour::basic(code - 82),
                100..=107 => self.background = Colour::basic(code - 92),
                38 | 48 | 58 => {
                    let rest = &params[at..];
                    let (colour, length) =
                        Colour::extended(rest.get(..parts).filter(|_| parts > 0).unwrap_or(rest), parts > 0);
                    used = parts.max(length);
                    match (code, colour) {
                        (38, Some(colour)) => self.text = colour,
                        (48, Some(colour)) => self.background = colour,
                        (_, Some(colour)) => self.underline = colour,
                        (_, None) => {}
                    }
                }
                _ => {}
            }
            at += used;
        }
    }

    fn set_underline(&mut self, style: u16) {
        if style <= 5 {
            self.attributes = self.attributes & !UNDERLINE | style << 8;
        }
    }

    /// The parameters that set this pen from any other.
    pub fn write_params(self, out: &mut Vec<u8>) {
        out.push(b'0');
        for (_, code) in CODES.iter().filter(|(bit, _)| self.attributes & bit != 0) {
            put!(out, ";{code}");
        }
        match (self.attributes & UNDERLINE) >> 8 {
            0 => {}
            1 => out.extend_from_slice(b";4"),
            style => put!(out, ";4:{style}"),
        }
        self.text.write(30, out);
        self.background.write(40, out);
        self.underline.write(50, out);
    }

    pub fn write(self, out: &mut Vec<u8>) {
        out.extend_from_slice(b"\x1b[");
        self.write_params(out);
        out.push(b'm');
    }
}
