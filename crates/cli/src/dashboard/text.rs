//! Making any text inert, and fitting it to a width. All that came from outside is drawn by way of this file.

use std::ops::Range;

use errand_api::Inert;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// One line, with its control characters spelled out.
pub fn inert(text: &str) -> String {
    Inert::line(&text.replace('\t', "    ")).to_string()
}

/// Cuts a text to `width` cells, and marks the cut.
pub fn cut(text: &str, width: usize) -> String {
    let text = inert(text);
    match width {
        _ if text.width() <= width => text,
        0 | 1 => "…".repeat(width),
        _ => format!("{}…", pieces(&text, width - 1).next().map_or("", |piece| text[piece].trim_end())),
    }
}

/// As [`cut`], but it keeps the end, which is what tells paths apart.
pub fn cut_start(text: &str, width: usize) -> String {
    let (text, mut used) = (inert(text), 1);
    if text.width() <= width {
        return text;
    }
    let fits = |(_, c): &(usize, char)| {
        used += c.width().unwrap_or(0);
        used <= width
    };
    let start = text.char_indices().rev().take_while(fits).last().map_or(text.len(), |(at, _)| at);
    format!("…{}", &text[start..])
}

pub fn pad(text: &str, width: usize) -> String {
    let text = cut(text, width);
    let room = width.saturating_sub(text.width());
    text + &" ".repeat(room)
}

/// Wraps prose between words. No part of it is lost.
pub fn wrap(text: &str, width: usize, style: impl Into<Style>) -> Vec<Line<'static>> {
    let (style, mut lines) = (style.into(), Vec::new());
    for line in text.lines().map(inert) {
        let indent = &line[..(line.len() - line.trim_start_matches(' ').len()).min(width / 2)];
        let options = textwrap::Options::new(width.max(1)).subsequent_indent(indent);
        let rows = textwrap::wrap(&line, options.word_splitter(textwrap::WordSplitter::NoHyphenation));
        lines.extend(rows.into_iter().map(|row| Line::from(Span::styled(row.into_owned(), style))));
    }
    lines
}

/// Splits an inert text into rows of at most `width` cells. An empty text is one row.
pub fn pieces(text: &str, width: usize) -> impl Iterator<Item = Range<usize>> {
    let mut next = Some(0);
    std::iter::from_fn(move || {
        let (start, mut used) = (next?, 0);
        let overflows = |(at, c): &(usize, char)| {
            used += c.width().unwrap_or(0);
            used > width && *at > 0
        };
        next = text[start..].char_indices().find(overflows).map(|(at, _)| start + at);
        Some(start..next.unwrap_or(text.len()))
    })
}

/// Splits a styled line at the edge, as a terminal of this width would.
pub fn fold(line: &Line<'_>, width: usize) -> Vec<Line<'static>> {
    let (mut rows, mut row, mut used) = (Vec::new(), Line::default(), 0);
    for span in &line.spans {
        let mut run = String::new();
        for c in inert(&span.content).chars() {
            let cells = c.width().unwrap_or(0);
            if used + cells > width && used > 0 {
                row.push_span(Span::styled(std::mem::take(&mut run), span.style));
                rows.push(std::mem::take(&mut row));
                used = 0;
            }
            run.push(c);
            used += cells;
        }
        row.push_span(Span::styled(run, span.style));
    }
    rows.push(row);
    rows
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_fits_by_cells_and_keeps_every_character() {
        assert_eq!(
            [cut("日本語です", 6), cut_start("src/日本語.rs", 7), pad("é\x1b", 9)],
            ["日本…", "…語.rs", "é\\u{1b}  "]
        );
        for width in 0..8 {
            let text = "a日本 e\u{301}語🌍end";
            assert_eq!(pieces(text, width).map(|piece| &text[piece]).collect::<String>(), text);
            assert_eq!(fold(&Line::from(text), width).iter().map(Line::to_string).collect::<String>(), text);
            assert!(cut(text, width).width() <= width);
        }
    }
}
