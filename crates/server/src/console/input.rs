//! Typing: keys, whole messages, and answers to the program's queries.

use std::io;
use std::rc::Rc;
use std::time::{Duration, Instant};

use errand_agents::Stroke;
use errand_api::{Error, ErrorKind, Result, Status, Time};
use errand_keeper::Pty;
use errand_terminal::{Key, Screen};
use tokio::io::Interest;
use tokio::time::{sleep, timeout};

use crate::entry::Entry;

/// The longest message.
const MESSAGE_BYTES: usize = 4 << 20;
/// The most input that waits for a program to read it.
const QUEUE_BYTES: usize = 2 * MESSAGE_BYTES;
/// The kernel cuts a longer line for a program that reads by lines.
const LINE_BYTES: usize = 4095;
/// How long a program may go without reading a message, or without acting on it.
const PATIENCE: Duration = Duration::from_secs(5);
/// Agents take an Enter that follows text closely for a line break in a paste.
const PAUSE: Duration = Duration::from_millis(300);
/// How long a new program that has printed nothing gets to set up its terminal, which discards what was typed.
const SET_UP: Duration = Duration::from_secs(1);
const PASTE_END: &str = "\x1b[201~";
/// These go by the paste's brackets, and need no pause.
const SHELLS: &[&str] = &["bash", "zsh", "fish"];

impl Entry {
    /// Passes on the screen's replies to queries. A program that asks without reading gets no more.
    pub(super) fn answer(self: &Rc<Self>, replies: &[u8]) {
        if !replies.is_empty() && self.console.borrow().queue.len() < LINE_BYTES {
            let _ = self.write(replies);
        }
    }

    /// Passes on what a person typed.
    pub(super) fn type_in(self: &Rc<Self>, keys: &[u8]) {
        if self.write(keys).is_ok() {
            self.add_to_draft(keys);
        }
    }

    pub async fn press(self: &Rc<Self>, keys: &[Key]) -> Result<()> {
        let _keyboard = self.keyboard.lock().await;
        let pty = self.pty()?;
        self.drain();
        let mut bytes = Vec::new();
        for key in keys {
            // An Esc that arrives together with the next key would read as Alt.
            if bytes.ends_with(b"\x1b") {
                self.write(&std::mem::take(&mut bytes))?;
                self.taken(&pty).await;
                sleep(Duration::from_millis(60)).await;
            }
            self.with_screen(Screen::keyboard).encode(key, &mut bytes);
        }
        if self.has_draft() {
            self.add_to_draft(&bytes);
        }
        self.write(&bytes)
    }

