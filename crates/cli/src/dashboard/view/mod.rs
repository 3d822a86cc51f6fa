//! Drawing. It uses only the terminal's own sixteen colours, so it suits a light theme as well as a dark one.

mod dialogs;
mod list;
mod pane;
mod receipt;

use errand_api::{Approval, Phase, Time};
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Paragraph};
use unicode_width::UnicodeWidthStr;

use super::app::{App, Notice};
use super::board::{Group, is_blocked};
use super::detail::Tab;
use super::dialog::Dialog;
use super::text::{cut, cut_start, wrap};

/// From this width on, the list and the pane stand side by side.
const WIDE: u16 = 100;

fn colour(group: Group) -> Style {
    match group {
        Group::NeedsYou => Color::Yellow.into(),
        Group::ToReview => Color::Green.into(),
        Group::Working => Color::Cyan.into(),
        Group::Running => Style::new(),
        Group::Finished => Style::new().dim(),
    }
}

pub fn draw(app: &mut App, now: Time, frame: &mut Frame<'_>) {
    let area = frame.area();
    if area.width < 24 || area.height < 8 {
        return frame.render_widget(Paragraph::new(wrap("Too small. q quits.", area.width.into(), Style::new())), area);
    }
    let notice = notice(app, usize::from(area.width) - 2);
    let rows = [1, 0, (notice.len() as u16).min(area.height / 3), 1].map(Constraint::Length);
    let [top, body, middle, foot] = Layout::vertical([rows[0], Constraint::Fill(1), rows[2], rows[3]]).areas(area);
    frame.render_widget(header(app, top.width.into()), top);
    frame.render_widget(Paragraph::new(notice), inset(middle));

    if app.board.rows.is_empty() {
        empty(app, body, frame);
    } else if app.zoomed {
        pane::draw(app, body, frame);
    } else if area.width >= WIDE {
        let body = Rect { y: body.y + 1, height: body.height - 1, ..body };
        let [left, right] =
            Layout::horizontal([Constraint::Length((area.width * 2 / 5).clamp(46, 72)), Constraint::Fill(1)])
                .areas(body);
        let divider = Block::new().borders(Borders::LEFT).border_style(Style::new().dim());
        list::draw(app, now, left, frame);
        pane::draw(app, divider.inner(right), frame);
        frame.render_widget(divider, right);
    } else {
        let height = list::height(app).min(usize::from(body.height / 2)) as u16;
        let [upper, lower] = Layout::vertical([Constraint::Length(height), Constraint::Fill(1)]).spacing(1).areas(body);
        list::draw(app, now, upper, frame);
        pane::draw(app, lower, frame);
    }
    match app.dialog {
        Some(Dialog::Filter) => {
            let line =
                Line::from_iter([" / ".bold(), cut_start(&app.board.filter, usize::from(foot.width) - 4).into()]);
            frame.set_cursor_position((foot.x + line.width() as u16, foot.y));
            frame.render_widget(line, foot);
        }
        Some(_) => dialogs::draw(app, body.union(foot), frame),
        None => frame.render_widget(footer(app, usize::from(foot.width) - 2), inset(foot)),
    }
}

fn inset(area: Rect) -> Rect {
    area.inner(Margin::new(1, 0))
}

fn header(app: &App, width: usize) -> Line<'static> {
    let mut line = Line::from(" errand ".bold().reversed());
    if !app.board.filter.is_empty() {
        line.push_span(format!("  /{}", cut(&app.board.filter, 16)).bold());
    }
    for (group, count) in Group::ALL.into_iter().zip(app.board.counts).filter(|(_, count)| *count > 0) {
        let words = match group {
            Group::NeedsYou if count == 1 => "needs you".into(),
            Group::NeedsYou => "need you".into(),
            _ => list::title(group).to_lowercase(),
        };
        let part = Span::styled(format!("  {count} {words}"), colour(group));
        if line.width() + part.width() > width {
            break;
        }
        line.push_span(part);
    }
    line
}

fn notice(app: &App, width: usize) -> Vec<Line<'static>> {
    match (&app.notice, &app.offline) {
        (Some(Notice::Progress(text)), _) => wrap(text, width, Color::Cyan),
        (Some(Notice::Done(text)), _) => wrap(text, width, Color::Green),
        (Some(Notice::Failed(text)), _) => wrap(text, width, Color::Red),
        (None, Some(error)) => {
            wrap(&format!("Not connected: {error}. Waiting for it to return."), width, Color::Yellow)
        }
        (None, None) => {
            let asks = |approval: &Approval| format!("! {} has a request. Press p to see it.", approval.who());
            wrap(&app.board.unlisted_approval().map(asks).unwrap_or_default(), width, Color::Yellow)
        }
    }
}

fn empty(app: &App, area: Rect, frame: &mut Frame<'_>) {
    let lines = match (app.is_loaded, app.board.terminals.is_empty()) {
        (false, _) => return,
        (true, true) => ["No tasks yet.".bold(), "".into(), "Press n to hand one to an agent.".into()],
        (true, false) => ["Nothing matches.".bold(), "".into(), "Press esc to see everything.".into()],
    };
    let text = Paragraph::new(lines.map(Line::from).to_vec()).centered();
    frame.render_widget(text, area.centered_vertically(Constraint::Length(3)));
}

/// Keys and their words, as many as fit.
fn hints<'a>(hints: impl IntoIterator<Item = (&'a str, &'a str)>, width: usize) -> Line<'static> {
    let mut line = Line::default();
    for (key, word) in hints {
        let gap = if line.spans.is_empty() { "" } else { "  " };
        if line.width() + gap.len() + key.width() + 1 + word.width() <= width {
            line.extend([gap.into(), key.to_owned().bold(), format!(" {word}").dim()]);
        }
    }
    line
}

/// The keys that suit the chosen terminal, the likeliest first.
fn footer(app: &App, width: usize) -> Line<'static> {
    let mut offered = vec![(app.zoomed, "←", "back"), (app.zoomed && app.tab() == Tab::Diff, "] [", "file")];
    if let Some((terminal, id)) = app.terminal().zip(app.chosen.as_ref()) {
        let (task, runs) = (terminal.task.as_ref(), !terminal.has_ended());
        let rests = task.is_some_and(|task| task.phase == Phase::Resting);
        let unapplied = rests && task.is_some_and(|task| task.unapplied);
        let asks = is_blocked(terminal) && task.is_some_and(|task| !task.questions.is_empty());
        let is_over = rests || task.is_none() && !runs;
        offered.extend([
            (app.board.approval_of(id).is_some(), "p", "approve or deny"),
            (asks, "r", "answer"),
            (unapplied && !(app.zoomed && app.tab() == Tab::Diff), "d", "diff"),
            (unapplied, "a", "apply"),
            (rests, "r", "reply"),
            (runs && terminal.size.is_some(), "enter", "attach"),
            (!is_over, "i", "interrupt"),
            (app.tabs().len() > 1, "tab", "view"),
            (true, "x", if is_over { "remove" } else { "kill" }),
            (!app.zoomed, "→", "expand"),
        ]);
    }
    let has_rows = !app.board.terminals.is_empty();
    offered.extend([(true, "n", "new"), (has_rows && !app.zoomed, "/", "filter"), (!app.zoomed, "q", "quit")]);
    let help = hints([("?", "keys")], width);
    let mut line = hints(offered.into_iter().filter(|(on, ..)| *on).map(|(_, key, word)| (key, word)), width - 8);
    line.push_span(" ".repeat(width - line.width() - help.width()));
    line.extend(help);
    line
}
