//! Viewers. Each is painted from the screen at its own pace, so a slow one never holds up the program.

use std::cell::RefCell;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::rc::Rc;
use std::time::Duration;

use errand_api::{Attach, Context, Error, Inert, Parting, Result, Size};
use errand_terminal::{Screen, Typed, Typing, View};
use tokio::sync::{Notify, SetOnce};
use tokio::time::{Instant, sleep, timeout_at};

use crate::entry::Entry;
use crate::rpc::Pipe;

const MOST_VIEWERS: usize = 64;
/// The longest that a program can hold back a frame with synchronized output.
const SYNCHRONIZED: Duration = Duration::from_millis(200);
/// After a paint of more than this many bytes, the next waits for a frame's time.
const LARGE_PAINT: usize = 1024;
const FRAME: Duration = Duration::from_millis(8);

pub struct Viewer {
    pub stale: Notify,
    view: RefCell<View>,
    types: bool,
    taken_over: SetOnce<()>,
}

/// Keeps a viewer on its terminal's list for as long as it lives.
struct Seat<'a>(&'a Rc<Entry>, Rc<Viewer>);

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        self.0.jot(|_| {});
        let console = &mut *self.0.console.borrow_mut();
        console.viewers.retain(|viewer| !Rc::ptr_eq(viewer, &self.1));
        // This lists the screen for parking again.
        self.0.wake(&mut console.awake);
    }
}

impl Entry {
    pub async fn attach(self: &Rc<Self>, params: &Attach, stream: OwnedFd) -> Result<Parting> {
        self.size()?;
        if self.console.borrow().viewers.len() >= MOST_VIEWERS {
            return Err(Error::limit(format!("{} has {MOST_VIEWERS} viewers already", self.id)));
        }
        let stream = Pipe::new(stream).context("cannot use the viewer's stream")?;
        let (mut size, types) = (params.size.clamped(), !params.observe);
        let mut footer = Vec::new();
        if let Some(notice) = params.notice.as_ref().filter(|_| size.rows > 1) {
            footer = notice_on_last_row(notice, size);
            size.rows -= 1;
        }
        if types && !self.record().terminal.has_ended() {
            self.resize(size)?;
            self.console
                .borrow()
                .viewers
                .iter()
                .filter(|viewer| viewer.types)
                .for_each(|typist| _ = typist.taken_over.set(()));
        }
        let view = RefCell::new(View::new(size, !types));
        let seat = Seat(self, Rc::new(Viewer { stale: Notify::new(), view, types, taken_over: SetOnce::new() }));
        let viewer = &seat.1;
        self.console.borrow_mut().viewers.push(Rc::clone(viewer));
        self.jot(|_| {});
        Ok(tokio::select! {
            biased;
            _ = viewer.taken_over.wait() => Parting::TakenOver,
            _ = self.listen(viewer, &stream) => Parting::Detached,
            _ = self.paint(viewer, &stream, &footer) => Parting::Detached,
            () = self.server.until(|| self.record().terminal.has_ended().then_some(())) => Parting::Ended,
        })
    }

    async fn paint(self: &Rc<Self>, viewer: &Viewer, stream: &Pipe, footer: &[u8]) -> io::Result<()> {
        let mut paint = Vec::new();
        loop {
            if self.with_screen(Screen::synchronizing) {
                let deadline = Instant::now() + SYNCHRONIZED;
                while timeout_at(deadline, viewer.stale.notified()).await.is_ok()
                    && self.with_screen(Screen::synchronizing)
                {}
            }
            paint.clear();
            self.with_screen(|screen| viewer.view.borrow_mut().update(screen, &mut paint));
            if !paint.is_empty() {
                paint.extend(footer);
                stream.write_all(&paint).await?;
            }
            if paint.len() > LARGE_PAINT {
                sleep(FRAME).await;
            }
            viewer.stale.notified().await;
        }
    }

    /// Returns when the viewer detaches or its stream ends.
    async fn listen(self: &Rc<Self>, viewer: &Viewer, stream: &Pipe) -> io::Result<()> {
        let (mut typing, mut buffer, mut keys) = (Typing::default(), vec![0; 4096], Vec::new());
        let (mut detached, mut scrolled) = (false, false);
        while !detached && let count @ 1.. = stream.read(&mut buffer).await? {
            let mut pages = 0;
            keys.clear();
            typing.split(&buffer[..count], |typed| match typed {
                _ if detached => {}
                Typed::Keys(bytes) => keys.extend(bytes),
                Typed::Detach => detached = true,
                Typed::ScrollUp => pages -= 1,
                Typed::ScrollDown => pages += 1,
            });
            if pages != 0 {
                self.with_screen(|screen| viewer.view.borrow_mut().scroll(screen, pages));
                viewer.stale.notify_one();
                scrolled = true;
            } else if !keys.is_empty() && std::mem::take(&mut scrolled) {
                viewer.view.borrow_mut().unscroll();
                viewer.stale.notify_one();
            }
            if viewer.types && !keys.is_empty() {
                let _keyboard = self.keyboard.lock().await;
                self.type_in(&keys);
            }
        }
        Ok(())
    }
}

/// Draws in reverse video, and leaves the cursor and its pen as they were.
fn notice_on_last_row(notice: &str, size: Size) -> Vec<u8> {
    let (width, mut bytes) = (usize::from(size.cols - 1), Vec::new());
    let notice: String = Inert::line(notice).to_string().chars().filter(char::is_ascii).collect();
    let _ = write!(bytes, "\x1b7\x1b[{};1H\x1b[0;7m{notice:width$.width$}\x1b8", size.rows);
    bytes
}
