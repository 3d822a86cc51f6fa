//! The patterns of `--allow`.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::{Error, Inert, Result};

/// Hosts that a sandbox may reach: `example.com`, `*.example.com`, `*`, `10.0.0.7`, `10.0.0.0/8` or `[::1]`, each
/// with an optional `:PORT`. With no port, every port is allowed.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct HostRule {
    hosts: Hosts,
    port: Option<u16>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Hosts {
    Name(String),
    /// Every name with this ending, which is empty or starts with a dot.
    Ending(String),
    /// The addresses that share this many leading bits with this one.
    Addresses(IpAddr, u32),
}

/// One host and port, in the only spelling that rules are compared with.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Destination {
    Name(String, u16),
    Address(SocketAddr),
}

impl Destination {
    /// Takes a host as a URL has it. There is none for text that is neither a name nor an address.
    pub fn new(host: &str, port: u16) -> Option<Self> {
        match address(host) {
            Some(ip) => Some(Self::Address((ip, port).into())),
            None => Some(Self::Name(name(host)?, port)),
        }
    }

    /// The host as a URL has it: IPv6 is in brackets.
    pub fn host(&self) -> String {
        match self {
            Self::Name(name, _) => name.clone(),
            Self::Address(SocketAddr::V4(address)) => address.ip().to_string(),
            Self::Address(SocketAddr::V6(address)) => format!("[{}]", address.ip()),
        }
    }

    pub fn port(&self) -> u16 {
        match self {
            Self::Name(_, port) => *port,
            Self::Address(address) => address.port(),
        }
    }
}

impl Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host(), self.port())
    }
}

impl HostRule {
    /// Whether this allows all that `other` allows. A pattern of names never covers an address.
    pub fn covers(&self, other: &Self) -> bool {
        let hosts = match (&self.hosts, &other.hosts) {
            (Hosts::Name(ours), Hosts::Name(theirs)) => ours == theirs,
            // This name opens the host's loopback, which no wildcard does.
            (Hosts::Ending(_), Hosts::Name(theirs)) if theirs == "localhost" => false,
            (Hosts::Ending(ours), Hosts::Name(theirs) | Hosts::Ending(theirs)) => theirs.ends_with(ours),
            (&Hosts::Addresses(ours, bits), &Hosts::Addresses(theirs, their_bits)) => {
                let shared = match (ours, theirs) {
                    (IpAddr::V4(a), IpAddr::V4(b)) => Some((a.to_bits() ^ b.to_bits()).leading_zeros()),
                    (IpAddr::V6(a), IpAddr::V6(b)) => Some((a.to_bits() ^ b.to_bits()).leading_zeros()),
                    _ => None,
                };
                bits <= their_bits && shared.is_some_and(|shared| shared >= bits)
            }
            _ => false,
        };
        hosts && (self.port.is_none() || self.port == other.port)
    }

    pub fn allows(&self, destination: &Destination) -> bool {
        let hosts = match destination {
            Destination::Name(name, _) => Hosts::Name(name.clone()),
            Destination::Address(address) => Hosts::Addresses(address.ip(), width(address.ip())),
        };
        self.covers(&Self { hosts, port: Some(destination.port()) })
    }
}

fn width(ip: IpAddr) -> u32 {
    if ip.is_ipv4() { 32 } else { 128 }
}

fn address(text: &str) -> Option<IpAddr> {
    let ip = match text.strip_prefix('[') {
        Some(rest) => IpAddr::V6(rest.strip_suffix(']')?.parse().ok()?),
        None => text.parse().ok()?,
    };
    Some(ip.to_canonical())
}

fn name(text: &str) -> Option<String> {
    let name = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
    let is_label = |label: &str| {
        (1..=63).contains(&label.len()) && label.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b))
    };
    // Resolvers read `0x7f.1` and `2130706433` as addresses.
    let last = name.rsplit('.').next()?;
    let numeric = last.starts_with("0x") || last.bytes().all(|b| b.is_ascii_digit());
    (name.len() <= 253 && name.split('.').all(is_label) && !numeric).then_some(name)
}

