//! A terminal in memory: its record, and what lives only while a server does.

use std::cell::{Cell, Ref, RefCell};
use std::rc::{Rc, Weak};
use std::sync::Arc;

use errand_api::{Error, Happened, Inert, Result, Status, Terminal, TerminalId};
use errand_sandbox::Egress;

use crate::Server;
use crate::console::Console;
use crate::record::{Ancestry, Draft, Record, check_labels, check_terminal_name};

pub struct Entry {
    pub id: TerminalId,
    pub server: &'static Server,
    record: RefCell<Record>,
    pub console: RefCell<Console>,
    /// The way to the model, while the program runs.
    pub egress: RefCell<Option<Arc<Egress>>>,
    /// How often each status has begun, so that a wait sees one that has already passed.
    begun: RefCell<[u64; 6]>,
    /// Held by whoever types, so that nobody's keys land inside another's message.
    pub keyboard: tokio::sync::Mutex<()>,
    /// Held by whoever reads or removes the workspace and its results.
    pub bench: tokio::sync::Mutex<()>,
    /// Why the record in memory is ahead of the store.
    unsaved: RefCell<Option<Error>>,
    removed: Cell<bool>,
}

impl Server {
    pub fn entry(&'static self, id: TerminalId) -> Result<Rc<Entry>> {
        match self.loaded(id) {
            Some(entry) => Ok(entry),
            None => Ok(self.admit(self.store.load(id)?.ok_or_else(|| no_such_terminal(&id.to_string()))?)),
        }
    }

    pub fn loaded(&self, id: TerminalId) -> Option<Rc<Entry>> {
        self.entries.borrow().get(&id).and_then(Weak::upgrade).filter(|entry| !entry.removed.get())
    }

    /// Finds a terminal by its id or its name.
    pub fn find(&'static self, target: &str) -> Result<Rc<Entry>> {
        let id = match target.parse() {
            Ok(id) => id,
            Err(_) => self.store.named(target)?.ok_or_else(|| no_such_terminal(target))?,
        };
        self.entry(id)
    }

    pub fn unfinished(&self) -> Vec<Rc<Entry>> {
        let loaded: Vec<_> = self.entries.borrow().values().filter_map(Weak::upgrade).collect();
        loaded.into_iter().filter(|entry| !entry.removed.get() && entry.record().is_unfinished()).collect()
    }

    /// Stores a new record before anything is made for it, so that a crash leaves nothing unaccounted for.
    pub fn create(&'static self, draft: Draft, ancestry: Ancestry) -> Result<Rc<Entry>> {
        draft.name.as_deref().map(|name| self.check_free(name)).transpose()?;
        check_labels(&draft.labels)?;
        let record = Record::new(self.store.next_id()?, draft, ancestry);
        self.store.save(&record)?;
        Ok(self.admit(record))
    }

    pub fn check_free(&self, name: &str) -> Result<()> {
        check_terminal_name(name)?;
        match self.store.named(name)?.and_then(|id| self.loaded(id)).filter(|entry| entry.record().is_unfinished()) {
            Some(entry) => Err(Error::conflict(format!("{} is already named `{name}`", entry.id))
                .hint(format!("choose another name, or end it with `errand kill {name}`"))),
            None => Ok(()),
        }
    }

    fn admit(&'static self, record: Record) -> Rc<Entry> {
        let (console, egress, begun, keyboard, bench, unsaved, removed) = Default::default();
        let (id, record) = (record.terminal.id, RefCell::new(record));
        let entry = Entry { id, server: self, record, console, egress, begun, keyboard, bench, unsaved, removed };
        let entry = Rc::new(entry);
        self.entries.borrow_mut().insert(id, Rc::downgrade(&entry));
        entry
    }
}

pub fn no_such_terminal(target: &str) -> Error {
    Error::not_found(format!("there is no terminal `{}`", Inert::line(target))).hint("`errand ls --all` lists them")
}

impl Entry {
    pub fn record(&self) -> Ref<'_, Record> {
        self.record.borrow()
    }

    /// The record as callers see it.
    pub fn describe(&self) -> Terminal {
        Terminal { foreground: self.console.borrow().foreground(), ..self.outline() }
    }

    /// The same, less what only the system can tell.
    pub fn outline(&self) -> Terminal {
        Terminal { viewers: self.console.borrow().viewers(), ..self.record().terminal.clone() }
    }

    /// Changes what is not worth a write by itself. It is stored with the next change that is.
    pub fn jot<T>(&self, change: impl FnOnce(&mut Record) -> T) -> T {
        let record = &mut *self.record.borrow_mut();
        record.terminal.revision += 1;
        self.server.changed.notify_waiters();
        change(record)
    }

    /// Changes the record and stores it, together with what happened. If the store fails, the change stands in memory.
    pub fn update(&self, happened: impl IntoIterator<Item = Happened>, change: impl FnOnce(&mut Record)) -> Result<()> {
        self.jot(change);
        if self.removed.get() {
            return Err(no_such_terminal(&self.id.to_string()));
        }
        let store = &self.server.store;
        let saved = store.atomically(|| {
            store.save(&self.record())?;
            happened.into_iter().try_for_each(|what| store.log(self.id, what))
        });
        self.set_trouble(saved.clone().err());
        saved
    }

    pub fn trouble(&self) -> Option<Error> {
        self.unsaved.borrow().clone()
    }

    pub fn set_trouble(&self, error: Option<Error>) {
        if let Some(error) = &error {
            tracing::error!("{}: {error}", self.id);
        }
        self.unsaved.replace(error);
        self.server.changed.notify_waiters();
    }

    pub fn began(&self, status: Status) {
        self.begun.borrow_mut()[status as usize] += 1;
    }

    /// Returns a function that says whether a status has begun since now.
    pub fn statuses_from_now(&self) -> impl Fn(Status) -> bool + '_ {
        let then = *self.begun.borrow();
        move |status| self.begun.borrow()[status as usize] > then[status as usize]
    }

    /// Takes the record out of the store, when nothing else is left of the terminal.
    pub fn forget(&self, announce: bool) -> Result<()> {
        let store = &self.server.store;
        store.atomically(|| {
            store.delete(self.id)?;
            if announce { store.log(self.id, Happened::Removed) } else { Ok(()) }
        })?;
        self.removed.set(true);
        if self.record().private.task.is_some() {
            self.server.tidy_setups();
        }
        self.server.changed.notify_waiters();
        Ok(())
    }

    pub fn is_removed(&self) -> bool {
        self.removed.get()
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.server.entries.borrow_mut().remove(&self.id);
    }
}
