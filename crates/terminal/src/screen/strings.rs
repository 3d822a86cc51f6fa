//! Operating system commands: titles, hyperlinks, colours, the working folder and status.

use percent_encoding::percent_decode_str;

use super::State;
use crate::row::Link;
use crate::{palette, status};

/// A longer title is cut.
const MAX_TITLE: usize = 1024;
const MAX_TITLE_STACK: usize = 10;
/// The text of a longer link is drawn without it.
const MAX_LINK: usize = 4096;

impl State {
    pub(super) fn operating_system_command(&mut self, body: &[u8], terminator: &str) {
        let text = String::from_utf8_lossy(body);
        let (number, rest) = text.split_once(';').unwrap_or((&text, ""));
        let slot = |digits: &str| digits.parse::<u8>().ok().map(u16::from);
        match number.parse::<u16>() {
            Ok(0 | 2) => {
                let mut title = rest.replace(char::is_control, "");
                title.truncate(title.floor_char_boundary(MAX_TITLE));
                self.set_title(Some(title).filter(|title| !title.is_empty()));
            }
            Ok(4) => {
                let mut fields = rest.split(';');
                while let (Some(index), Some(spec)) = (fields.next().and_then(slot), fields.next()) {
                    self.colour(index, spec, format_args!("4;{index}"), terminator);
                }
            }
            Ok(7) => {
                self.folder = folder(rest);
                self.statuses.changed();
            }
            Ok(8) => self.link = link(rest),
            Ok(first @ 10..=12) => {
                for (number, spec) in (first..=12).zip(rest.split(';')) {
                    self.colour(palette::TEXT + number - 10, spec, format_args!("{number}"), terminator);
                }
            }
            Ok(104) if rest.is_empty() => self.palette.reset(..palette::TEXT),
            Ok(104) => rest.split(';').filter_map(slot).for_each(|index| self.palette.reset(index..=index)),
            Ok(number @ 110..=112) => {
                let slot = palette::CURSOR + number - 112;
                self.palette.reset(slot..=slot);
            }
            Ok(133) => self.statuses.prompt_mark(rest),
            Ok(7501) if rest.trim_ascii() == "?" => self.reply(format_args!("\x1b]7501;?{terminator}")),
            Ok(7501) if "\x1b]".len() + body.len() + terminator.len() <= status::MAX_SEQUENCE => {
                self.statuses.sequence(rest);
            }
            _ => {}
        }
    }

    fn colour(&mut self, slot: u16, spec: &str, name: std::fmt::Arguments<'_>, terminator: &str) {
        if spec == "?" {
            let colour = self.palette.describe(slot);
            self.reply(format_args!("\x1b]{name};{colour}{terminator}"));
        } else {
            self.palette.set(slot, spec);
        }
    }

    fn set_title(&mut self, title: Option<String>) {
        if title != self.title {
            self.title = title;
            self.statuses.changed();
        }
    }

    pub(super) fn push_title(&mut self) {
        if self.title_stack.len() >= MAX_TITLE_STACK {
            self.title_stack.remove(0);
        }
        self.title_stack.push(self.title.clone());
    }

    pub(super) fn pop_title(&mut self) {
        if let Some(title) = self.title_stack.pop() {
            self.set_title(title);
        }
    }
}

/// The path in `file://HOST/PATH`, or in the unescaped form that kitty's shell integration sends.
fn folder(url: &str) -> Option<String> {
    let (scheme, rest) = url.split_once("://")?;
    let path = &rest[rest.find('/')?..];
    let path = match scheme {
        "file" => percent_decode_str(path).decode_utf8().ok()?,
        "kitty-shell-cwd" => path.into(),
        _ => return None,
    };
    (!path.contains(char::is_control)).then(|| path.into_owned())
}

/// Of the parameters only `id` has a meaning.
fn link(body: &str) -> Option<Link> {
    let (params, uri) = body.split_once(';')?;
    let id = params.split(':').find(|param| param.starts_with("id=")).unwrap_or_default();
    (!uri.is_empty() && body.len() <= MAX_LINK && !body.contains(char::is_control))
        .then(|| format!("{id};{uri}").into())
}
