//! Overwrites secrets with as many stars, so that a stated length or a column stays true.

use std::io::{self, Read};

use memchr::memmem;

#[derive(Default)]
pub struct Mask {
    /// Each secret as it is, as some JSON writers escape it, and as a URL has it. The longest come first.
    forms: Vec<String>,
    /// The end of what has come so far, if a secret may begin there.
    held: Vec<u8>,
    /// How much of `held` has been passed on all the same.
    released: usize,
}

impl Mask {
    pub fn new<'a>(secrets: impl IntoIterator<Item = &'a str>) -> Self {
        let in_url = |secret: &str| secret.replace('+', "%2B").replace('/', "%2F").replace('=', "%3D");
        let secrets = secrets.into_iter().filter(|secret| !secret.is_empty());
        let mut forms: Vec<_> =
            secrets.flat_map(|secret| [secret.replace('/', r"\/"), secret.into(), in_url(secret)]).collect();
        forms.sort_by(|one, other| other.len().cmp(&one.len()).then_with(|| one.cmp(other)));
        forms.dedup();
        Self { forms, ..Self::default() }
    }

    pub fn finds(&self, text: &[u8]) -> bool {
        self.forms.iter().any(|form| memmem::find(text, form.as_bytes()).is_some())
    }

    pub fn finds_in(&self, mut stream: impl Read) -> io::Result<bool> {
        let (mut window, longest) = (Vec::new(), self.forms.first().map_or(0, String::len));
        while stream.by_ref().take(1 << 20).read_to_end(&mut window)? > 0 {
            if self.finds(&window) {
                return Ok(true);
            }
            window.drain(..window.len().saturating_sub(longest));
        }
        Ok(false)
    }

    pub fn redact(&self, text: &mut String) {
        for form in &self.forms {
            if text.contains(form) {
                *text = text.replace(form, &"*".repeat(form.len()));
            }
        }
    }

    /// Takes the next part of a stream, and returns all that is safe to pass on now.
    pub fn feed(&mut self, chunk: &[u8], last: bool) -> Vec<u8> {
        let mut text = std::mem::take(&mut self.held);
        text.extend_from_slice(chunk);
        for form in &self.forms {
            let found: Vec<_> = memmem::find_iter(&text, form).collect();
            found.into_iter().for_each(|start| text[start..][..form.len()].fill(b'*'));
        }
        let begun = |form: &String| (1..form.len()).rfind(|&length| text.ends_with(&form.as_bytes()[..length]));
        if !last && let Some(length) = self.forms.iter().filter_map(begun).max() {
            self.held = text.split_off(text.len() - length);
        }
        self.released -= text.drain(..self.released.min(text.len())).len();
        text
    }

    /// How many bytes of a possible secret have come, or 0 if none is held back.
    pub fn holding(&self) -> usize {
        if self.released < self.held.len() { self.held.len() } else { 0 }
    }

    /// Gives up what is held back. If it does prove to be the start of a secret, the rest is still masked.
    pub fn release(&mut self) -> Vec<u8> {
        self.held[std::mem::replace(&mut self.released, self.held.len())..].into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn p5_a_key_is_masked_however_the_reply_is_cut() {
        let reply = br"s sk/sk/key, sk\/key or sk%2Fkey? other sk/ke";
        for size in 1..=reply.len() {
            let mut mask = Mask::new(["sk/key", "other"]);
            let mut passed: Vec<u8> = reply.chunks(size).flat_map(|chunk| mask.feed(chunk, false)).collect();
            passed.extend(mask.feed(b"", true));
            assert_eq!(String::from_utf8(passed).unwrap(), "s sk/******, ******* or ********? ***** sk/ke");
        }
    }

    #[test]
    fn an_event_is_not_held_back() {
        assert_eq!(Mask::new(["sk-key"]).feed(b"data: s\n\n", false), b"data: s\n\n");
    }

    #[test]
    fn what_was_released_is_neither_repeated_nor_forgotten() {
        let mut mask = Mask::new(["sk-key"]);
        let mut passed = Vec::new();
        for chunk in ["a s", "k", "i sk", "-key."] {
            passed.extend(mask.feed(chunk.as_bytes(), false));
            passed.extend(mask.release());
        }
        assert_eq!(passed, b"a ski sk****.");
    }
}
