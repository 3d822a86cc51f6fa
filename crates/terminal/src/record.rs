//! A row as compact bytes, for history and checkpoints: its UTF-8, with a control byte wherever the pen changes.
//!
//! Any bytes can be read: a record simply ends where it stops making sense.

use errand_api::Size;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_bytes::Bytes;

use crate::cell::{self, Cell, Glyph};
use crate::pen::{Colour, Pen};
use crate::row::{Link, Row};

/// An empty cell.
const EMPTY: u8 = 0;
/// A link that is new to this record: a 16-bit length and the text.
const NEW_LINK: u8 = 1;
/// The 16-bit number of an earlier link, or 0 for none.
const OLD_LINK: u8 = 2;
/// The low four bits say which of the pen's fields follow. The others are plain.
const PEN: u8 = 0x10;

pub fn pack(row: &Row, out: &mut Vec<u8>) {
    let mut pen = Pen::PLAIN;
    let mut links = Vec::new();
    for cell in row.trimmed() {
        if cell.pen != pen {
            if cell.pen.link != pen.link {
                pack_link(row, cell.pen, &mut links, out);
            }
            if cell.pen.unlinked() != pen.unlinked() {
                pack_pen(cell.pen, out);
            }
            pen = cell.pen;
        }
        if cell.glyph.len() <= Glyph::INLINE {
            append(out, cell.glyph.bytes(), cell.glyph.len());
        } else {
            out.extend_from_slice(row.text(cell.glyph, &mut [0; 8]));
        }
    }
}

/// Copying a fixed size and taking some back is a single store, with no branch on the length.
#[inline]
fn append<const N: usize>(out: &mut Vec<u8>, bytes: [u8; N], len: usize) {
    let end = out.len() + len;
    out.extend_from_slice(&bytes);
    out.truncate(end);
}

#[inline]
fn pack_pen(pen: Pen, out: &mut Vec<u8>) {
    let fields = [pen.text.0, pen.background.0, pen.underline.0, u32::from(pen.attributes)];
    out.push(fields.iter().enumerate().fold(PEN, |tag, (bit, &field)| tag | u8::from(field != 0) << bit));
    for field in fields {
        append(out, field.to_le_bytes(), if field == 0 { 0 } else { 4 });
    }
}

#[cold]
fn pack_link(row: &Row, pen: Pen, seen: &mut Vec<u16>, out: &mut Vec<u8>) {
    let (tag, number, text) = match (row.link(pen), seen.iter().position(|&link| link == pen.link)) {
        (None, _) => (OLD_LINK, 0, ""),
        (_, Some(index)) => (OLD_LINK, index + 1, ""),
        (Some(link), None) => {
            seen.push(pen.link);
            (NEW_LINK, link.len(), &**link)
        }
    };
    out.push(tag);
    out.extend_from_slice(&(number as u16).to_le_bytes());
    out.extend_from_slice(text.as_bytes());
}

pub enum Piece<'a> {
    /// No control characters.
    Text(&'a str),
    Empty,
    Pen(Pen),
    NewLink(&'a str),
    OldLink(usize),
}

pub fn pieces(mut record: &[u8]) -> impl Iterator<Item = Piece<'_>> {
    fn take<const N: usize>(record: &mut &[u8]) -> Option<[u8; N]> {
        record.split_off(..N)?.try_into().ok()
    }
    fn text<'a>(record: &mut &'a [u8], len: usize) -> Option<&'a str> {
        str::from_utf8(record.split_off(..len)?).ok().filter(|text| !text.contains(char::is_control))
    }
    std::iter::from_fn(move || {
        let record = &mut record;
        if *record.first()? >= b' ' {
            let len = record.iter().position(|&byte| byte < b' ').unwrap_or(record.len());
            return text(record, len).map(Piece::Text);
        }
        Some(match *record.split_off_first()? {
            EMPTY => Piece::Empty,
            NEW_LINK => {
                let len = u16::from_le_bytes(take(record)?);
                Piece::NewLink(text(record, len.into())?)
            }
            OLD_LINK => Piece::OldLink(u16::from_le_bytes(take(record)?).into()),
            tag @ PEN.. => {
                let mut field = |bit: u8| if tag & bit == 0 { Some(0) } else { take(record).map(u32::from_le_bytes) };
                let (text, background, underline) = (Colour(field(1)?), Colour(field(2)?), Colour(field(4)?));
                Piece::Pen(Pen { text, background, underline, attributes: field(8)? as u16, link: 0 })
            }
            _ => return None,
        })
    })
}

pub fn unpack(record: &[u8], wrapped: bool) -> Row {
    let mut row = Row::default();
    row.wrapped = wrapped;
    let mut pen = Pen::PLAIN;
    let mut links: Vec<Link> = Vec::new();
    let mut link = None;
    let add = |row: &mut Row, glyph: Glyph, pen: Pen, link: Option<&Link>| {
        if row.cells().len() + glyph.width() <= usize::from(Size::MAX.cols) {
            let link = link.and_then(|link| row.intern(link)).unwrap_or(0);
            row.push(Cell { glyph, pen: Pen { link, ..pen } });
        }
    };
    for piece in pieces(record) {
        match piece {
            Piece::Text(text) => {
                for c in text.chars() {
                    match cell::width(c) {
                        Some(0) | None => row.combine(row.cells().len(), c),
                        Some(width) => add(&mut row, Glyph::of(c, width), pen, link.as_ref()),
                    }
                }
            }
            Piece::Empty => add(&mut row, Glyph::EMPTY, pen, None),
            Piece::Pen(next) => pen = next,
            Piece::NewLink(text) => link = Some(links.push_mut(text.into()).clone()),
            Piece::OldLink(number) => link = links.get(number.wrapping_sub(1)).cloned(),
        }
    }
    row
}

impl Serialize for Row {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut record = Vec::with_capacity(2 * self.cells().len());
        pack(self, &mut record);
        (Bytes::new(&record), self.wrapped).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Row {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <(&[u8], bool)>::deserialize(deserializer).map(|(record, wrapped)| unpack(record, wrapped))
    }
}
