//! The rules of `allow.net`.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use url::{Host, Url};

/// An entry of `net` that has none of its forms.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("`{0}` of `allow.net` is not host, host:port, *.domain, *, a URL or tcp://host:port")]
pub struct InvalidNetGrant(String);

/// Where a granted name leads, though it may not.
#[derive(Debug, thiserror::Error)]
#[error("it is the private address {}, which `net` must name too", .0.ip())]
pub(crate) struct PrivateAddress(pub(crate) SocketAddr);

/// Where a sandboxed toolkit's connections may go.
#[derive(Debug)]
pub struct Reach(Vec<Entry>);

#[derive(Debug)]
enum Entry {
    /// All that is under it.
    Url(Url),
    /// On any port, unless it names one.
    Host(Host, Option<u16>),
    /// The names below it, with its leading dot.
    Below(String, Option<u16>),
    /// Any address that is public.
    Public(Option<u16>),
    /// One server, in any protocol.
    Tcp(Host, u16),
}

impl Reach {
    /// From the entries of `net`.
    pub fn new(net: &[String]) -> Result<Self, InvalidNetGrant> {
        let mut entries = Vec::new();
        for text in net {
            entries.push(Entry::parse(text).ok_or_else(|| InvalidNetGrant(text.clone()))?);
        }
        Ok(Self(entries))
    }

    /// Whether a request for `url` may be sent.
    pub fn allows(&self, url: &Url) -> bool {
        let on_port = |port: &Option<u16>| port.is_none() || *port == url.port_or_known_default();
        self.0.iter().any(|entry| match entry {
            Entry::Url(base) => is_under(url, base),
            Entry::Host(host, port) => url.host().is_some_and(|own| own.to_owned() == *host) && on_port(port),
            Entry::Below(domain, port) => url.domain().is_some_and(|name| name.ends_with(domain)) && on_port(port),
            Entry::Public(port) => url.host().is_some_and(|host| may_be_public(&host)) && on_port(port),
            Entry::Tcp(host, port) => url.host().is_some_and(|own| own.to_owned() == *host) && on_port(&Some(*port)),
        })
    }

    /// Whether all that `entry` of another `net` would allow is allowed here.
    pub fn covers(&self, entry: &str) -> bool {
        let Some(other) = Entry::parse(entry) else { return false };
        let fits = |own: &Option<u16>, port: &Option<u16>| own.is_none() || own == port;
        let has_host = |host: &Host, port: Option<u16>| {
            self.0.iter().any(|own| match (own, host) {
                (Entry::Host(name, own), _) => name == host && fits(own, &port),
                (Entry::Tcp(name, own), _) => name == host && port == Some(*own),
                (Entry::Below(domain, own), Host::Domain(name)) => name.ends_with(domain) && fits(own, &port),
                (Entry::Public(own), _) => {
                    let url = Url::parse(&format!("http://{host}"));
                    url.is_ok_and(|url| url.host().is_some_and(|host| may_be_public(&host))) && fits(own, &port)
                }
                _ => false,
            })
        };
        match &other {
            Entry::Url(url) => self.allows(url),
            Entry::Host(host, port) => has_host(host, *port),
            Entry::Tcp(host, port) => has_host(host, Some(*port)),
            Entry::Below(_, port) | Entry::Public(port) => self.0.iter().any(|own| match (own, &other) {
                (Entry::Public(own), _) => fits(own, port),
                (Entry::Below(above, own), Entry::Below(domain, _)) => domain.ends_with(above) && fits(own, port),
                _ => false,
            }),
        }
    }

    /// Whether any bytes at all may go to this server. A grant with a path never allows that, as nobody could see
    /// which paths are asked for.
    #[cfg(any(test, target_os = "linux"))]
    pub(crate) fn allows_connection(&self, host: &Host, port: u16) -> bool {
        let top = |scheme| Url::parse(&format!("{scheme}://{host}:{port}/"));
        ["http", "https"].into_iter().any(|scheme| top(scheme).is_ok_and(|url| self.allows(&url)))
    }

    /// Whether plain requests for some paths may go to this server.
    #[cfg(target_os = "linux")]
    pub(crate) fn allows_some_requests(&self, host: &Host, port: u16) -> bool {
        let Ok(top) = Url::parse(&format!("http://{host}:{port}/")) else { return false };
        self.0.iter().any(|entry| matches!(entry, Entry::Url(base) if base.origin() == top.origin()))
    }

