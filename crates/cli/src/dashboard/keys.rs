//! What each key does.

use errand_api::{Inert, Phase};
use ratatui::crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};

use super::Effect;
use super::action::Action;
use super::app::{App, Notice};
use super::board::{is_blocked, is_busy};
use super::detail::{Content, Tab};
use super::dialog::{Confirm, Dialog};
use super::form::Form;

pub const HELP: &[(&str, &[(&str, &str)])] = &[
    (
        "Act",
        &[
            ("n", "start a new task"),
            ("enter", "attach; ctrl+\\ comes back"),
            ("w", "watch, without typing"),
            ("r", "reply, or answer a question"),
            ("p", "approve or deny a request"),
            ("a", "apply, or make a branch"),
            ("i", "interrupt"),
            ("x", "kill, or remove what is over"),
        ],
    ),
    (
        "Look",
        &[
            ("↑ ↓ j k", "choose; scroll in a full pane"),
            ("g G", "first, last"),
            ("tab", "screen, receipt, diff"),
            ("→ ←", "fill the screen; go back"),
            ("d", "read the diff"),
            ("space b", "page down, page up"),
            ("] [", "next file, previous file"),
            ("/", "filter"),
            ("q", "quit; everything goes on"),
        ],
    ),
];

/// How many rows a key moves by, where `page` rows are in view.
fn step(code: KeyCode, page: usize) -> Option<isize> {
    let page = page.saturating_sub(1).max(1).cast_signed();
    Some(match code {
        KeyCode::Down | KeyCode::Char('j') => 1,
        KeyCode::Up | KeyCode::Char('k') => -1,
        KeyCode::PageDown | KeyCode::Char(' ') => page,
        KeyCode::PageUp | KeyCode::Char('b') => -page,
        KeyCode::End | KeyCode::Char('G') => isize::MAX,
        KeyCode::Home | KeyCode::Char('g') => -isize::MAX,
        _ => return None,
    })
}

impl App {
    pub fn input(&mut self, event: Event) -> Option<Effect> {
        match (event, &mut self.dialog) {
            (Event::Paste(text), Some(Dialog::Form(form))) => form.paste(&text),
            (Event::Paste(text), Some(Dialog::Filter)) => {
                self.board.filter.extend(Inert::lines(&text).to_string().lines().next());
                self.rearrange();
            }
            (Event::Key(key), _) if key.kind != KeyEventKind::Release => return self.key(key),
            _ => {}
        }
        None
    }

