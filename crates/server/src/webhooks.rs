//! Signed calls (Standard Webhooks) when a turn ends or blocks. They wait in the store until they are delivered.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use errand_api::{Check, Context, Env, Error, Finding, Outcome, Receipt, Result, TerminalId, Time};
use errand_sandbox::{Address, Egress, Rules};
use ring::hmac;
use ring::rand::{SystemRandom, generate};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::Mutex;
use tokio::task::spawn_local;

use crate::credentials::{Fetcher, Source};
use crate::entry::Entry;
use crate::scope::Scope;
use crate::{Server, sleep_until};

/// Seconds from each failure to the next attempt: a little over three days in all.
const BACK_OFF: [u64; 11] = [1, 5, 30, 300, 1800, 7200, 18_000, 36_000, 50_400, 72_000, 86_400];
const MAKE_ONE: &str = r#"make one with `echo "whsec_$(openssl rand -base64 32)"`"#;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Webhook {
    url: Address,
    secret: Source,
}

#[derive(Serialize, Deserialize)]
pub struct Letter {
    pub id: String,
    /// A digest, because a webhook's address is often a secret in itself.
    to: String,
    body: String,
    task: TerminalId,
    /// It says where the owner's programs are, and which folders the secret must not come from.
    scope: Scope,
    failures: usize,
    /// Why the last attempt failed.
    cause: Option<String>,
    due: Time,
}

/// One call at a time goes to each address, so one that hangs holds up no other.
#[derive(Default)]
pub struct Lanes(RefCell<HashMap<String, Rc<Mutex<()>>>>);

impl Webhook {
    /// Says where the secret is.
    async fn examine_secret(&self, fetcher: &Fetcher<'_>) -> Result<String> {
        if !matches!(self.secret, Source::Command(_)) {
            key(&fetcher.text(&self.secret).await.context("its secret")?)?;
        }
        fetcher.describe(&self.secret)
    }

    fn digest(&self) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(ring::digest::digest(&ring::digest::SHA256, self.url.0.expose().as_bytes()))
    }
}

impl Entry {
    /// Call this in the transaction that announces the receipt, and [`Server::dispatch`] after it.
    pub fn write_letters(&self, receipt: &Receipt) -> Result<Vec<Letter>> {
        let write = |webhook: &Webhook| {
            let terminal = &self.record().terminal;
            let body = json!({
                "type": if receipt.outcome == Outcome::Blocked { "task.blocked" } else { "task.ended" },
                "timestamp": receipt.ended,
                "data": {
                    "id": self.id, "name": terminal.name, "labels": terminal.labels, "turn": receipt.turn,
                    "agent": receipt.agent, "outcome": receipt.outcome,
                    "check_passed": receipt.check.as_ref().map(Check::passed),
                    "files_changed": receipt.files.as_ref().map(Vec::len),
                },
            });
            let random: [u8; 18] = generate(&SystemRandom::new()).context("cannot name a message")?.expose();
            let (id, to) = (format!("msg_{}", BASE64_URL_SAFE_NO_PAD.encode(random)), webhook.digest());
            let (body, scope) = (body.to_string(), self.scope()?);
            let letter = Letter { id, to, body, task: self.id, scope, failures: 0, cause: None, due: Time::now() };
            self.server.store.save_letter(&letter).map(|()| letter)
        };
        self.server.settings.get().webhooks.iter().map(write).collect()
    }
}

impl Server {
    pub fn dispatch(&'static self, letters: Vec<Letter>) {
        for letter in letters {
            spawn_local(async move {
                if let Err(error) = self.deliver(letter).await {
                    tracing::error!("a webhook waits for the next server: {error}");
                }
            });
        }
    }