    /// Whether an entry has this very name.
    #[cfg(target_os = "linux")]
    pub(crate) fn names(&self, name: &str) -> bool {
        self.0.iter().any(|entry| match entry {
            Entry::Url(url) => url.domain() == Some(name),
            Entry::Host(host, _) | Entry::Tcp(host, _) => matches!(host, Host::Domain(own) if own == name),
            Entry::Below(..) | Entry::Public(_) => false,
        })
    }

    #[cfg(target_os = "linux")]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The servers of the `tcp://` entries.
    #[cfg(target_os = "linux")]
    pub(crate) fn tcp_servers(&self) -> impl Iterator<Item = (&Host, u16)> {
        self.0.iter().filter_map(|entry| if let Entry::Tcp(host, port) = entry { Some((host, *port)) } else { None })
    }

    /// Whether an entry other than a `tcp://` one names this machine.
    #[cfg(target_os = "linux")]
    pub(crate) fn names_loopback(&self) -> bool {
        self.0.iter().any(|entry| match entry {
            Entry::Url(url) => url.host().is_some_and(|host| is_loopback(&host.to_owned())),
            Entry::Host(host, _) => is_loopback(host),
            Entry::Below(..) | Entry::Public(_) | Entry::Tcp(..) => false,
        })
    }

    /// The addresses that a granted `name` may lead to. Connect to these very ones, so that the name cannot change
    /// between check and use. If it has only others, the error's kind is `PermissionDenied`.
    pub async fn resolve(&self, name: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
        let found = tokio::net::lookup_host((name, port)).await?;
        let (allowed, refused): (Vec<SocketAddr>, Vec<SocketAddr>) =
            found.partition(|address| self.allows_address(name, address.ip(), port));
        if allowed.is_empty()
            && let Some(private) = refused.first().map(SocketAddr::ip)
        {
            return Err(io::Error::new(
                io::ErrorKind::PermissionDenied,
                PrivateAddress(SocketAddr::new(private, port)),
            ));
        }
        Ok(allowed)
    }

    /// For a name that a proxy will resolve: fails if this machine knows it for a private one. Behind a proxy, it often
    /// cannot resolve names at all.
    pub async fn check_for_a_proxy(&self, name: &str, port: u16) -> io::Result<()> {
        match tokio::time::timeout(std::time::Duration::from_secs(2), self.resolve(name, port)).await {
            Ok(Err(error)) if error.kind() == io::ErrorKind::PermissionDenied => Err(error),
            _ => Ok(()),
        }
    }

    /// Whether `name` may lead to `address`. Whoever owns a name decides what it resolves to, so a
    /// private address must be granted itself.
    fn allows_address(&self, name: &str, address: IpAddr, port: u16) -> bool {
        let address = address.to_canonical();
        let as_url = Url::parse(&format!("http://{}", SocketAddr::new(address, port)));
        is_public(address)
            || (name == "localhost" && address.is_loopback())
            || as_url.is_ok_and(|url| self.allows(&url))
    }
}

impl Entry {
    fn parse(text: &str) -> Option<Self> {
        if let Some(server) = text.strip_prefix("tcp://") {
            return match Self::parse(server.trim_end_matches('/'))? {
                Self::Host(host, Some(port @ 1..)) => Some(Self::Tcp(host, port)),
                _ => None,
            };
        }
        if text.contains("://") {
            let url = Url::parse(text).ok()?;
            let is_valid = matches!(url.scheme(), "http" | "https") && !url.authority().contains('*');
            return is_valid.then_some(Self::Url(url));
        }
        let (name, port) = match text.rsplit_once(':') {
            // A colon before a `]` is part of an IPv6 address.
            Some((name, port)) if !port.contains(']') => (name, Some(port.parse().ok()?)),
            _ => (text, None),
        };
        if name == "*" {
            return Some(Self::Public(port));
        }
        let domain = name.strip_prefix("*.");
        let name = domain.unwrap_or(name);
        if name.contains('*') {
            return None;
        }
        let host = Host::parse(name).ok()?;
        Some(if domain.is_some() { Self::Below(format!(".{host}"), port) } else { Self::Host(host, port) })
    }
}

