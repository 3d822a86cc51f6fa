//! Reading, typing into and watching a terminal.

use errand_api::*;
use errand_terminal::Key;

use crate::record::check_size;
use crate::rpc::Peer;

impl Serve<Read> for Peer {
    async fn serve(&self, Read { id, lines, markup }: Read) -> Result<Reading> {
        let entry = self.server.find(&id)?;
        entry.size()?;
        entry.drain();
        Ok(entry.with_screen(|screen| screen.read(lines, markup)))
    }
}

impl Serve<Submit> for Peer {
    async fn serve(&self, Submit { id, text, env }: Submit) -> Result<Terminal> {
        let entry = self.server.find(&id)?;
        let is_task = entry.record().phase().is_some();
        if is_task { entry.follow_up(&text, self.owner_env(env)).await } else { entry.submit(&text).await }?;
        Ok(entry.describe())
    }
}

impl Serve<Keys> for Peer {
    async fn serve(&self, Keys { id, keys }: Keys) -> Result<Done> {
        let keys = keys.iter().map(|key| key.parse()).collect::<Result<Vec<Key>>>()?;
        self.server.find(&id)?.press(&keys).await.map(|()| Done {})
    }
}

impl Serve<Interrupt> for Peer {
    async fn serve(&self, Interrupt { id }: Interrupt) -> Result<Done> {
        let entry = self.server.find(&id)?;
        if entry.record().phase().is_none() {
            return entry.press(&["ctrl+c".parse()?]).await.map(|()| Done {});
        }
        entry.cancel_turn();
        self.server
            .until(|| (entry.is_resting() || entry.is_removed()).then_some(Ok(Done {})).or(entry.trouble().map(Err)))
            .await
    }
}

impl Serve<Resize> for Peer {
    async fn serve(&self, Resize { id, size }: Resize) -> Result<Terminal> {
        let entry = self.server.find(&id)?;
        entry.resize(check_size(size)?).map(|()| entry.describe())
    }
}

impl Serve<Attach> for Peer {
    async fn serve(&self, params: Attach) -> Result<Parting> {
        let (stream, entry) = (self.claim(params.stream)?, self.server.find(&params.id)?);
        if self.inside() == Some(entry.id) {
            return Err(Error::conflict(format!("this is {}, and it cannot show itself", entry.id))
                .hint("attach from another terminal"));
        }
        tokio::select! {
            parting = entry.attach(&params, stream) => parting,
            _ = self.finished.wait() => Ok(Parting::Detached),
        }
    }
}

impl Serve<SetReport> for Peer {
    async fn serve(&self, SetReport { id, report, clear }: SetReport) -> Result<Done> {
        let outside =
            || Error::invalid("this is not running in one of errand's terminals").hint("name one with --terminal");
        let entry = self.server.find(&id.or_else(|| Some(self.inside()?.to_string())).ok_or_else(outside)?)?;
        entry.size()?;
        if entry.record().terminal.has_ended() {
            return Err(Error::conflict(format!("{} has ended", entry.id)));
        }
        // What the program printed before it called comes first.
        entry.drain();
        entry.alter(|screen| if clear { screen.clear_reports(report.id.as_deref()) } else { screen.report(report) })?;
        Ok(Done {})
    }
}
