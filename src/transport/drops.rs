//! The system's count of the datagrams that found a socket's buffer full.

use crate::rtps::discovery::IpVersion;

/// The port and the count of each UDP socket in this network namespace, or nothing where the system does not say.
pub(crate) fn drops_by_port(version: IpVersion) -> Vec<(u16, u64)> {
    let table = if version == IpVersion::V4 { "/proc/self/net/udp" } else { "/proc/self/net/udp6" };
    std::fs::read_to_string(table).unwrap_or_default().lines().filter_map(parse).collect()
}

fn parse(line: &str) -> Option<(u16, u64)> {
    let mut columns = line.split_ascii_whitespace();
    let (_, port) = columns.nth(1)?.split_once(':')?;
    Some((u16::from_str_radix(port, 16).ok()?, columns.last()?.parse().ok()?))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_socket_s_line_gives_its_port_and_drops() {
        let line = " 7: 00000000:1CF3 00000000:0000 07 00000000:00000000 00:00000000 00000000 0 0 4242 2 00000000 31 ";
        assert_eq!(super::parse(line), Some((7411, 31)));
        assert_eq!(super::parse("sl local_address rem_address drops"), None);
    }
}
