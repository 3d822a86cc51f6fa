//! Tokens, and what a client is told of itself and of the server.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use errand_api::*;
use ring::rand::{SystemRandom, generate};

use crate::clients::hash;
use crate::grant::Grant;
use crate::rpc::Peer;

const MOST_TOKENS: usize = 1000;

impl Peer {
    fn granted(&self) -> Result<Option<Granted>> {
        let Grant::Inside(id) = self.grant else { return Ok(self.client.as_ref().map(|client| client.grant.clone())) };
        let scope = self.server.entry(id)?.scope()?;
        let (write, hosts) = (scope.tier >= Tier::Workspace, scope.allow.iter().map(ToString::to_string).collect());
        let (folders, tier) = (vec![if scope.tier == Tier::None { scope.source } else { scope.project }], scope.tier);
        let terms = Terms { folders, tier, hosts, write, apply: write, approver: false, rate: None, expires: None };
        Ok(Some(Granted { id, name: id.to_string(), terms }))
    }
}

/// The connection has been narrowed by now, as that must come before its next call is read.
impl Serve<Assume> for Peer {
    async fn serve(&self, _: Assume) -> Result<Granted> {
        self.granted()?.ok_or_else(|| Error::failed("the connection is still the owner's"))
    }
}

impl Serve<GetOverview> for Peer {
    async fn serve(&self, GetOverview {}: GetOverview) -> Result<Overview> {
        let mut own = self.server.unfinished();
        own.retain(|entry| self.grant.controls(&entry.record()));
        let count = |life| own.iter().filter(|entry| entry.record().terminal.life == life).count();
        let (running, queued, settings) = (count(Life::Running), count(Life::Queued), self.server.settings.masked()?);
        Ok(Overview { version: VERSION.into(), grant: self.granted()?, running, queued, settings })
    }
}

impl Serve<AddToken> for Peer {
    async fn serve(&self, AddToken { name, mut terms, env }: AddToken) -> Result<NewToken> {
        self.check_person()?;
        check_name("token", &name)?;
        errand_sandbox::expand(&terms.hosts)?;
        let (server, host) = (self.server, self.server.host(&env)?);
        terms.folders =
            terms.folders.iter().map(|folder| server.admit_project(&host, folder)).collect::<Result<_>>()?;
        if terms.tier == Tier::None {
            return Err(Error::invalid(
                "a program with no sandbox could do all that you can, so no token has that tier",
            )
            .hint("choose `workspace`; the client can still ask you for more"));
        } else if terms.rate == Some(0) || terms.expires.is_some_and(|expires| expires <= Time::now()) {
            return Err(Error::invalid("a token with a rate or a lifetime of 0 could never be used"));
        } else if server.store.client_named(&name)?.is_some() {
            return Err(Error::conflict(format!("there is a token `{name}` already"))
                .hint(format!("choose another name, or revoke it with `errand token rm {name}`")));
        } else if server.store.tokens()?.len() >= MOST_TOKENS {
            return Err(Error::limit(format!("there are {MOST_TOKENS} tokens already")).hint("revoke some"));
        }
        let random: [u8; 32] = generate(&SystemRandom::new()).context("cannot make a token")?.expose();
        let token = Secret::new(format!("errand_{}", BASE64_URL_SAFE_NO_PAD.encode(random)));
        let grant = server.store.add_client(|id| Granted { id, name, terms }, Some(hash(&token).as_ref()))?;
        Ok(NewToken { token, grant })
    }
}

impl Serve<ListTokens> for Peer {
    async fn serve(&self, ListTokens {}: ListTokens) -> Result<Vec<Granted>> {
        self.server.store.tokens()
    }
}

impl Serve<RemoveToken> for Peer {
    async fn serve(&self, RemoveToken { name }: RemoveToken) -> Result<Done> {
        let found = self.server.store.tokens()?.into_iter().find(|token| token.name == name).ok_or_else(|| {
            Error::not_found(format!("there is no token `{:.200}`", Inert::line(&name)))
                .hint("`errand token ls` lists them")
        })?;
        self.server.revoke(found.id)?;
        // What it had asked for is refused now.
        self.server.open_approvals().map(|_| Done {})
    }
}
