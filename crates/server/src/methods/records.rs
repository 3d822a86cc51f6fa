//! Finding, naming and ending terminals, and the log of what happened to them.

use std::rc::Rc;

use errand_api::*;

use crate::record::check_labels;
use crate::rpc::Peer;

impl Peer {
    /// Ids, newest first. Only a sandbox may not see them all.
    fn page(&self, all: bool, before: TerminalId) -> Result<Vec<TerminalId>> {
        let holder = self.grant.holder().map(|id| self.server.entry(id)).transpose()?;
        match holder.and_then(|holder| holder.record().private.masters().first().copied()).or(self.grant.id()) {
            Some(master) => self.server.store.page_under(master, all, before),
            None => self.server.store.page(all, before),
        }
    }

    /// One of a page, as this connection may see it. An ended one is read without its private part, which can be large.
    fn visible(&self, id: TerminalId, brief: bool) -> Result<Option<Terminal>> {
        match (self.server.loaded(id), self.grant.holder()) {
            (None, None) => self.server.store.terminal(id),
            _ => Ok(self
                .server
                .entry(id)
                .ok()
                .filter(|entry| self.grant.controls(&entry.record()))
                .map(|entry| if brief { entry.outline() } else { entry.describe() })),
        }
    }
}

impl Serve<List> for Peer {
    async fn serve(&self, List { all, labels, status, limit, before, brief }: List) -> Result<Vec<Terminal>> {
        let wanted = |terminal: &Terminal| {
            let has = |label: &String| match label.split_once('=') {
                Some((key, value)) => terminal.labels.get(key).is_some_and(|own| own == value),
                None => terminal.labels.contains_key(label),
            };
            // Once `exec` has returned, its record only serves to pass on the exit status.
            let is_spent = terminal.size.is_none() && terminal.has_ended();
            !is_spent && labels.iter().all(has) && (status.is_empty() || status.contains(&terminal.status))
        };
        let (mut found, mut before) = (Vec::new(), before.unwrap_or(TerminalId(u32::MAX)));
        'pages: while let page @ [_, ..] = &self.page(all, before)?[..] {
            for id in page {
                if limit.is_some_and(|limit| found.len() >= limit) {
                    break 'pages;
                }
                found.extend(self.visible(*id, brief)?.filter(wanted));
                before = *id;
            }
            tokio::task::coop::consume_budget().await;
        }
        found.reverse();
        Ok(found)
    }
}

impl Serve<Get> for Peer {
    async fn serve(&self, Get { id }: Get) -> Result<Terminal> {
        let entry = self.server.find(&id)?;
        entry.drain();
        Ok(entry.describe())
    }
}

impl Serve<Label> for Peer {
    async fn serve(&self, Label { id, set, remove }: Label) -> Result<Terminal> {
        let entry = self.server.find(&id)?;
        let mut labels = entry.record().terminal.labels.clone();
        labels.retain(|key, _| !remove.contains(key));
        labels.extend(set);
        check_labels(&labels)?;
        if labels != entry.record().terminal.labels {
            entry.update(Some(Happened::Labelled), |record| record.terminal.labels = labels)?;
        }
        Ok(entry.describe())
    }
}

impl Serve<Rename> for Peer {
    async fn serve(&self, Rename { id, name }: Rename) -> Result<Terminal> {
        let entry = self.server.find(&id)?;
        if entry.record().terminal.name.as_ref() != Some(&name) {
            self.server.check_free(&name)?;
            entry.update(Some(Happened::Renamed { name: name.clone() }), |record| record.terminal.name = Some(name))?;
        }
        Ok(entry.describe())
    }
}

impl Serve<Kill> for Peer {
    async fn serve(&self, Kill { id, children }: Kill) -> Result<Terminal> {
        let entry = self.server.find(&id)?;
        // A generation's children are listed once it is gone, and can start no more.
        let mut generation = vec![Rc::clone(&entry)];
        while !generation.is_empty() {
            crate::ending::kill_all(&generation).await?;
            for parent in std::mem::take(&mut generation).iter().filter(|_| children) {
                let ids = self.server.store.children(parent.id)?;
                let found = ids.into_iter().filter_map(|id| self.server.entry(id).ok());
                generation.extend(found.filter(|child| self.grant.controls(&child.record())));
            }
        }
        Ok(entry.describe())
    }
}

impl Serve<Remove> for Peer {
    async fn serve(&self, Remove { id, force }: Remove) -> Result<Done> {
        let id = match self.server.find(&id) {
            Ok(entry) => entry.remove(force).await.map(|()| entry.id)?,
            Err(error) => self.server.store.remembered(self.grant.id(), &id)?.ok_or(error)?,
        };
        self.server.erase_history(id).await.map(|()| Done {})
    }
}

impl Serve<ReadEvents> for Peer {
    async fn serve(&self, ReadEvents { since, wait }: ReadEvents) -> Result<Events> {
        let store = &self.server.store;
        let since = match since {
            Some(since) => since,
            // The caller gets its place first, so that it keeps it if this server goes away.
            None if wait => return Ok(Events { events: Vec::new(), next: store.last_event()? }),
            None => store.before_first_event()?,
        };
        let ready = |events: &Result<Vec<Event>>| !wait || !events.as_ref().is_ok_and(Vec::is_empty);
        let is_visible =
            |event: &Event| self.server.entry(event.id).is_ok_and(|entry| self.grant.controls(&entry.record()));
        let mut next = since;
        // What happens to others ends no wait of a sandbox's, and gives it no empty page.
        loop {
            let mut events = self.server.until(|| Some(store.events(next)).filter(ready)).await?;
            let Some(last) = events.last() else { return Ok(Events { events, next }) };
            next = last.seq;
            events.retain(|event| self.grant.id().is_none() || is_visible(event));
            if !events.is_empty() {
                return Ok(Events { events, next });
            }
            tokio::task::yield_now().await;
        }
    }
}
