//! The dashboard: every task and terminal on one screen.
//!
//! Threads turn the keyboard and the API into [`Message`]s. [`App`] turns those into a new state and [`Effect`]s, and
//! `view` draws the state. Nothing here decides for the server.

mod action;
mod app;
mod board;
mod detail;
mod dialog;
mod diff;
mod feed;
mod form;
mod keys;
mod text;
mod tty;
mod view;

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use errand_api::{Context, Result, Time};
use ratatui::crossterm::event::Event;

use self::action::Action;
use self::app::App;
use crate::commands::attach;
use crate::session::Session;

/// Ages are shown in minutes. Nothing else wakes an idle dashboard.
const MINUTE: Duration = Duration::from_secs(60);
/// How long a frame waits for the pane's content, so that the pane does not blink between two rows.
const GRACE: Duration = Duration::from_millis(12);
const WAY_BACK: &str = " Ctrl+\\ returns to the dashboard";

enum Message {
    Input(Event),
    Feed(feed::News),
    Detail(detail::Subject, Result<detail::Content>),
    Acted(Action, Result<action::Acted>),
    Quit(u8),
}

enum Effect {
    Act(Action),
    Attach { id: String, observe: bool },
    Repaint,
    Quit,
}

pub fn run(session: &mut Session) -> Result<u8> {
    let folder = session.origin(None)?.cwd;
    session.connect()?;
    let (post, inbox) = mpsc::channel();
    feed::start(session, post.clone());
    let details = detail::start(session, post.clone());
    let mut tty = tty::Tty::open(post.clone()).context("cannot set up this terminal")?;
    let mut app = App::new(folder, session.env.get("HOME").cloned());
    let (mut wanted, mut frame_due) = (None, None::<Instant>);
    loop {
        let patience = frame_due.map_or(MINUTE, |due| due.saturating_duration_since(Instant::now()));
        let message = match inbox.recv_timeout(patience) {
            Err(RecvTimeoutError::Disconnected) => return Ok(0),
            received => received.ok(),
        };
        let was_input = matches!(message, Some(Message::Input(_)));
        let mut effect = None;
        match message {
            Some(Message::Input(event)) => effect = app.input(event),
            Some(Message::Quit(code)) => return Ok(code),
            Some(Message::Feed(news)) => app.hear(news),
            Some(Message::Detail(subject, content)) => app.show(subject, content),
            Some(Message::Acted(action, outcome)) => app.conclude(&action, outcome),
            None => {}
        }
        match effect {
            Some(Effect::Act(action)) => action.spawn(session.twin(true), post.clone()),
            Some(Effect::Attach { id, observe }) => {
                let visit = || attach::visit(&id, observe, Some(WAY_BACK.into()), &mut session.twin(false));
                if let Err(error) = tty.lend(visit).context("cannot set up this terminal")? {
                    app.complain(&error);
                }
            }
            Some(Effect::Repaint) => tty.lend(|| ()).context("cannot set up this terminal")?,
            Some(Effect::Quit) => return Ok(0),
            None => {}
        }
        if was_input {
            tty.read_on();
        }
        if wanted != app.subject() {
            wanted = app.subject();
            details.want(wanted.clone());
        }
        let due = *frame_due.get_or_insert_with(|| Instant::now() + GRACE);
        if !app.awaits_content() || app.dialog.is_some() || Instant::now() >= due {
            frame_due = None;
            tty.draw(|frame| view::draw(&mut app, Time::now(), frame)).context("cannot draw")?;
        }
    }
}