    /// Delivers `text` as one submission, or says why not.
    pub async fn submit(self: &Rc<Self>, text: &str) -> Result<()> {
        let text = message(text)?;
        let _keyboard = self.keyboard.lock().await;
        let (id, pty) = (self.id, self.pty()?);
        while self.console.borrow().printed == 0 && Time::now().since(self.record().terminal.started) < SET_UP {
            sleep(SET_UP / 100).await;
        }
        // The kernel takes only so much ahead of its reader, and the rest would not survive this server.
        let waiting = self.console.borrow().queue.len() + pty.unread() as usize;
        if waiting > 0 && (!pty.is_line_mode() || waiting + text.len() >= LINE_BYTES) && !self.taken(&pty).await {
            return Err(self.deaf().hint("nothing was sent"));
        }
        self.check_receptive()?;
        let (pastes, by_lines) = (self.with_screen(Screen::keyboard).bracketed_paste, pty.is_line_mode());
        let no_pastes = |so: &str| Error::conflict(format!("the program in {id} takes no pastes, so {so}"));
        if text.contains('\n') && (by_lines || !pastes) {
            return Err(
                no_pastes("each line would be submitted alone").hint("nothing was sent; send one line at a time")
            );
        } else if text.contains('\t') && !by_lines && !pastes {
            return Err(no_pastes("a tab would be taken for the Tab key").hint("nothing was sent; use spaces"));
        } else if by_lines && text.len() > LINE_BYTES {
            return Err(Error::limit(format!("the program in {id} reads lines of at most {LINE_BYTES} bytes"))
                .hint("nothing was sent; pass the text in a file"));
        }
        let resting = matches!(self.record().terminal.status, Status::Idle | Status::Done | Status::Error);
        // A report at a shell's prompt is left over from a command, and the shell will not renew it.
        let must_react =
            pastes && self.record().terminal.reports.iter().any(|report| report.id.is_none()) && !self.is_at_a_prompt();

        let mut last = Vec::new();
        if by_lines {
            // The kernel holds the whole line until the program asks for it.
            last = format!("{text}\n").into();
        } else {
            self.paste(&pty, &text, pastes).await?;
            self.with_screen(Screen::keyboard).encode(&"Enter".parse()?, &mut last);
        }
        let has_begun = self.statuses_from_now();
        self.write(&last)?;
        let mut confirmed = by_lines || self.taken(&pty).await;
        if !confirmed {
            self.take_back(&pty);
        }

        // A wait that follows must see this message's status, not the last one's.
        if confirmed && resting {
            let reacted = self.server.until(|| {
                let begun = [Status::Working, Status::Blocked, Status::Done, Status::Error].into_iter().any(&has_begun);
                (begun || has_begun(Status::Idle) && !must_react || self.record().terminal.has_ended()).then_some(())
            });
            confirmed = timeout(if must_react { PATIENCE } else { PATIENCE / 5 }, reacted).await.is_ok() || !must_react;
        }
        if confirmed {
            return Ok(());
        }
        Err(Error::failed(format!("{id} did not confirm the submission"))
            .hint("the text may be in its input box; look before you send it again")
            .detail(self.screen_text()))
    }

    /// Types into a dialog, for a caller that holds the keyboard. Returns whether the program has read it.
    pub async fn stroke(self: &Rc<Self>, stroke: &Stroke) -> Result<bool> {
        let (pty, keyboard, mut bytes) = (self.pty()?, self.with_screen(Screen::keyboard), Vec::new());
        match stroke {
            Stroke::Key(key) => keyboard.encode(&key.parse()?, &mut bytes),
            Stroke::Text(text) if keyboard.bracketed_paste => {
                bytes = format!("\x1b[200~{}\x1b[201~", message(text)?).into();
            }
            Stroke::Text(text) => bytes = message(text)?.into(),
        }
        self.write(&bytes)?;
        Ok(pty.is_line_mode() || self.taken(&pty).await)
    }

    async fn paste(self: &Rc<Self>, pty: &Pty, text: &str, bracketed: bool) -> Result<()> {
        if text.is_empty() {
            return Ok(());
        }
        let typed = if bracketed { format!("\x1b[200~{text}{PASTE_END}") } else { text.into() };
        self.write(typed.as_bytes())?;
        if !self.taken(pty).await {
            let untouched = pty.unread() as usize >= typed.len();
            self.take_back(pty);
            if untouched {
                return Err(self.deaf().hint("nothing was sent"));
            }
            // A program that is left inside a paste would take all further keys for text.
            if bracketed {
                self.write(PASTE_END.as_bytes())?;
            }
            return Err(self.deaf().hint("nothing was submitted, but a part may be in its input box"));
        }
        if !self.is_at_a_prompt() {
            sleep(PAUSE).await;
        }
        // A dialog may have opened meanwhile, and Enter would answer it.
        self.check_receptive().map_err(|error| error.hint("the text was typed, but Enter was not pressed"))
    }

    /// Drops the input that the program has not read.
    fn take_back(&self, pty: &Pty) {
        self.console.borrow_mut().queue.clear();
        pty.discard_input();
    }

    fn deaf(&self) -> Error {
        Error::failed(format!("the program in {} is not reading its input", self.id))
    }

