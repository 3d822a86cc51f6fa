//! The person's terminal: its modes, its keys and its end.

use std::io::{self, BufWriter, Stdout};
use std::sync::mpsc::{self, Sender};
use std::thread;

use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::cursor::Show;
use ratatui::crossterm::event::{self, DisableBracketedPaste, EnableBracketedPaste};
use ratatui::crossterm::execute;
use ratatui::crossterm::terminal::{self, Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen};
use ratatui::{Frame, Terminal};
use rustix::event::{PollFd, PollFlags, poll};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

use super::Message;

type Canvas = Terminal<CrosstermBackend<BufWriter<Stdout>>>;

/// The terminal is as it was once this is dropped.
pub struct Tty {
    canvas: Canvas,
    go_on: Sender<()>,
}

impl Tty {
    pub fn open(post: Sender<Message>) -> io::Result<Self> {
        let (go_on, may_go_on) = mpsc::channel();
        let quit = |post: &Sender<Message>, signal: i32| _ = post.send(Message::Quit(128 + signal as u8));
        let (mut signals, poster) = (Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM])?, post.clone());
        thread::spawn(move || signals.forever().for_each(|signal| quit(&poster, signal)));
        // Only a controlling terminal sends SIGHUP, and crossterm reads a closed one for ever.
        let poster = post.clone();
        thread::spawn(move || {
            let _ = rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&io::stdin(), PollFlags::empty())], None));
            quit(&poster, SIGHUP);
        });
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            leave();
            report(panic);
            std::process::exit(101);
        }));
        let tty = Self { canvas: enter()?, go_on };
        // A key may hand the terminal to another reader, so the next is read only when this one has been dealt with.
        thread::spawn(move || {
            while let Ok(event) = event::read() {
                if post.send(Message::Input(event)).is_err() || may_go_on.recv().is_err() {
                    return;
                }
            }
            quit(&post, SIGHUP);
        });
        Ok(tty)
    }

    pub fn read_on(&self) {
        let _ = self.go_on.send(());
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut Frame<'_>)) -> io::Result<()> {
        self.canvas.draw(draw).map(drop)
    }

    /// Gives the terminal to `borrower`. The next frame is drawn whole.
    pub fn lend<T>(&mut self, borrower: impl FnOnce() -> T) -> io::Result<T> {
        leave();
        let result = borrower();
        self.canvas = enter()?;
        Ok(result)
    }
}

impl Drop for Tty {
    fn drop(&mut self) {
        leave();
        // Ratatui would try to show the cursor, and panic in reporting that a closed terminal did not take it.
        let _ = self.canvas.show_cursor().inspect_err(|_| std::process::exit(128 + SIGHUP));
    }
}

fn enter() -> io::Result<Canvas> {
    terminal::enable_raw_mode()?;
    execute!(io::stdout(), EnterAlternateScreen, Clear(ClearType::All), EnableBracketedPaste)?;
    Terminal::new(CrosstermBackend::new(BufWriter::with_capacity(64 << 10, io::stdout())))
}

fn leave() {
    let _ = execute!(io::stdout(), DisableBracketedPaste, LeaveAlternateScreen, Show);
    let _ = terminal::disable_raw_mode();
}
