//! Decides which addresses a connection may go to (P4).

use std::net::{IpAddr, Ipv4Addr, SocketAddr, UdpSocket};

use errand_api::Destination;
use hyper::StatusCode;

use super::proxy::Refusal;
use super::{Egress, Traffic, dial};

impl Egress {
    /// The addresses to connect to. There are none for a name that only the owner's proxy can resolve. A refused name
    /// is never looked up, as the lookup would carry it out.
    pub(super) async fn admit(&self, to: &Destination, proxied: bool) -> Result<Vec<SocketAddr>, Refusal> {
        if !self.allows(to) {
            self.ask(to, format!("{to} is not an allowed host")).await?;
        }
        let mut addresses = match dial::resolve(to, proxied).await {
            Err(_) if proxied => Vec::new(),
            found => found.inspect_err(|_| self.observer.saw(Traffic::Allowed(to.to_string()))).map_err(|cause| {
                Refusal::new(StatusCode::BAD_GATEWAY, format_args!("cannot find {}: {cause}", to.host()))
            })?,
        };
        if let (Destination::Name(name, _), Some(&first)) = (to, addresses.first()) {
            addresses.retain(|&address| {
                (name == "localhost" && address.ip().is_loopback())
                    || !(is_private(address.ip()) || is_own(address))
                    || self.allows(&Destination::Address(address))
            });
            if addresses.is_empty() {
                let address = Destination::Address(first);
                self.ask(&address, format!("{name} leads to the private address {address}")).await?;
                addresses.push(first);
            }
        }
        self.observer.saw(Traffic::Allowed(to.to_string()));
        Ok(addresses)
    }

    fn allows(&self, to: &Destination) -> bool {
        self.rules.allow.iter().any(|rule| rule.allows(to))
    }

    async fn ask(&self, to: &Destination, why: String) -> Result<(), Refusal> {
        if self.observer.ask(&to.host(), to.port()).await {
            return Ok(());
        }
        self.observer.saw(Traffic::Denied(to.to_string()));
        Err(Refusal::new(StatusCode::FORBIDDEN, format_args!("{why}; to allow it, run errand with --allow {to}")))
    }
}

/// Whether an address is on this machine or its own network, or is no single host at all.
pub(super) fn is_private(ip: IpAddr) -> bool {
    let embedded = |bits: u128| is_private(Ipv4Addr::from_bits(bits as u32).into());
    match ip.to_canonical() {
        IpAddr::V4(ip) => {
            // Carriers and VPNs share 100.64/10 and 198.18/15, and Azure's host agent has a public address.
            let other = matches!(
                ip.octets(),
                [0 | 224.., ..] | [100, 64..128, ..] | [198, 18 | 19, ..] | [192, 0, 0, _] | [168, 63, 129, 16]
            );
            ip.is_private() || ip.is_loopback() || ip.is_link_local() || other
        }
        IpAddr::V6(ip) => match ip.segments() {
            // NAT64 and 6to4 lead to the IPv4 address inside them.
            [0x64, 0xff9b, 0, 0, 0, 0, ..] => embedded(ip.to_bits()),
            [0x2002, ..] => embedded(ip.to_bits() >> 80),
            [0x2001, 0, ..] => true,
            [first, ..] => !(0x2000..0x4000).contains(&first),
        },
    }
}

/// A public address of this machine reaches the same services as loopback. Connecting a UDP socket sends nothing.
fn is_own(address: SocketAddr) -> bool {
    let source = || {
        let socket = UdpSocket::bind(if address.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" })?;
        socket.connect(address)?;
        socket.local_addr()
    };
    source().is_ok_and(|source| source.ip() == address.ip())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn p4_private_addresses_are_known_in_every_form() {
        let private = "0.0.0.0 10.1.1.1 100.64.0.1 127.9.9.9 169.254.1.1 172.31.0.1 192.168.0.1 198.19.0.1 224.0.0.1 \
                       255.255.255.255 :: ::1 ::10.0.0.1 ::ffff:10.0.0.1 64:ff9b::10.0.0.1 2002:a00:1:: fd00::1 fe80::1";
        private.split(' ').for_each(|ip| assert!(is_private(ip.parse().unwrap()), "{ip}"));
        let public = "203.0.113.1 100.128.0.1 172.32.0.1 2001:db8::1 64:ff9b::203.0.113.1 ::ffff:203.0.113.1";
        public.split(' ').for_each(|ip| assert!(!is_private(ip.parse().unwrap()), "{ip}"));
    }
}
