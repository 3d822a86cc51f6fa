//! A whole screen as bytes: a version, the state in postcard's encoding, and a CRC-32 of both.

use errand_api::{Error, Result, Size};

use super::{Head, Page, Screen, State};
use crate::parser::Parser;

/// Goes up with any change to the layout of `Parser`, `State` or what they hold.
const VERSION: u8 = 1;

impl Screen {
    /// Everything, even half a sequence or character: the restored screen goes on exactly as this one would.
    pub fn save(&self) -> Vec<u8> {
        let mut saved = Vec::with_capacity(self.state.history.bytes() + 2 * self.state.cols * self.state.rows);
        saved.push(VERSION);
        let mut saved = postcard::to_extend(&(&self.parser, &self.state), saved).expect("every part has an encoding");
        saved.extend(crc32fast::hash(&saved).to_le_bytes());
        saved
    }

    pub fn restore(saved: &[u8]) -> Result<Self> {
        let damaged = || Error::failed("the saved screen is damaged");
        let (body, sum) = saved.split_last_chunk().ok_or_else(damaged)?;
        let (&version, state) = body.split_first().ok_or_else(damaged)?;
        if crc32fast::hash(body) != u32::from_le_bytes(*sum) {
            return Err(damaged());
        }
        if version != VERSION {
            return Err(Error::failed(format_args!(
                "the screen was saved in format {version}, and this errand reads {VERSION}"
            ))
            .hint("use the version of errand that saved it"));
        }
        match postcard::take_from_bytes::<(Parser, State)>(state) {
            Ok(((parser, state), [])) if parser.is_sound() && state.is_sound() => Ok(Self::assemble(parser, state)),
            _ => Err(damaged()),
        }
    }
}

impl State {
    /// Whether all holds that the rest of the emulator takes for granted.
    fn is_sound(&self) -> bool {
        let within = |count, least: u16, most: u16| (least.into()..=usize::from(most)).contains(&count);
        let on_screen = |head: &Head| head.row < self.rows && head.col <= self.cols;
        let fits = |page: &Page| {
            page.rows.len() == self.rows
                && page.rows.iter().all(|row| row.cells().len() <= self.cols)
                && on_screen(&page.saved)
        };
        let texts = self.title_stack.iter().chain([&self.title, &self.folder]).flatten().map(String::as_str);
        within(self.cols, Size::MIN.cols, Size::MAX.cols)
            && within(self.rows, Size::MIN.rows, Size::MAX.rows)
            && self.top < self.bottom
            && self.bottom <= self.rows
            && on_screen(&self.head)
            && fits(&self.page)
            && fits(&self.hidden)
            && !texts.chain(self.link.as_deref()).any(|text| text.contains(char::is_control))
            && self.statuses.is_sound()
            && self.history.is_sound()
    }
}