fn parse(text: &str) -> Option<HostRule> {
    let bare_v6 = text.split('/').next()?.parse::<Ipv6Addr>().is_ok();
    let (hosts, port) = match text.rsplit_once(':') {
        Some((hosts, port)) if !bare_v6 && !port.contains(']') => (hosts, Some(port.parse().ok().filter(|&p| p > 0)?)),
        _ => (text, None),
    };
    let hosts = if hosts == "*" {
        Hosts::Ending(String::new())
    } else if let Some(parent) = hosts.strip_prefix("*.") {
        Hosts::Ending(format!(".{}", name(parent)?))
    } else if let Some((ip, bits)) = hosts.split_once('/') {
        let ip = address(ip)?;
        Hosts::Addresses(ip, bits.parse().ok().filter(|&bits| bits <= width(ip))?)
    } else if let Some(ip) = address(hosts) {
        Hosts::Addresses(ip, width(ip))
    } else {
        Hosts::Name(name(hosts)?)
    };
    Some(HostRule { hosts, port })
}

impl FromStr for HostRule {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse(text.trim()).ok_or_else(|| {
            Error::invalid(format_args!("`{}` is not a host pattern", Inert::line(text))).hint(if text.is_ascii() {
                "give a host with no scheme or path: example.com, *.example.com:443, 10.0.0.0/8 or [::1]:8080"
            } else {
                "give the name in its ASCII form, which starts with xn--"
            })
        })
    }
}

impl Display for HostRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.hosts {
            Hosts::Name(ref name) => f.write_str(name)?,
            Hosts::Ending(ref ending) => write!(f, "*{ending}")?,
            Hosts::Addresses(ip, bits) => {
                f.write_str(&Destination::Address((ip, 0).into()).host())?;
                if bits < width(ip) {
                    write!(f, "/{bits}")?;
                }
            }
        }
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

impl TryFrom<String> for HostRule {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<HostRule> for String {
    fn from(rule: HostRule) -> Self {
        rule.to_string()
    }
}

impl JsonSchema for HostRule {
    fn schema_name() -> Cow<'static, str> {
        "HostRule".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "examples": ["example.com", "*.example.com:443", "10.0.0.0/8"] })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rule(text: &str) -> HostRule {
        text.parse().unwrap()
    }

    #[test]
    fn a_pattern_has_one_spelling() {
        for (text, shown) in [
            (" Example.COM.:443", "example.com:443"),
            ("*.example.com", "*.example.com"),
            ("*:443", "*:443"),
            ("::1", "[::1]"),
            ("[::1]:80", "[::1]:80"),
            ("[::ffff:10.0.0.1]", "10.0.0.1"),
            ("fd00::/8", "[fd00::]/8"),
            ("[fd00::]/8:80", "[fd00::]/8:80"),
            ("10.0.0.0/8:22", "10.0.0.0/8:22"),
        ] {
            assert_eq!(rule(text).to_string(), shown);
            assert_eq!(rule(shown), rule(text));
        }
    }

    #[test]
    fn bad_patterns_are_refused() {
        let bad = "|:80|a:|a:0|a:65536|https://a.com|a.com/x|a b|a..b|*a.com|a.*.com|*.|u@a.com|1.2.3|0x7f|[::1|1.0.0.0/33|é.fr";
        for text in bad.split('|') {
            assert!(text.parse::<HostRule>().is_err(), "{text}");
        }
    }

    #[test]
    fn p7_a_rule_covers_only_what_is_no_wider() {
        for (wide, narrow) in [
            ("a.com", "a.com:443"),
            ("*.a.com", "b.c.a.com:1"),
            ("*.a.com", "*.b.a.com"),
            ("*", "*.com"),
            ("10.0.0.0/8", "10.1.0.0/16:80"),
            ("::/0", "::1"),
        ] {
            assert!(rule(wide).covers(&rule(narrow)), "{wide} {narrow}");
            assert!(!rule(narrow).covers(&rule(wide)), "{narrow} {wide}");
        }
        for (one, other) in [
            ("*.a.com", "a.com"),
            ("*.a.com", "nota.com"),
            ("a.com:80", "a.com:443"),
            ("*", "10.0.0.1"),
            ("*", "localhost"),
            ("10.0.0.0/8", "11.0.0.1"),
            ("::/0", "10.0.0.1"),
        ] {
            assert!(!rule(one).covers(&rule(other)), "{one} {other}");
        }
    }
}
