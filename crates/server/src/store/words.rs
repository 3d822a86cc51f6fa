//! From plain text to what the full-text index takes, and from a match to an excerpt.

use regex::{Regex, RegexBuilder};

/// A shorter word must match whole: too many begin with it.
const PREFIX_CHARS: usize = 3;
/// A long prefix is read in full before the first result, so a query with more words matches each whole.
const MOST_PREFIXES: usize = 8;
const BYTES_BEFORE: usize = 40;
const EXCERPT_BYTES: usize = 160;

/// Thai, Lao, Myanmar, Khmer, kana and Han put no space between words.
fn is_unspaced(c: char) -> bool {
    matches!(u32::from(c), 0xe00..=0xeff | 0x1000..=0x109f | 0x1780..=0x17ff | 0x3040..=0x30ff | 0x3400..=0x9fff | 0x20000..=0x3ffff)
}

/// Makes a word of each such character, so that any run of them is found as a phrase. An index entry is deleted by
/// this same text, so a change here needs a migration.
pub fn spaced(text: &str) -> String {
    let mut spaced = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            _ if is_unspaced(c) => spaced.extend([' ', c, ' ']),
            '\0' => spaced.push(' '),
            _ => spaced.push(c),
        }
    }
    spaced
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split_whitespace()
        .map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()))
        .filter(|word| !word.is_empty())
}

/// An FTS5 query in which all of `text` is quoted. There is none if it has no words.
pub fn query(text: &str) -> Option<String> {
    let is_short = words(text).count() <= MOST_PREFIXES;
    let phrase = |word: &str| {
        let last = word.chars().rev().take_while(|c| c.is_alphanumeric() && !is_unspaced(*c)).count();
        format!("\"{}\"{} ", spaced(word).replace('"', " "), if is_short && last >= PREFIX_CHARS { "*" } else { "" })
    };
    Some(words(text).map(phrase).collect::<String>()).filter(|query| !query.is_empty())
}

/// FTS5's own excerpts take time that grows with the square of the matches in a text.
pub struct Excerpts(Option<Regex>);

impl Excerpts {
    pub fn new(query: &str) -> Self {
        let longest = words(query).max_by_key(|word| word.len()).unwrap_or_default();
        Self(RegexBuilder::new(&regex::escape(longest)).case_insensitive(true).build().ok())
    }

    /// One line from around the query's longest word, or from the start if that is spelt otherwise here.
    pub fn of(&self, text: &str) -> String {
        let found = self.0.as_ref().and_then(|word| word.find(text)).map_or(0, |found| found.start());
        let start = text.floor_char_boundary(found.saturating_sub(BYTES_BEFORE));
        let end = text.floor_char_boundary(start + EXCERPT_BYTES);
        let dots = |is_cut| if is_cut { "…" } else { "" };
        let line = text[start..end].split_whitespace().collect::<Vec<_>>().join(" ");
        [dots(start > 0), &line, dots(end < text.len())].concat()
    }
}