    async fn deliver(&'static self, mut letter: Letter) -> Result<()> {
        let lane = Rc::clone(self.lanes.0.borrow_mut().entry(letter.to.clone()).or_default());
        loop {
            sleep_until(Some(letter.due)).await;
            let _turn = lane.lock().await;
            let Err(error) = self.attempt(&letter).await else { break };
            let pause = BACK_OFF.get(letter.failures).copied().map(Duration::from_secs);
            let next =
                pause.map_or("it is dropped".into(), |pause| format!("next try in {}", errand_api::Brief(pause)));
            tracing::error!("the webhook {} about {} failed: {error}; {next}", letter.id, letter.task);
            let Some(pause) = pause else { break };
            (letter.failures, letter.due) = (letter.failures + 1, Time::now().after(pause));
            letter.cause = Some(crate::credentials::redact_error(error).message);
            self.store.save_letter(&letter)?;
        }
        self.store.remove_letter(&letter.id)
    }

    async fn attempt(&'static self, letter: &Letter) -> Result<()> {
        let is_read = self.settings.refresh();
        let settings = self.settings.get();
        // What the owner no longer lists gets nothing more.
        let Some(webhook) = settings.webhooks.iter().find(|webhook| webhook.digest() == letter.to) else {
            return is_read;
        };
        let env = self.entry(letter.task).map_or_else(|_| letter.scope.tools.clone(), |entry| entry.owner().env);
        let secret = Fetcher::new(&env, &letter.scope, self).text(&webhook.secret).await.context("its secret")?;
        let timestamp = Time::now().0.as_second().to_string();
        let signature = sign(&secret, &letter.id, &timestamp, &letter.body)?;
        let headers =
            [("webhook-id", &*letter.id), ("webhook-timestamp", &timestamp), ("webhook-signature", &signature)];
        let posted = Egress::own(Rules::new(&self.host(&env)?)).send(&webhook.url, &headers, letter.body.clone()).await;
        match posted.map_err(Error::failed)?.0 {
            // 410 says that the receiver wants no more of it.
            200..300 | 410 => Ok(()),
            status => Err(Error::failed(format!("its server answered with status {status}"))),
        }
    }

    /// For `doctor`, which sends nothing and runs no command. A webhook goes by its place in the settings.
    pub async fn examine_webhooks(&self, env: &Env) -> Result<Vec<Finding>> {
        let (settings, letters, fetcher) = (self.settings.get(), self.store.letters()?, Fetcher::unexposed(env));
        let mut findings = Vec::new();
        for (number, webhook) in (1..).zip(&settings.webhooks) {
            let (topic, to) = (format!("webhook {number}"), webhook.digest());
            let waiting = Vec::from_iter(letters.iter().filter(|letter| letter.to == to));
            let failure = waiting.iter().rev().find_map(|letter| Some((letter.task, letter.cause.as_ref()?)));
            findings.push(match (webhook.examine_secret(&fetcher).await, failure) {
                (Err(error), _) => {
                    Finding::error(&topic, Error { hint: error.hint.clone().or(Some(MAKE_ONE.into())), ..error })
                }
                (Ok(_), Some((task, cause))) => Finding::warning(
                    &topic,
                    format!("the call about {task} failed: {cause}; undelivered calls: {}", waiting.len()),
                    "check its `url`, its `secret` and the receiver; errand tries again for three days",
                ),
                (Ok(source), None) => Finding::ok(&topic, format_args!("signed with the secret from {source}")),
            });
        }
        Ok(findings)
    }
}

fn key(secret: &str) -> Result<hmac::Key> {
    let key = BASE64_STANDARD.decode(secret.trim_prefix("whsec_")).ok().filter(|key| key.len() >= 24);
    let key = key.ok_or_else(|| Error::failed("its secret is not 24 bytes or more in base64"))?;
    Ok(hmac::Key::new(hmac::HMAC_SHA256, &key))
}

fn sign(secret: &str, id: &str, timestamp: &str, body: &str) -> Result<String> {
    let tag = hmac::sign(&key(secret)?, format!("{id}.{timestamp}.{body}").as_bytes());
    Ok(format!("v1,{}", BASE64_STANDARD.encode(tag)))
}
