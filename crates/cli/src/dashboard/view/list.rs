//! The tree of tasks and terminals.

use errand_api::{Outcome, Phase, Terminal, Time};
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;
use unicode_width::UnicodeWidthStr;

use super::colour;
use crate::commands::ls;
use crate::dashboard::app::App;
use crate::dashboard::board::{Group, Row, has_failed, purpose};
use crate::dashboard::text::{cut, pad};

const DEEPEST: usize = 4;

enum Item<'a> {
    Gap,
    Heading(Group),
    Row(&'a Row),
}

pub fn title(group: Group) -> &'static str {
    ["Needs you", "To review", "Working", "Running", "Finished"][group as usize]
}

fn items(rows: &[Row], gaps: bool) -> Vec<Item<'_>> {
    let mut items = Vec::new();
    for section in rows.chunk_by(|one, next| one.section == next.section) {
        items.extend((gaps && !items.is_empty()).then_some(Item::Gap));
        items.push(Item::Heading(section[0].section));
        items.extend(section.iter().map(Item::Row));
    }
    items
}

/// The fewest rows that show it all.
pub fn height(app: &App) -> usize {
    items(&app.board.rows, false).len()
}

pub fn draw(app: &mut App, now: Time, area: Rect, frame: &mut Frame<'_>) {
    let mut height = usize::from(area.height);
    let items = items(&app.board.rows, frame.area().width >= super::WIDE);
    let is_chosen = |item: &Item<'_>| matches!(item, Item::Row(row) if Some(&row.id) == app.chosen.as_ref());
    let at = items.iter().position(is_chosen).unwrap_or(0);
    // The last row tells how many follow.
    height -= usize::from(items.len() > height && height > 2);
    let margin = (height / 3).min(2);
    let top = app.top.min(at.saturating_sub(margin)).max((at + margin + 1).saturating_sub(height));
    app.top = top.min(items.len().saturating_sub(height));

    let (shown, below) = items[app.top..].split_at(height.min(items.len() - app.top));
    let id_width =
        shown.iter().map(|item| if let Item::Row(row) = item { row.id.width() } else { 0 }).max().unwrap_or(0);
    let line = |item: &Item<'_>| match item {
        Item::Gap => Line::default(),
        Item::Heading(group) => Line::from(Span::styled(format!(" {}", title(*group)), colour(*group)).bold()),
        Item::Row(row) => entry(app, row, is_chosen(item), id_width, area.width.into(), now),
    };
    let mut lines: Vec<_> = shown.iter().map(line).collect();
    let more = below.iter().filter(|item| matches!(item, Item::Row(_))).count();
    lines.extend((more > 0).then(|| format!("  ↓ {more} more").dim().into()));
    frame.render_widget(Paragraph::new(lines), area);
}

/// A sign and a word or two, so that colour is never the only cue.
pub fn state(app: &App, id: &str, terminal: &Terminal) -> (&'static str, String, Style) {
    let (group, task) = (app.board.group(id, terminal), terminal.task.as_ref());
    let words = ls::state(terminal);
    let words = words.split([',', '(']).next().unwrap_or_default().trim().to_owned();
    let (sign, words) = match group {
        Group::NeedsYou if app.board.approval_of(id).is_some() => ("!", "request".into()),
        Group::NeedsYou if task.is_some_and(|task| !task.questions.is_empty()) => ("?", "question".into()),
        Group::NeedsYou => ("!", words),
        _ if has_failed(terminal) => return ("✗", words, colour(group).fg(Color::Red)),
        Group::Working if task.is_some_and(|task| task.phase == Phase::Queued) => ("◌", words),
        Group::Working => ("●", words),
        Group::Running => ("○", words),
        _ if task.is_some_and(|task| task.outcome == Some(Outcome::Cancelled)) => ("–", words),
        Group::ToReview | Group::Finished => ("✓", words),
    };
    (sign, words, colour(group))
}

fn entry(app: &App, row: &Row, is_chosen: bool, id_width: usize, width: usize, now: Time) -> Line<'static> {
    let terminal = &app.board.terminals[&row.id];
    let (sign, words, style) = state(app, &row.id, terminal);
    let fork = if row.is_last { " └" } else { " ├" };
    let branch = row.depth.checked_sub(1).map_or(String::new(), |depth| "  ".repeat(depth.min(DEEPEST)) + fork);
    let age = match now.since(terminal.started).as_secs() / 60 {
        0 => "<1m".into(),
        minutes @ ..60 => format!("{minutes}m"),
        minutes @ ..1440 => format!("{}h", minutes / 60),
        minutes => format!("{}d", minutes / 1440),
    };
    let mut line = Line::from_iter([" ".into(), branch.dim(), Span::styled(format!(" {sign} "), style)]);
    line.push_span(pad(&row.id, id_width + 1).dim());
    let tail = [Span::styled(format!(" {words}"), style), format!(" {age:>3} ").dim()];
    let mut room = width.saturating_sub(line.width() + tail.iter().map(Span::width).sum::<usize>() + 1);
    if let Some(name) = &terminal.name {
        let name = cut(&format!("{name} "), room);
        room -= name.width().min(room);
        line.push_span(name.bold());
    }
    line.push_span(pad(&purpose(terminal), room) + " ");
    line.extend(tail);
    if is_chosen {
        let text: String = line.spans.iter().skip(1).map(|span| &*span.content).collect();
        return Line::from(format!("›{text}").reversed());
    }
    line
}