/// Whether `url` is `base`, or a path below it.
pub fn is_under(url: &Url, base: &Url) -> bool {
    let Some(rest) = url.path().strip_prefix(base.path().trim_end_matches('/')) else {
        return false;
    };
    // Parsing has resolved plain `..`, but some servers also decode `..%2f` or ignore `..;` first.
    let decoded = percent_decode_str(rest).decode_utf8_lossy();
    let climbs = decoded.split(['/', '\\', ';']).any(|part| part == "..");
    url.origin() == base.origin() && (rest.is_empty() || rest.starts_with('/')) && !climbs
}

pub(crate) fn is_loopback(host: &Host) -> bool {
    match host {
        Host::Domain(name) => name == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.is_loopback(),
    }
}

/// Where a name leads is checked when it is resolved.
fn may_be_public(host: &Host<&str>) -> bool {
    match *host {
        Host::Domain(name) => name != "localhost",
        Host::Ipv4(address) => is_public(address.into()),
        Host::Ipv6(address) => is_public(IpAddr::from(address).to_canonical()),
    }
}

fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(v4) => {
            // "This network", carrier-grade NAT, protocol assignments, benchmarking, multicast and reserved.
            let is_special = matches!(
                v4.octets(),
                [0, ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18..=19, ..] | [224..=255, ..]
            );
            !(v4.is_private() || v4.is_loopback() || v4.is_link_local() || is_special)
        }
        IpAddr::V6(v6) => match v6.segments() {
            // NAT64 and 6to4 carry an IPv4 address.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                is_public(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into())
            }
            [first, ..] => first & 0xe000 == 0x2000,
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reach(entries: &[&str]) -> Result<Reach, InvalidNetGrant> {
        Reach::new(&entries.iter().map(ToString::to_string).collect::<Vec<_>>())
    }

    #[test]
    fn an_entry_allows_what_it_names_and_no_look_alike() {
        for (entry, allowed, refused) in [
            (
                "Example.com",
                "https://example.com:8443/x",
                "http://example.com.other/ http://a.example.com http://example.com@other/",
            ),
            ("example.com:443", "https://example.com", "http://example.com"),
            ("*.example.com", "http://a.b.example.com", "http://example.com http://badexample.com"),
            (
                "https://example.com/v1",
                "https://example.com/v1/x?y",
                "http://example.com/v1 https://example.com/v1x https://example.com/v1/../x",
            ),
            ("[::1]:80", "http://[::1]", "http://[::1]:81 http://localhost"),
            (
                "*",
                "https://example.com:8443/x",
                "http://localhost http://127.1 http://10.0.0.7 http://[::ffff:10.0.0.7]",
            ),
            ("*:443", "https://203.0.113.9", "http://example.com https://[::1]"),
        ] {
            let allows = |url: &str| reach(&[entry]).unwrap().allows(&url.parse().unwrap());
            assert!(allows(allowed) && !refused.split(' ').any(allows), "{entry}");
        }
        assert!(
            ["**", "tcp://*:1", "a b", "a:x", "a/b", "ftp://a", "https://*.a", ""]
                .iter()
                .all(|entry| reach(&[entry]).is_err())
        );
    }

    #[test]
    fn a_whole_connection_needs_a_grant_without_a_path() {
        let allows = |entry, port| reach(&[entry]).unwrap().allows_connection(&Host::parse("a.example").unwrap(), port);
        for entry in ["a.example", "a.example:443", "*.example", "https://a.example/", "tcp://a.example:443"] {
            assert!(allows(entry, 443), "{entry}");
        }
        for entry in ["https://a.example/v1", "http://a.example", "tcp://a.example:444", "b.example"] {
            assert!(!allows(entry, 443), "{entry}");
        }
        assert!(["tcp://a", "tcp://*.a:1", "tcp://a:0", "tcp://a:1/b"].iter().all(|entry| reach(&[entry]).is_err()));
    }

    #[test]
    fn a_name_leads_to_a_private_address_only_if_that_is_granted_too() {
        let reach = reach(&["example.com", "*", "10.0.0.7:80"]).unwrap();
        let allows = |address: &str, port| reach.allows_address("example.com", address.parse().unwrap(), port);
        assert!(
            allows("203.0.113.9", 80) && allows("2001:db8::1", 80) && allows("10.0.0.7", 80) && !allows("10.0.0.7", 22)
        );
        let private = "127.0.0.1 0.0.0.0 10.0.0.8 172.16.0.1 192.168.0.1 169.254.0.1 100.64.0.1 ::1 :: fd00::1 fe80::1 ::ffff:127.0.0.1 64:ff9b::7f00:1";
        assert!(!private.split(' ').any(|address| allows(address, 80)));
    }
}
