//! A patch as rows for a person. Only the rows in view are styled, so its length does not slow scrolling.

use std::ops::Range;

use super::text::{inert, pieces};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    File,
    /// Said by git, not part of a file.
    Remark,
    Hunk,
    Kept,
    Added,
    Removed,
}

pub struct DiffLine {
    pub kind: Kind,
    /// In the new file, or for a removed line in the old one.
    pub number: Option<u64>,
    pub text: String,
}

#[derive(Default)]
pub struct Changes {
    pub lines: Vec<DiffLine>,
    /// How wide the largest line number is.
    pub digits: usize,
    /// Each is a part of one of `lines`, at `width`.
    pub rows: Vec<(usize, Range<usize>)>,
    /// The rows at which files begin.
    pub files: Vec<usize>,
    width: usize,
}

impl Changes {
    pub fn parse(patch: &[u8]) -> Self {
        let (mut lines, mut numbers, mut file) = (Vec::<DiffLine>::new(), None::<(u64, u64)>, 0);
        let line = |kind, number, text: &str| DiffLine { kind, number, text: inert(text.trim_suffix('\r')) };
        for text in String::from_utf8_lossy(patch).split_terminator('\n') {
            if let Some(names) = text.strip_prefix("diff --git ") {
                lines.extend((!lines.is_empty()).then(|| line(Kind::Remark, None, "")));
                (numbers, file) = (None, lines.len());
                // Unless it was renamed, the two names are the same.
                let name = unquote(names.get(names.len() / 2 + 1..).unwrap_or(names));
                lines.push(line(Kind::File, None, name.trim_prefix("b/")));
            } else if let Some((ranges, context)) = text.strip_prefix("@@ -").and_then(|rest| rest.split_once(" @@")) {
                let start = |range: &str| range.split(',').next().and_then(|start| start.parse().ok()).unwrap_or(0);
                let first = ranges.split_once(" +").map_or((0, 0), |(old, new)| (start(old), start(new)));
                if numbers.replace(first).is_some() || first.1 > 1 {
                    lines.push(line(Kind::Hunk, None, context.trim_start()));
                }
            } else if let Some((old, new)) = &mut numbers {
                let (kind, number) = match text.as_bytes().first() {
                    Some(b'+') => (Kind::Added, Some(*new)),
                    Some(b'-') => (Kind::Removed, Some(*old)),
                    Some(b'\\') => (Kind::Remark, None),
                    _ => (Kind::Kept, Some(*new)),
                };
                *old += u64::from(matches!(kind, Kind::Kept | Kind::Removed));
                *new += u64::from(matches!(kind, Kind::Kept | Kind::Added));
                lines.push(line(kind, number, text.get(1..).unwrap_or_default()));
            } else if let Some((name, title)) = text.strip_prefix("rename to ").zip(lines.get_mut(file)) {
                title.text = inert(&unquote(name));
            } else if let Some(remark) = remark(text) {
                lines.push(line(Kind::Remark, None, &remark));
            }
        }
        let digits = lines.iter().filter_map(|line| line.number).max().unwrap_or(0).to_string().len();
        Self { lines, digits, ..Self::default() }
    }

    /// Lays the text out in `width` cells, and gives the row that now holds what row `top` held.
    pub fn fit(&mut self, width: usize, top: usize) -> usize {
        let width = width.max(1);
        if std::mem::replace(&mut self.width, width) == width {
            return top;
        }
        let anchor = self.rows.get(top).map(|(line, _)| *line);
        (self.rows, self.files) = Default::default();
        for (index, line) in self.lines.iter().enumerate() {
            self.files.extend((line.kind == Kind::File).then_some(self.rows.len()));
            self.rows.extend(pieces(&line.text, width).map(|piece| (index, piece)));
        }
        anchor.map_or(top, |anchor| self.rows.partition_point(|(line, _)| *line < anchor))
    }
}

fn remark(header: &str) -> Option<String> {
    let kind = |mode| match mode {
        "100755" => "executable file",
        "120000" => "symbolic link",
        "160000" => "submodule",
        _ => "file",
    };
    let after = |prefix| header.strip_prefix(prefix);
    (after("new file mode ").map(|mode| format!("new {}", kind(mode))))
        .or_else(|| after("deleted file mode ").map(|mode| format!("deleted {}", kind(mode))))
        .or_else(|| after("new mode ").map(|mode| format!("mode is now {mode}")))
        .or_else(|| after("rename from ").map(|name| format!("renamed from {}", unquote(name))))
        .or_else(|| after("GIT binary patch").or(after("Binary files ")).map(|_| "binary".into()))
}

/// Git quotes an unusual name, and writes the bytes of an accent in octal. Its other escapes read well as they are.
fn unquote(name: &str) -> String {
    let Some(mut rest) = name.strip_prefix('"').and_then(|name| name.strip_suffix('"')).map(str::as_bytes) else {
        return name.into();
    };
    let mut bytes = Vec::new();
    loop {
        let (byte, length) = match *rest {
            [b'\\', a @ b'0'..=b'3', b, c, ..] => ((a & 3) << 6 | (b & 7) << 3 | c & 7, 4),
            [b'\\', byte @ (b'\\' | b'"'), ..] => (byte, 2),
            [byte, ..] => (byte, 1),
            [] => return String::from_utf8_lossy(&bytes).into(),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}
