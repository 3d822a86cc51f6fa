//! Text that a person writes: a new task, a reply, answers or a branch's name.

use std::path::PathBuf;

use errand_api::{Inert, Question};
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::style::{Style, Stylize};
use ratatui_textarea::{TextArea, WrapMode};

use super::action::Action;

/// What a form is for. An unsent one is kept under this.
#[derive(Clone, PartialEq, Eq)]
pub enum Purpose {
    Start,
    Send(String),
    Answer(String, Vec<Question>),
    Branch(String),
}

pub struct Field {
    pub label: String,
    pub text: TextArea<'static>,
    pub multiline: bool,
    /// If there are any, the field is one of these, not typed.
    pub choices: Vec<String>,
    optional: bool,
}

impl Field {
    fn new(label: impl Into<String>, text: &str, placeholder: &str) -> Self {
        let mut area = TextArea::default();
        area.insert_str(text);
        area.set_cursor_line_style(Style::new());
        area.set_wrap_mode(WrapMode::WordOrGlyph);
        area.set_styled_placeholder(placeholder.to_owned().dim());
        Self { label: label.into(), text: area, multiline: false, choices: Vec::new(), optional: false }
    }

    pub fn value(&self) -> String {
        self.text.lines().join("\n")
    }

    fn turn(&mut self, forward: bool) {
        let (count, value) = (self.choices.len(), self.value());
        let at = self.choices.iter().position(|choice| *choice == value).unwrap_or(0);
        self.text.clear();
        self.text.insert_str(&self.choices[(at + if forward { 1 } else { count - 1 }) % count]);
    }
}

pub struct Form {
    pub purpose: Purpose,
    pub title: String,
    pub fields: Vec<Field>,
    pub focus: usize,
}

impl Form {
    pub fn start(agent: &str, agents: Vec<String>, folder: &str) -> Self {
        let fields = vec![
            Field { multiline: true, ..Field::new("Prompt", "", "What should it do?") },
            Field { choices: agents, ..Field::new("Agent", agent, "claude, codex, shell…") },
            Field::new("Folder", folder, "The project"),
            Field { optional: true, ..Field::new("Check", "", "Optional, such as cargo test") },
        ];
        Self { purpose: Purpose::Start, title: "New task".into(), fields, focus: 0 }
    }

    /// A form for a new task can be opened before the server has said which agents are installed.
    pub fn offer(&mut self, agents: &[String]) {
        if let (Purpose::Start, [_, field, ..], [first, ..]) = (&self.purpose, &mut self.fields[..], agents) {
            field.choices = agents.into();
            if !agents.contains(&field.value()) {
                field.text.clear();
                field.text.insert_str(first);
            }
        }
    }

    pub fn send(id: &str, placeholder: &str) -> Self {
        let fields = vec![Field { multiline: true, ..Field::new("", "", placeholder) }];
        Self { purpose: Purpose::Send(id.into()), title: format!("Reply to {id}"), fields, focus: 0 }
    }

    pub fn answer(id: &str, questions: &[Question]) -> Self {
        let field = |question: &Question| {
            let choices = question.choices.iter().zip(1..);
            let choices: String = choices.map(|(choice, n)| format!("\n  {n}. {}", Inert::line(choice))).collect();
            let hint = if choices.is_empty() { "Your answer" } else { "A number, or your own words" };
            Field::new(format!("{}{choices}", question.text), "", hint)
        };
        let (purpose, fields) = (Purpose::Answer(id.into(), questions.into()), questions.iter().map(field).collect());
        Self { purpose, title: format!("{id} asks"), fields, focus: 0 }
    }

    pub fn branch(id: &str, name: &str) -> Self {
        let fields = vec![Field::new("Name", name, "The new branch")];
        Self { purpose: Purpose::Branch(id.into()), title: format!("Make a branch of {id}"), fields, focus: 0 }
    }

    pub fn paste(&mut self, text: &str) {
        let field = &mut self.fields[self.focus];
        let text = Inert::lines(&text.replace("\r\n", "\n").replace('\r', "\n")).to_string();
        if field.choices.is_empty() {
            field.text.insert_str(if field.multiline { text } else { text.trim_end().replace('\n', " ") });
        }
    }

    /// Says whether the form is complete and is to be sent.
    pub fn press(&mut self, key: KeyEvent) -> bool {
        let (count, field) = (self.fields.len(), &mut self.fields[self.focus]);
        let (row, last_row) = (field.text.cursor().0, field.text.lines().len() - 1);
        match (key.code, key.modifiers) {
            (KeyCode::Enter, KeyModifiers::NONE) => {
                let is_missing = |field: &Field| !field.optional && field.value().trim().is_empty();
                match self.fields.iter().position(is_missing) {
                    Some(missing) => self.focus = missing,
                    None => return true,
                }
            }
            (KeyCode::Enter, _) | (KeyCode::Char('j' | 'm'), KeyModifiers::CONTROL) if field.multiline => {
                field.text.insert_newline();
            }
            (KeyCode::Enter, _) | (KeyCode::Char('j' | 'm'), KeyModifiers::CONTROL) => {}
            (KeyCode::Tab, _) => self.focus = (self.focus + 1) % count,
            (KeyCode::BackTab, _) => self.focus = (self.focus + count - 1) % count,
            (KeyCode::Down, _) if row == last_row && self.focus + 1 < count => self.focus += 1,
            (KeyCode::Up, _) if row == 0 && self.focus > 0 => self.focus -= 1,
            (KeyCode::Left, _) if !field.choices.is_empty() => field.turn(false),
            (KeyCode::Right | KeyCode::Char(' '), _) if !field.choices.is_empty() => field.turn(true),
            _ if !field.choices.is_empty() => {}
            // As in a shell.
            (KeyCode::Char('u'), KeyModifiers::CONTROL) => _ = field.text.delete_line_by_head(),
            _ => _ = field.text.input(key),
        }
        false
    }

    pub fn action(&self, home: Option<&str>) -> Action {
        let value = |at: usize| self.fields[at].value();
        let word = |at: usize| value(at).trim().to_owned();
        match self.purpose.clone() {
            Purpose::Start => {
                let folder = PathBuf::from(word(2));
                let in_home =
                    folder.strip_prefix("~").ok().zip(home).map(|(rest, home)| PathBuf::from(home).join(rest));
                let check = Some(word(3)).filter(|check| !check.is_empty());
                Action::Start { prompt: value(0), agent: word(1), folder: in_home.unwrap_or(folder), check }
            }
            Purpose::Send(id) => Action::Send { id, text: value(0) },
            Purpose::Answer(id, _) => Action::Answer { id, answers: (0..self.fields.len()).map(word).collect() },
            Purpose::Branch(id) => Action::Apply { id, branch: Some(word(0)) },
        }
    }
}
