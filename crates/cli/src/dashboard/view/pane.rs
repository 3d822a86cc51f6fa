//! The chosen terminal: what it is, what it asks, and its screen, receipt or diff.

use ansi_to_tui::IntoText;
use errand_api::{Inert, Reading, Terminal, Tier};
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;

use super::{inset, list, receipt};
use crate::dashboard::app::App;
use crate::dashboard::board::{is_blocked, is_busy, purpose};
use crate::dashboard::detail::Content;
use crate::dashboard::diff::{Changes, Kind};
use crate::dashboard::text::{cut, cut_start, fold, wrap};

const MOST_ASKED: usize = 4;

pub fn draw(app: &mut App, area: Rect, frame: &mut Frame<'_>) {
    let (area, Some(terminal)) = (inset(area), app.terminal()) else { return };
    let width = usize::from(area.width);
    let mut head = heading(app, terminal, width, area.height >= 16);
    let heights = [Constraint::Length(head.len() as u16 + 1), Constraint::Fill(1)];
    let [upper, lower] = Layout::vertical(heights).areas(area);
    app.page = lower.height.into();
    let (lines, place) =
        if app.awaits_content() { (vec!["Loading…".dim().into()], String::new()) } else { content(app, width) };
    head.push(tabs(app, &place, width));
    frame.render_widget(Paragraph::new(head), upper);
    frame.render_widget(Paragraph::new(lines), lower);
}

fn heading(app: &App, terminal: &Terminal, width: usize, is_roomy: bool) -> Vec<Line<'static>> {
    let (id, task) = (terminal.id.to_string(), terminal.task.as_ref());
    let (sign, _, style) = list::state(app, &id, terminal);
    let title = format!("{id} {}", terminal.name.clone().unwrap_or_else(|| purpose(terminal)));
    let mut lines =
        vec![Line::from_iter([Span::styled(format!("{sign} "), style), cut(&title, width.saturating_sub(2)).bold()])];
    if is_roomy {
        let facts = [
            task.map(|task| task.agent.clone()),
            Some(crate::commands::ls::state(terminal)),
            task.filter(|task| task.turn > 1).map(|task| format!("turn {}", task.turn)),
            (task.is_some() && terminal.sandbox == Tier::None).then(|| "no sandbox".into()),
            Some(app.short(&terminal.cwd)),
        ];
        lines.push(cut(&facts.into_iter().flatten().collect::<Vec<_>>().join(" · "), width).dim().into());
    }
    let question = task.and_then(|task| task.questions.first()).filter(|_| is_blocked(terminal));
    let asked = match (app.board.approval_of(&id), question) {
        (Some(approval), _) => format!("Asks to {}", Inert::line(&approval.request)),
        (None, Some(question)) => Inert::line(&question.to_string()).to_string(),
        (None, None) if is_blocked(terminal) => "Waits for you. Press enter to answer it.".into(),
        (None, None) => String::new(),
    };
    let mut asked = wrap(&asked, width, Color::Yellow);
    if asked.len() > MOST_ASKED {
        asked.splice(MOST_ASKED - 1.., ["…".yellow().into()]);
    }
    let activity = task.and_then(|task| task.activity.as_ref()).filter(|_| is_busy(terminal) && asked.is_empty());
    lines.extend(activity.map(|activity| cut(activity, width).cyan().into()));
    lines.extend(asked);
    lines
}

/// A rule that carries the tabs, and the place within the one that is open.
fn tabs(app: &App, place: &str, width: usize) -> Line<'static> {
    let mut line = Line::default();
    for tab in app.tabs() {
        let name = format!(" {tab:?} ");
        line.extend(["─".dim(), if *tab == app.tab() { name.bold().reversed() } else { name.dim() }]);
    }
    let room = width.saturating_sub(line.width());
    let place = Span::from(if place.is_empty() || room < 8 {
        String::new()
    } else {
        format!(" {} ─", cut_start(place, room - 4))
    });
    line.extend(["─".repeat(room.saturating_sub(place.width())).dim(), place.dim()]);
    line
}

