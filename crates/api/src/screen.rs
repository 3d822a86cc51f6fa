//! What a screen is, and what its program says of itself.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a program is doing, as far as it has said.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    #[default]
    Unknown,
    Idle,
    Working,
    Blocked,
    Done,
    Error,
}

/// Why a program is blocked.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum BlockedOn {
    Permission,
    Question,
    Auth,
}

/// One record of the Program Status Protocol (OSC 7501). It is a hint, never an authority.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    /// The record's path. The root record has none.
    pub id: Option<String>,
    pub state: Status,
    pub kind: Option<BlockedOn>,
    /// From 0 to 100.
    pub progress: Option<u8>,
    pub app: Option<String>,
    pub title: Option<String>,
    pub msg: Option<String>,
}

/// A terminal's size in cells.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Size {
    pub cols: u16,
    pub rows: u16,
}

impl Size {
    pub const MIN: Self = Self { cols: 2, rows: 1 };
    pub const MAX: Self = Self { cols: 1000, rows: 500 };

    /// The nearest size that a terminal can have.
    #[must_use]
    pub fn clamped(self) -> Self {
        Self {
            cols: self.cols.clamp(Self::MIN.cols, Self::MAX.cols),
            rows: self.rows.clamp(Self::MIN.rows, Self::MAX.rows),
        }
    }
}

impl Default for Size {
    fn default() -> Self {
        Self { cols: 120, rows: 40 }
    }
}

/// The form in which a screen is read.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Markup {
    /// No control characters.
    #[default]
    Text,
    /// Text with SGR sequences for colours and attributes, and no other control characters.
    Ansi,
}

/// A screen, after as much history as was asked for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Reading {
    /// Oldest first. A line that wrapped is one line, and blank rows at the foot are left off.
    pub lines: Vec<String>,
    /// How many of `lines` come from history.
    pub history: usize,
    /// Older lines that are kept, and were not asked for.
    pub more: usize,
    /// Older lines that are no longer kept.
    pub dropped: u64,
    pub size: Size,
    pub cursor: Cursor,
    /// Whether the program is on the alternate screen.
    pub alternate: bool,
    pub title: Option<String>,
}

/// Counted from 0 at the top left of the screen.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Cursor {
    pub row: u16,
    pub col: u16,
    pub visible: bool,
}

crate::named!(Status, BlockedOn);
