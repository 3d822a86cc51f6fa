//! What the dashboard knows, and how news from the server changes it.

use std::path::{Path, PathBuf};

use errand_api::{Error, Phase, Result, Terminal};

use super::action::{Acted, Action};
use super::board::Board;
use super::detail::{Content, Subject, Tab};
use super::dialog::{Dialog, Premise};
use super::feed::News;
use super::form::Form;

pub enum Notice {
    Progress(String),
    Done(String),
    Failed(String),
}

/// The part of the screen that shows the chosen terminal.
#[derive(Default)]
pub struct Pane {
    /// Without a choice, the one that suits the terminal's state.
    pub tab: Option<Tab>,
    pub content: Option<(Subject, Result<Content>)>,
    /// Rows from the top, or for a screen from the foot. Drawing keeps it in range.
    pub scroll: usize,
    /// A receipt's rows and their width, since an answer can be megabytes.
    pub wrapped: Option<(usize, Vec<ratatui::text::Line<'static>>)>,
}

#[derive(Default)]
pub struct App {
    pub board: Board,
    pub is_loaded: bool,
    pub offline: Option<Error>,
    /// By id, so that a key never lands on a row that has just moved under the cursor.
    pub chosen: Option<String>,
    pub pane: Pane,
    /// Whether the pane fills the screen and has the arrow keys.
    pub zoomed: bool,
    pub dialog: Option<Dialog>,
    pub notice: Option<Notice>,
    /// The first row of the list in view, and how many rows of the pane or dialog are. Drawing sets both.
    pub top: usize,
    pub page: usize,
    pub folder: PathBuf,
    pub home: Option<String>,
    pub agents: Vec<String>,
    /// Forms that were closed or refused, and those on their way, so that nothing typed is lost.
    pub drafts: Vec<Form>,
    pub sent: Vec<Form>,
    /// A new task, to be chosen once it is listed.
    awaited: Option<String>,
    outages: u32,
}

impl App {
    pub fn new(folder: PathBuf, home: Option<String>) -> Self {
        Self { folder, home, ..Self::default() }
    }

    pub fn terminal(&self) -> Option<&Terminal> {
        self.board.terminals.get(self.chosen.as_ref()?)
    }

    pub fn tabs(&self) -> &'static [Tab] {
        match self.terminal().and_then(|terminal| terminal.task.as_ref()) {
            Some(task) if task.outcome.is_some() => &[Tab::Screen, Tab::Receipt, Tab::Diff],
            _ => &[Tab::Screen],
        }
    }

    pub fn tab(&self) -> Tab {
        let rests =
            self.terminal().and_then(|terminal| terminal.task.as_ref()).is_some_and(|t| t.phase == Phase::Resting);
        let tab = self.pane.tab.or(rests.then_some(Tab::Receipt));
        tab.filter(|tab| self.tabs().contains(tab)).unwrap_or(Tab::Screen)
    }

    pub fn subject(&self) -> Option<Subject> {
        Some(Subject::new(self.terminal()?, self.tab(), self.outages))
    }

    /// Whether the pane has nothing yet of this terminal and tab. An older version of them is shown meanwhile.
    pub fn awaits_content(&self) -> bool {
        let suits = |(shown, _): &(Subject, _)| Some(&shown.id) == self.chosen.as_ref() && shown.tab == self.tab();
        self.chosen.is_some() && !self.pane.content.as_ref().is_some_and(suits)
    }

    pub fn choose(&mut self, row: usize) {
        let id = self.board.rows.get(row).or(self.board.rows.last()).map(|row| row.id.clone());
        if id != self.chosen {
            (self.chosen, self.pane.tab, self.pane.scroll) = (id, None, 0);
        }
        self.zoomed &= self.chosen.is_some();
    }

    pub fn row(&self) -> usize {
        self.chosen.as_ref().and_then(|id| self.board.position(id)).unwrap_or(0)
    }

    /// The chosen terminal stays chosen. If it is gone, the one that takes its place is.
    pub fn rearrange(&mut self) {
        let before = self.row();
        self.board.arrange();
        let position = |id: &Option<String>| self.board.position(id.as_ref()?);
        let (awaited, chosen) = (position(&self.awaited), position(&self.chosen));
        self.awaited.take_if(|_| awaited.is_some());
        self.zoomed &= chosen.is_some();
        self.choose(awaited.or(chosen).unwrap_or(before));
    }

    pub fn hear(&mut self, news: News) {
        match news {
            News::Agents(agents) => {
                if let Some(Dialog::Form(form)) = &mut self.dialog {
                    form.offer(&agents);
                }
                self.agents = agents;
            }
            News::Offline(error) => self.offline = Some(error),
            News::Changes { whole, terminals, gone, approvals } => {
                if whole {
                    self.board.terminals.clear();
                    self.outages += u32::from(self.offline.take().is_some());
                    self.is_loaded = true;
                }
                gone.iter().for_each(|id| _ = self.board.terminals.remove(id));
                self.board.terminals.extend(terminals.into_iter().map(|terminal| (terminal.id.to_string(), terminal)));
                approvals.into_iter().for_each(|approvals| self.board.approvals = approvals);
                self.rearrange();
                self.withdraw_stale_question();
            }
        }
    }

    fn withdraw_stale_question(&mut self) {
        let Some(Dialog::Confirm(confirm)) = &self.dialog else { return };
        let why = match &confirm.premise {
            Premise::Pending(id) if !self.board.approvals.iter().any(|approval| approval.id == *id) => {
                format!("{id} no longer waits for an answer")
            }
            Premise::Turn(id, _)
                if self.board.terminals.get(id).is_none_or(|now| Premise::of(now) != confirm.premise) =>
            {
                format!("{id} has changed meanwhile, so nothing was done")
            }
            _ => return,
        };
        (self.dialog, self.notice) = (None, Some(Notice::Failed(why)));
    }

    pub fn show(&mut self, subject: Subject, content: Result<Content>) {
        if self.subject().as_ref() == Some(&subject) {
            if self.awaits_content() {
                self.pane.scroll = 0;
            }
            (self.pane.content, self.pane.wrapped) = (Some((subject, content)), None);
        }
    }

    pub fn conclude(&mut self, action: &Action, outcome: Result<Acted>) {
        let form = self.sent.extract_if(.., |form| form.action(self.home.as_deref()) == *action).next();
        match outcome {
            Ok(Acted { id, summary }) => {
                self.notice = Some(Notice::Done(summary));
                if matches!(action, Action::Start { .. }) && self.dialog.is_none() && !self.zoomed {
                    self.awaited = Some(id);
                    self.rearrange();
                }
            }
            Err(error) => {
                self.complain(&error);
                if let Some((form, Notice::Failed(text))) = form.zip(self.notice.as_mut()) {
                    text.push_str("\nWhat you wrote is kept for your next try.");
                    self.drafts.push(form);
                }
            }
        }
    }

    pub fn complain(&mut self, error: &Error) {
        let hint = error.hint.as_ref().map(|hint| format!("\nhint: {hint}")).unwrap_or_default();
        self.notice = Some(Notice::Failed(format!("{}{hint}", error.message)));
    }

    /// A folder, with `~` for the home.
    pub fn short(&self, folder: &Path) -> String {
        let inside = self.home.as_ref().filter(|home| home.len() > 1).and_then(|home| folder.strip_prefix(home).ok());
        inside
            .map_or(folder.into(), |rest| Path::new("~").join(rest).components().collect::<PathBuf>())
            .display()
            .to_string()
    }
}