fn content(app: &mut App, width: usize) -> (Vec<Line<'static>>, String) {
    let (height, pane) = (app.page, &mut app.pane);
    let scroll = &mut pane.scroll;
    let percent =
        |top: usize, rows: usize| (rows > height).then(|| format!("{}%", (top + height).min(rows) * 100 / rows));
    match pane.content.as_mut().map(|(_, content)| content) {
        None => Default::default(),
        Some(Err(error)) => (wrap(&error.message, width, Style::new().dim()), String::new()),
        Some(Ok(Content::Screen(reading))) => {
            let rows = screen(reading, width, scroll.saturating_add(height));
            *scroll = rows.len().saturating_sub(height).min(*scroll);
            let place = if *scroll > 0 { format!("{scroll} rows back") } else { String::new() };
            let start = rows.len().saturating_sub(*scroll + height);
            let rows: Vec<_> = rows.into_iter().skip(start).take(height).collect();
            (if rows.is_empty() { vec!["Nothing on its screen.".dim().into()] } else { rows }, place)
        }
        Some(Ok(Content::Receipt(found))) => {
            pane.wrapped.take_if(|(fitted, _)| *fitted != width);
            let (_, rows) = pane.wrapped.get_or_insert_with(|| (width, receipt::lines(found, width)));
            *scroll = rows.len().saturating_sub(height).min(*scroll);
            (rows[*scroll..].iter().take(height).cloned().collect(), percent(*scroll, rows.len()).unwrap_or_default())
        }
        Some(Ok(Content::Diff(changes))) if changes.lines.is_empty() => {
            (vec!["No files changed.".dim().into()], String::new())
        }
        Some(Ok(Content::Diff(changes))) => {
            let top = changes.fit(width.saturating_sub(changes.digits + 3), *scroll);
            *scroll = changes.rows.len().saturating_sub(height).min(top);
            let file = changes
                .files
                .iter()
                .rfind(|row| **row <= *scroll)
                .map_or("", |row| &changes.lines[changes.rows[*row].0].text);
            let place = percent(*scroll, changes.rows.len()).map(|percent| format!("{file} {percent}"));
            (diff(changes, *scroll, height), place.unwrap_or_default())
        }
    }
}

/// At least the last `wanted` rows, if there are so many.
fn screen(reading: &Reading, width: usize, wanted: usize) -> Vec<Line<'static>> {
    let own = &reading.lines[if reading.alternate { reading.history.min(reading.lines.len()) } else { 0 }..];
    let mut rows = Vec::new();
    for text in own.iter().rev() {
        // A full-screen program leaves gaps that would push its words out of a short pane.
        if text.is_empty() && rows.last().is_none_or(|row: &Line<'_>| row.width() == 0) {
            continue;
        }
        let line = text.into_text().ok().and_then(|text| text.lines.into_iter().next()).unwrap_or_default();
        let mut folded = fold(&line, width);
        // What overflows of a rule, a frame or padding says nothing.
        let is_filler = |row: &Line<'_>| row.to_string().chars().all(|c| matches!(c, ' ' | '─'..='▟'));
        while folded.len() > 1 && folded.pop_if(|row| is_filler(row)).is_some() {}
        rows.extend(folded.into_iter().rev());
        if rows.len() >= wanted {
            break;
        }
    }
    rows.reverse();
    rows
}

fn diff(changes: &Changes, top: usize, height: usize) -> Vec<Line<'static>> {
    let digits = changes.digits;
    let row = |(index, piece): &(usize, std::ops::Range<usize>)| {
        let line = &changes.lines[*index];
        let text = line.text[piece.clone()].to_owned();
        let number = line.number.filter(|_| piece.start == 0).map(|number| number.to_string()).unwrap_or_default();
        let (sign, style) = match line.kind {
            Kind::File => return Line::from_iter(["▌ ".blue(), text.bold()]),
            Kind::Remark => return Line::from(format!("  {}", text.trim_start()).dim().italic()),
            Kind::Hunk => return Line::from(format!("{:>digits$}   {text}", "⋮").cyan()),
            Kind::Kept => (' ', Style::new()),
            Kind::Added => ('+', Color::Green.into()),
            Kind::Removed => ('-', Color::Red.into()),
        };
        Line::from_iter([format!("{number:>digits$} ").dim(), Span::styled(format!("{sign} {text}"), style)])
    };
    changes.rows[top..].iter().take(height).map(row).collect()
}
