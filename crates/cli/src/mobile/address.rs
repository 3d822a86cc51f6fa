//! Which address the phone may reach.

use std::net::IpAddr;

use errand_api::{Context, Error, Result};

/// 100.64.0.0/10, from which Tailscale gives addresses.
fn is_shared(address: IpAddr) -> bool {
    matches!(address, IpAddr::V4(address) if address.to_bits() >> 22 == 100 << 2 | 1)
}

/// Whether the internet cannot route to it.
pub fn is_private(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => v4.is_private() || v4.is_loopback() || is_shared(v4.into()),
        IpAddr::V6(v6) => v6.is_unique_local() || v6.is_loopback(),
    }
}

/// The address that was named, or else Tailscale's. Any other network is the owner's to choose.
pub fn choose(named: Option<IpAddr>) -> Result<IpAddr> {
    let mut own = if_addrs::get_if_addrs().context("cannot list this machine's addresses")?;
    own.retain(|interface| is_private(interface.ip()) && !interface.is_loopback());
    let offered: Vec<_> = own.iter().map(|interface| format!("{} ({})", interface.ip(), interface.name)).collect();
    let hint = match offered.is_empty() {
        true => "this machine has no private address; join a tailnet or a VPN".into(),
        false => format!("pass --address with one of these: {}", offered.join(", ")),
    };
    let refusal = match named.map(|address| address.to_canonical()) {
        Some(address) if address.is_unspecified() => format!("{address} would listen on every network"),
        Some(address) if !is_private(address) => format!("{address} is not a private address"),
        Some(address) if address.is_loopback() || own.iter().any(|own| own.ip() == address) => return Ok(address),
        Some(address) => format!("{address} is not an address of this machine"),
        // A mobile carrier gives out the same range, so the interface's name counts too.
        None => match own.iter().find(|own| own.name.starts_with("tailscale") && is_shared(own.ip())) {
            Some(tailscale) => return Ok(tailscale.ip()),
            None => "this machine has no Tailscale address".into(),
        },
    };
    Err(Error::invalid(refusal).hint(hint))
}
