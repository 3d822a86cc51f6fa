//! Boxes over the board: the keys, a form or a question.

use ratatui::Frame;
use ratatui::layout::{Constraint, Margin, Rect};
use ratatui::style::{Color, Modifier, Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Block, BorderType, Clear, Paragraph};

use super::hints;
use crate::dashboard::app::App;
use crate::dashboard::dialog::{Confirm, Dialog};
use crate::dashboard::form::{Field, Form, Purpose};
use crate::dashboard::keys::HELP;
use crate::dashboard::text::{cut, pad, wrap};

const WIDEST: u16 = 76;
const HELP_WIDTH: u16 = 46;

pub fn draw(app: &mut App, area: Rect, frame: &mut Frame<'_>) {
    let whole = frame.area();
    frame
        .buffer_mut()
        .set_style(whole, Style::new().fg(Color::Reset).dim().remove_modifier(Modifier::BOLD | Modifier::REVERSED));
    let widest = if matches!(app.dialog, Some(Dialog::Help { .. })) { HELP_WIDTH } else { WIDEST };
    let area = area.centered_horizontally(Constraint::Length(if area.width < 60 { area.width } else { widest }));
    // What the border, the padding and the row of keys leave.
    app.page = area.height.saturating_sub(4).into();
    match &mut app.dialog {
        Some(Dialog::Help { scroll }) => help(scroll, app.page, area, frame),
        Some(Dialog::Confirm(asked)) => confirm(asked, app.page, area, frame),
        Some(Dialog::Form(open)) => form(open, app.page, area, frame),
        Some(Dialog::Filter) | None => {}
    }
}

fn text_width(area: Rect) -> usize {
    area.width.saturating_sub(4).into()
}

/// Draws a box around `lines`, with `keys` beneath them, and gives the place of the lines.
fn boxed(
    title: &str,
    lines: &[Line<'_>],
    keys: &[(&str, &str)],
    colour: Color,
    area: Rect,
    frame: &mut Frame<'_>,
) -> Rect {
    let (width, area) = (text_width(area), area.centered_vertically(Constraint::Length(lines.len() as u16 + 4)));
    let title = format!(" {} ", cut(title, width)).bold();
    frame.render_widget(Clear, area.outer(Margin::new(1, 0)).intersection(frame.area()));
    frame.render_widget(Block::bordered().border_type(BorderType::Rounded).border_style(colour).title(title), area);
    let (inner, keys) = (area.inner(Margin::new(2, 1)), [Line::default(), hints(keys.iter().copied(), width)]);
    frame.render_widget(Paragraph::new([lines, &keys].concat()), inner);
    Rect { height: lines.len() as u16, ..inner }
}

fn window<'a>(lines: &'a [Line<'static>], scroll: &mut usize, page: usize) -> &'a [Line<'static>] {
    *scroll = lines.len().saturating_sub(page).min(*scroll);
    &lines[*scroll..lines.len().min(*scroll + page)]
}

fn help(scroll: &mut usize, page: usize, area: Rect, frame: &mut Frame<'_>) {
    let mut lines = Vec::new();
    for (title, keys) in HELP {
        lines.push(Line::from(title.cyan()));
        lines.extend(keys.iter().map(|(key, words)| Line::from_iter([pad(key, 9).bold(), (*words).into()])));
    }
    let keys = [("esc", "close"), ("↓", "more")];
    let shown = window(&lines, scroll, page);
    boxed("Keys", shown, &keys[..1 + usize::from(*scroll + page < lines.len())], Color::Cyan, area, frame);
}

fn confirm(asked: &mut Confirm, page: usize, area: Rect, frame: &mut Frame<'_>) {
    let styles = [Style::new(), Style::new().bold(), Style::new()];
    let parts: Vec<_> =
        asked.text.iter().zip(styles).map(|(text, style)| wrap(text, text_width(area), style)).collect();
    let lines = parts.join(&Line::default());
    if asked.seen.1 != lines.len() {
        // The rows are others at a new width.
        (asked.scroll, asked.seen) = (0, (0, lines.len()));
    }
    let shown = window(&lines, &mut asked.scroll, page);
    asked.seen.0 = asked.seen.0.max(asked.scroll + shown.len());
    let names: Vec<String> = asked.choices.iter().map(|(key, ..)| key.to_string()).collect();
    let mut keys: Vec<_> = names.iter().zip(&asked.choices).map(|(key, (_, word, _))| (&**key, *word)).collect();
    if !asked.is_read() {
        keys[0] = ("space", "read on");
    }
    keys.push(("esc", "cancel"));
    boxed(&asked.title, shown, &keys, Color::Yellow, area, frame);
}

fn form(form: &mut Form, page: usize, area: Rect, frame: &mut Frame<'_>) {
    let (width, mut lines, mut places) = (text_width(area), Vec::new(), Vec::new());
    let is_question = matches!(form.purpose, Purpose::Answer(..));
    for (at, field) in form.fields.iter().enumerate() {
        let has_focus = at == form.focus;
        lines.extend((at > 0 && page >= 16).then(Line::default));
        lines.extend(wrap(
            &field.label,
            width,
            if has_focus || is_question { Style::new().bold() } else { Style::new().dim() },
        ));
        let typed = wrap(&field.value(), width.saturating_sub(3), Style::new()).len();
        let height = typed.clamp(if field.multiline { 3 } else { 1 }, 8).min(page.max(1));
        places.push(lines.len()..lines.len() + height);
        lines.extend(std::iter::repeat_n(Line::from(if has_focus { "▎".cyan() } else { "▎".dim() }), height));
    }
    let focused = &form.fields[form.focus];
    let keys = [
        (true, "enter", if form.purpose == Purpose::Start { "start" } else { "send" }),
        (!focused.choices.is_empty(), "← →", "choose"),
        (form.fields.len() > 1, "tab", "next"),
        (true, "esc", "close"),
        (focused.multiline, "ctrl+j", "new line"),
    ];
    let keys: Vec<_> = keys.into_iter().filter(|(on, ..)| *on).map(|(_, key, word)| (key, word)).collect();
    let mut top = places[form.focus].end.saturating_sub(page);
    let inner = boxed(&form.title, window(&lines, &mut top, page), &keys, Color::Cyan, area, frame);
    for (at, (field, rows)) in form.fields.iter_mut().zip(places).enumerate() {
        let Some(row) = rows.start.checked_sub(top).filter(|row| *row < page) else { continue };
        let place =
            Rect::new(inner.x + 2, inner.y + row as u16, inner.width - 2, rows.len() as u16).intersection(inner);
        if field.choices.is_empty() {
            field.text.set_cursor_style(if at == form.focus { Style::new().reversed() } else { Style::new() });
            frame.render_widget(&field.text, place);
        } else {
            frame.render_widget(choices(field, place.width.into()), place);
        }
    }
}

/// As many of the choices as fit, with the chosen one among them.
fn choices(field: &Field, width: usize) -> Line<'static> {
    let (value, mut line, mut has_chosen) = (field.value(), Line::default(), false);
    for choice in &field.choices {
        let text = format!(" {} ", cut(choice, width.saturating_sub(2)));
        let span = if *choice == value { text.reversed() } else { text.dim() };
        if line.width() + span.width() > width {
            if has_chosen {
                break;
            }
            line = Line::default();
        }
        has_chosen |= *choice == value;
        line.push_span(span);
    }
    line
}