    fn check_receptive(self: &Rc<Self>) -> Result<()> {
        let id = self.id;
        self.drain();
        let refusal = if self.record().terminal.status == Status::Blocked {
            Error::new(ErrorKind::Blocked, format!("{id} is blocked, and the text could answer its dialog"))
                .hint(format!("nothing was sent; answer with `errand attach {id}` or `errand keys {id} KEY…`"))
        } else if self.has_draft() {
            Error::conflict(format!("someone has typed in {id} and not sent it, and the text would join that draft"))
                .hint(format!("nothing was sent; wait for them, or clear the draft with `errand keys {id} ctrl+u`"))
        } else {
            return Ok(());
        };
        Err(refusal.detail(self.screen_text()))
    }

    /// Whether an interactive shell is editing a line.
    pub fn is_at_a_prompt(&self) -> bool {
        let console = self.console.borrow();
        console.pty.as_ref().is_some_and(|pty| !pty.is_line_mode())
            && console.foreground().is_some_and(|foreground| SHELLS.contains(&&*foreground.program))
    }

    /// Waits until the program has read all its input, and gives up when it stops making headway.
    /// No event says that a PTY's input was read, so this looks at growing intervals.
    async fn taken(&self, pty: &Pty) -> bool {
        let (mut last, mut moved) = (u64::MAX, Instant::now());
        loop {
            let left = self.console.borrow().queue.len() as u64 + pty.unread();
            if left == 0 || moved.elapsed() > PATIENCE || self.console.borrow().pty.is_none() {
                return left == 0;
            }
            if std::mem::replace(&mut last, left) != left {
                moved = Instant::now();
            }
            sleep(moved.elapsed() / 4).await;
        }
    }

    fn pty(&self) -> Result<Pty> {
        self.size()?;
        let ended = || Error::conflict(format!("{} is not running", self.id));
        self.console.borrow().pty.clone().ok_or_else(ended)
    }

    fn write(self: &Rc<Self>, mut bytes: &[u8]) -> Result<()> {
        let pty = self.pty()?;
        let queue = &mut self.console.borrow_mut().queue;
        if queue.len() + bytes.len() > QUEUE_BYTES {
            return Err(self.deaf());
        }
        if queue.is_empty() {
            bytes = &bytes[rustix::io::write(&pty.master, bytes).unwrap_or(0)..];
            if !bytes.is_empty() {
                tokio::task::spawn_local(Rc::clone(self).flush(pty));
            }
        }
        queue.extend(bytes);
        Ok(())
    }

    async fn flush(self: Rc<Self>, pty: Pty) -> io::Result<()> {
        let master = crate::register(pty.master.try_clone()?, Interest::WRITABLE)?;
        let emptied = || self.console.borrow().queue.is_empty();
        while !emptied() {
            let write = master.async_io(Interest::WRITABLE, |master| {
                let queue = &mut self.console.borrow_mut().queue;
                queue.drain(..rustix::io::write(master, queue.as_slices().0)?);
                Ok(())
            });
            tokio::select! {
                written = write => written?,
                () = self.server.until(|| emptied().then_some(())) => {}
            }
        }
        self.console.borrow_mut().queue.shrink_to_fit();
        Ok(())
    }
}

/// A message as it is typed: line feeds only, and nothing that a program would take for a key.
fn message(text: &str) -> Result<String> {
    if text.len() > MESSAGE_BYTES {
        return Err(Error::limit("a message holds at most 4 MiB").hint("pass the text in a file"));
    }
    let text = text.replace("\r\n", "\n");
    match text.chars().find(|c| c.is_control() && !matches!(c, '\n' | '\t')) {
        Some(control) => {
            Err(Error::invalid(format!("the text holds the control character {}", control.escape_default()))
                .hint("nothing was sent; press keys with `errand keys`"))
        }
        None => Ok(text),
    }
}
