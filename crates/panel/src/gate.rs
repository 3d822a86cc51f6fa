//! Who may use the panel (P12).
//!
//! A link holds a code that works once, and buys the token. The page keeps the token in its origin's storage, which
//! is bound to the port, and presents it by hand. A cookie would go to every other server on loopback.

use std::cell::RefCell;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use errand_api::{Context, Error, Result, Secret};
use hyper::header::{AUTHORIZATION, HOST, HeaderName, ORIGIN, SEC_WEBSOCKET_PROTOCOL, UPGRADE};
use hyper::{HeaderMap, Method, Request};
use rustix::rand::{GetRandomFlags, getrandom};
use subtle::ConstantTimeEq;

use crate::linux;

/// How long a link that nobody has opened stays good.
pub const LINK_LIFE: Duration = Duration::from_mins(10);
const NEW_LINK: &str = "press Enter where `errand panel` runs, and open the link that it prints";

pub struct Gate {
    address: SocketAddr,
    token: Secret,
    codes: RefCell<Vec<(Secret, Instant)>>,
}

impl Gate {
    pub fn new(address: SocketAddr) -> Result<Self> {
        Ok(Self { address, token: random()?, codes: RefCell::default() })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The code is in the fragment, which a browser puts in no request and no referrer.
    pub fn link(&self) -> Result<String> {
        let code = random()?;
        let link = format!("http://{}/#code={}", self.address, code.expose());
        self.codes.borrow_mut().push((code, Instant::now()));
        Ok(link)
    }

    /// Every request passes this first. Only the fetch of a page's file may come without an origin.
    pub fn check_site<B>(&self, request: &Request<B>) -> Result<()> {
        let (headers, own) = (request.headers(), self.address.to_string());
        if only(headers, HOST) != Some(&own) || request.uri().authority().is_some() {
            return Err(Error::denied("the Host header does not name this panel").hint(format!("use http://{own}/")));
        }
        let is_fetch = matches!(*request.method(), Method::GET | Method::HEAD) && !headers.contains_key(UPGRADE);
        match only(headers, ORIGIN).and_then(|origin| origin.strip_prefix("http://")) {
            Some(origin) if origin == own => Ok(()),
            _ if is_fetch && !headers.contains_key(ORIGIN) => Ok(()),
            _ => Err(Error::denied("only the panel's own page may call it")),
        }
    }

    /// Trades a link's code for the token.
    pub fn redeem(&self, code: &str, peer: SocketAddr, now: Instant) -> Result<&Secret> {
        let codes = &mut *self.codes.borrow_mut();
        codes.retain(|(_, made)| now.duration_since(*made) < LINK_LIFE);
        let found = codes.iter().position(|(known, _)| is_same(known, code));
        codes.swap_remove(found.ok_or_else(|| Error::denied("this link was used, or has expired").hint(NEW_LINK))?);
        // A browser's arguments, and so the link, can be read by every account on the machine. The kernel's table can
        // miss a socket while others come and go, so the code is spent first, and there is no second try.
        if linux::is_anothers(peer, self.address) {
            return Err(Error::denied("this link is for the account that started the panel").hint(NEW_LINK));
        }
        Ok(&self.token)
    }

    /// A page cannot set a WebSocket's headers, so there the token comes as the name of a second protocol.
    pub fn check_token(&self, headers: &HeaderMap) -> Result<()> {
        let bearer = only(headers, AUTHORIZATION).and_then(|value| value.strip_prefix("Bearer "));
        let offered = bearer.or_else(|| Some(only(headers, SEC_WEBSOCKET_PROTOCOL)?.rsplit(',').next()?.trim()));
        match offered {
            Some(offered) if is_same(&self.token, offered) => Ok(()),
            _ => Err(Error::denied("this browser is not signed in to the panel").hint(NEW_LINK)),
        }
    }
}

fn only(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    let mut values = headers.get_all(name).iter();
    values.next().filter(|_| values.next().is_none())?.to_str().ok()
}

fn is_same(secret: &Secret, offered: &str) -> bool {
    secret.expose().as_bytes().ct_eq(offered.as_bytes()).into()
}

fn random() -> Result<Secret> {
    let mut bytes = [0; 24];
    getrandom(&mut bytes, GetRandomFlags::empty()).context("cannot make a credential")?;
    Ok(Secret::new(BASE64_URL_SAFE_NO_PAD.encode(bytes)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn p12_a_link_expires() {
        let address = "127.0.0.1:1".parse().unwrap();
        let gate = Gate::new(address).unwrap();
        let redeem_after = |wait| {
            let link = gate.link().unwrap();
            gate.redeem(link.split_once('=').unwrap().1, address, Instant::now() + wait).is_ok()
        };
        assert!(redeem_after(LINK_LIFE / 2));
        assert!(!redeem_after(LINK_LIFE));
    }
}
