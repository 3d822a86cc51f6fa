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

/// The most that a change of pen takes.
const PEN_BYTES: usize = 17;

pub fn pack(row: &Row, out: &mut Vec<u8>) {
    let (mut cells, mut pen, mut links) = (row.trimmed(), Pen::PLAIN, Vec::new());
    while let Some(cell) = cells.first() {
        if cell.pen.link != pen.link {
            pack_link(row, cell.pen, &mut links, out);
            pen.link = cell.pen.link;
        }
        let start = out.len();
        out.resize(start + 3 * cells.len() + PEN_BYTES + 8, 0);
        let len = pack_ordinary(&mut cells, &mut pen, &mut out[start..]);
        out.truncate(start + len);
        if let [long, rest @ ..] = cells
            && long.pen == pen
            && long.glyph.len() > Glyph::INLINE
        {
            out.extend_from_slice(row.text(long.glyph, &mut [0; 8]));
            cells = rest;
        }
    }
}

/// Packs cells until a link, a long glyph or the end of `room`, and says how many bytes that made.
///
/// Every row that scrolls off comes through here. Each piece is stored whole and then partly written over, so there is
/// no branch on its length.
#[inline(never)]
fn pack_ordinary(cells: &mut &[Cell], last_pen: &mut Pen, room: &mut [u8]) -> usize {
    let (mut rest, mut pen, mut at) = (*cells, *last_pen, 0);
    while let [cell, after @ ..] = rest
        && let Some(room) = room.get_mut(at..).and_then(|room| room.first_chunk_mut::<{ PEN_BYTES + 8 }>())
    {
        let mut len = 0;
        if cell.pen != pen {
            if cell.pen.link != pen.link {
                break;
            }
            pen = cell.pen;
            let (mut tag, fields) = (PEN, [pen.text.0, pen.background.0, pen.underline.0, pen.attributes.into()]);
            len = 1;
            for (bit, field) in fields.into_iter().enumerate() {
                room[len..len + 4].copy_from_slice(&field.to_le_bytes());
                tag |= u8::from(field != 0) << bit;
                len += 4 * usize::from(field != 0);
            }
            room[0] = tag;
        }
        if cell.glyph.len() > Glyph::INLINE {
            at += len;
            break;
        }
        room[len..len + 8].copy_from_slice(&cell.glyph.bytes());
        (at, rest) = (at + len + cell.glyph.len(), after);
    }
    (*cells, *last_pen) = (rest, pen);
    at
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
