//! Whose connection it is, from the kernel's tables of sockets.

use std::fs;
use std::net::{IpAddr, SocketAddr};

/// Whether the kernel says that the far end belongs to another account. Root relays for virtual machines and containers.
pub fn is_anothers(peer: SocketAddr, local: SocketAddr) -> bool {
    owner(peer, local).is_some_and(|owner| owner != 0 && owner != rustix::process::getuid().as_raw())
}

fn owner(peer: SocketAddr, local: SocketAddr) -> Option<u32> {
    let owner_in = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, near, far, _, _, _, _, owner, ..] if address(near)? == peer && address(far)? == local => owner.parse().ok(),
        _ => None,
    };
    let mut tables = ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().filter_map(|path| fs::read_to_string(path).ok());
    tables.find_map(|table| table.lines().find_map(owner_in))
}

/// An address is written as 32-bit words in the machine's own order.
fn address(text: &str) -> Option<SocketAddr> {
    let (host, port) = text.split_once(':')?;
    let word = |at: usize| Some(u32::from_str_radix(host.get(at..at + 8)?, 16).ok()?.to_ne_bytes());
    let bytes = (0..host.len()).step_by(8).map(word).collect::<Option<Vec<_>>>()?.concat();
    let host = <[u8; 4]>::try_from(&*bytes).map(IpAddr::from).or(<[u8; 16]>::try_from(&*bytes).map(IpAddr::from));
    Some(SocketAddr::new(host.ok()?.to_canonical(), u16::from_str_radix(port, 16).ok()?))
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn the_owner_of_a_connection_is_found() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let local = listener.local_addr().unwrap();
        let client = TcpStream::connect(local).unwrap();
        assert_eq!(owner(client.local_addr().unwrap(), local), Some(rustix::process::getuid().as_raw()));
        assert_eq!(owner(local, local), None);
    }

    #[test]
    fn an_ipv6_socket_that_reaches_ipv4_has_the_same_address() {
        let words = [[0; 4], [0; 4], [0, 0, 255, 255], [127, 0, 0, 1]];
        let host = words.map(|word| format!("{:08X}", u32::from_ne_bytes(word))).concat();
        assert_eq!(address(&format!("{host}:1F90")), "127.0.0.1:8080".parse().ok());
    }
}