    fn key(&mut self, mut key: KeyEvent) -> Option<Effect> {
        self.notice.take_if(|notice| !matches!(notice, Notice::Progress(_)));
        match (key.code, key.modifiers) {
            (KeyCode::Char('l'), KeyModifiers::CONTROL) => return Some(Effect::Repaint),
            (KeyCode::Char('c'), KeyModifiers::CONTROL) if self.dialog.is_none() => return Some(Effect::Quit),
            (KeyCode::Char('c'), KeyModifiers::CONTROL) => key = KeyCode::Esc.into(),
            _ => {}
        }
        let is_chord = key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT);
        match self.dialog.take() {
            Some(Dialog::Form(form)) => self.in_form(form, key),
            dialog if is_chord => {
                self.dialog = dialog;
                None
            }
            Some(Dialog::Confirm(confirm)) => self.in_confirm(confirm, key.code),
            Some(Dialog::Help { scroll }) => {
                self.dialog =
                    step(key.code, self.page).map(|by| Dialog::Help { scroll: scroll.saturating_add_signed(by) });
                None
            }
            Some(Dialog::Filter) => self.in_filter(key.code),
            None => self.on_board(key.code),
        }
    }

    fn act(&mut self, action: Action) -> Option<Effect> {
        self.notice = Some(Notice::Progress(action.progress()));
        Some(Effect::Act(action))
    }

    fn open(&mut self, form: Form) {
        let draft = self.drafts.extract_if(.., |draft| draft.purpose == form.purpose).next();
        self.dialog = Some(Dialog::Form(draft.unwrap_or(form)));
    }

    fn refuse(&mut self, why: String) {
        self.notice = Some(Notice::Failed(why));
    }

    fn in_form(&mut self, mut form: Form, key: KeyEvent) -> Option<Effect> {
        if key.code == KeyCode::Esc {
            self.drafts.push(form);
        } else if form.press(key) {
            let action = form.action(self.home.as_deref());
            self.sent.push(form);
            return self.act(action);
        } else {
            self.dialog = Some(Dialog::Form(form));
        }
        None
    }

    fn in_confirm(&mut self, mut confirm: Confirm, code: KeyCode) -> Option<Effect> {
        let chosen = confirm.choices.iter().position(|(key, ..)| code == KeyCode::Char(*key));
        match chosen.filter(|at| *at > 0 || confirm.is_read()).map(|at| confirm.choices[at].2.clone()) {
            Some(Action::Apply { id, branch: Some(name) }) => self.open(Form::branch(&id, &name)),
            Some(action) => return self.act(action),
            None if matches!(code, KeyCode::Esc | KeyCode::Char('n' | 'q')) => {}
            None => {
                // No key skips text that has not been on the screen.
                let wanted = confirm.scroll.saturating_add_signed(step(code, self.page).unwrap_or(0));
                confirm.scroll = wanted.min(confirm.seen.0);
                self.dialog = Some(Dialog::Confirm(confirm));
            }
        }
        None
    }

    fn in_filter(&mut self, code: KeyCode) -> Option<Effect> {
        match code {
            KeyCode::Char(c) => self.board.filter.push(c),
            KeyCode::Backspace => _ = self.board.filter.pop(),
            KeyCode::Esc => self.board.filter.clear(),
            KeyCode::Enter => return None,
            _ => return self.on_board(code),
        }
        self.dialog = (code != KeyCode::Esc).then_some(Dialog::Filter);
        self.rearrange();
        if code != KeyCode::Esc {
            self.choose(0);
        }
        None
    }

    fn on_board(&mut self, code: KeyCode) -> Option<Effect> {
        let pages = matches!(code, KeyCode::PageDown | KeyCode::PageUp | KeyCode::Char(' ' | 'b'));
        match (code, step(code, self.page)) {
            (_, Some(by)) if self.zoomed || pages => {
                let by = if self.tab() == Tab::Screen { -by } else { by };
                self.pane.scroll = self.pane.scroll.saturating_add_signed(by);
            }
            (_, Some(by)) => self.choose(self.row().saturating_add_signed(by)),
            (KeyCode::Esc | KeyCode::Left | KeyCode::Char('h' | 'q'), _) if self.zoomed => self.zoomed = false,
            (KeyCode::Char('q'), _) => return Some(Effect::Quit),
            (KeyCode::Esc, _) => return self.in_filter(code),
            (KeyCode::Char('?'), _) => self.dialog = Some(Dialog::Help { scroll: 0 }),
            (KeyCode::Char('/'), _) => (self.dialog, self.zoomed) = (Some(Dialog::Filter), false),
            (KeyCode::Char('n'), _) => self.open(self.new_task()),
            (KeyCode::Char('p'), _) => {
                let own = self.chosen.as_ref().and_then(|id| self.board.approval_of(id));
                match own.or(self.board.unlisted_approval()).or(self.board.approvals.first()) {
                    Some(approval) => self.dialog = Some(Dialog::Confirm(Confirm::approval(approval))),
                    None => self.refuse("No request waits for an approval".into()),
                }
            }
            _ => return self.on_terminal(code),
        }
        None
    }

    fn on_terminal(&mut self, code: KeyCode) -> Option<Effect> {
        let (terminal, id) = (self.terminal()?.clone(), self.chosen.clone()?);
        let (task, tabs) = (terminal.task.as_ref(), self.tabs());
        match code {
            KeyCode::Right | KeyCode::Char('l') => self.zoomed = true,
            KeyCode::Tab | KeyCode::BackTab => {
                let at = tabs.iter().position(|tab| *tab == self.tab()).unwrap_or(0);
                self.pane.tab = Some(tabs[(at + if code == KeyCode::Tab { 1 } else { tabs.len() - 1 }) % tabs.len()]);
            }
            KeyCode::Char('d' | 'a') if task.is_none() => self.refuse(format!("{id} is a terminal, not a task")),
            KeyCode::Char('d' | 'a') if !tabs.contains(&Tab::Diff) => self.refuse(format!("{id} has no receipt yet")),
            KeyCode::Char('d') => (self.pane.tab, self.zoomed) = (Some(Tab::Diff), true),
            KeyCode::Char(key @ (']' | '[')) => {
                let Some((_, Ok(Content::Diff(changes)))) = &self.pane.content else { return None };
                let (mut files, top) = (changes.files.iter().copied(), self.pane.scroll);
                let found = if key == ']' { files.find(|row| *row > top) } else { files.rfind(|row| *row < top) };
                self.pane.scroll = found.unwrap_or(top);
            }
            KeyCode::Enter | KeyCode::Char('w') if terminal.has_ended() => self.zoomed = true,
            KeyCode::Enter | KeyCode::Char('w') => return Some(Effect::Attach { id, observe: code != KeyCode::Enter }),
            KeyCode::Char('r') => match task {
                Some(task) if task.phase == Phase::Blocked && !task.questions.is_empty() => {
                    self.open(Form::answer(&id, &task.questions));
                }
                _ if is_blocked(&terminal) => {
                    self.refuse(format!("{id} shows a dialog; press enter to answer it there"))
                }
                Some(_) => self.open(Form::send(&id, "What should it do next?")),
                None => self.open(Form::send(&id, "Text to submit")),
            },
            KeyCode::Char('a') if is_busy(&terminal) => self.refuse(format!("{id} is still working")),
            KeyCode::Char('a') => {
                self.dialog = Some(Dialog::Confirm(Confirm::apply(&terminal, &self.short(&terminal.cwd))))
            }
            KeyCode::Char('i') => return self.act(Action::Interrupt { id }),
            KeyCode::Char('x') => self.dialog = Some(Dialog::Confirm(Confirm::dismiss(&terminal))),
            _ => {}
        }
        None
    }

    /// It suggests the agent that the person used last.
    fn new_task(&self) -> Form {
        let own = self.board.terminals.values().filter(|terminal| terminal.task.is_some() && terminal.parent.is_none());
        let last = own.max_by_key(|terminal| terminal.started).and_then(|terminal| terminal.task.as_ref());
        let last = last.map(|task| &task.agent).filter(|agent| self.agents.is_empty() || self.agents.contains(agent));
        let agent = last.or(self.agents.first()).map_or("claude", String::as_str);
        Form::start(agent, self.agents.clone(), &self.short(&self.folder))
    }
}
