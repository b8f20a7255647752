//! Connects to a server that is granted, directly or through the machine's own proxy.

use std::io::{self, ErrorKind};
use std::time::Duration;

use hyper_util::client::proxy::matcher::Intercept;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use url::Host;

use super::reach::PrivateAddress;
use super::{Reach, Upstream};
use crate::{Denial, Event, Witness, how_to_allow};

const CONNECTS_WITHIN: Duration = Duration::from_secs(30);
const LONGEST_HEAD: usize = 16 << 10;

pub(crate) struct Exit {
    pub(crate) reach: Reach,
    pub(crate) upstream: Upstream,
    pub(crate) toolkit: String,
    pub(crate) witness: Witness,
}

/// Why a connection goes no further, in words for the program.
pub(super) enum Failure {
    Refused(String),
    Unreachable(String),
}

impl Exit {
    /// A connection that carries any bytes to `host`. The caller has checked that this is granted.
    pub(super) async fn tunnel(&self, host: &Host, port: u16) -> Result<TcpStream, Failure> {
        let Some(proxy) = self.upstream.proxy_for("https", host) else { return self.connect(host, port, None).await };
        let mut server = self.connect(host, port, Some(&proxy)).await?;
        let asked = tokio::time::timeout(CONNECTS_WITHIN, ask_for_a_tunnel(&mut server, &proxy, host, port)).await;
        asked.unwrap_or(Err(ErrorKind::TimedOut.into())).map_err(|error| self.unreachable(host, port, error))?;
        Ok(server)
    }

    /// A connection to `host`, or to the `proxy` that leads there.
    pub(super) async fn connect(
        &self,
        host: &Host,
        port: u16,
        proxy: Option<&Intercept>,
    ) -> Result<TcpStream, Failure> {
        let connect = async {
            match (host, proxy.map(Intercept::uri)) {
                (_, Some(proxy)) if proxy.scheme_str() != Some("http") => {
                    Err(io::Error::other("this machine's proxy is not an http:// one"))
                }
                (_, Some(proxy)) => {
                    if let Host::Domain(name) = host {
                        self.reach.check_for_a_proxy(name, port).await?;
                    }
                    let address = format!("{}:{}", proxy.host().unwrap_or_default(), proxy.port_u16().unwrap_or(80));
                    TcpStream::connect(address).await
                }
                (Host::Domain(name), None) => TcpStream::connect(&*self.reach.resolve(name, port).await?).await,
                (Host::Ipv4(address), None) => TcpStream::connect((*address, port)).await,
                (Host::Ipv6(address), None) => TcpStream::connect((*address, port)).await,
            }
        };
        match tokio::time::timeout(CONNECTS_WITHIN, connect).await.unwrap_or(Err(ErrorKind::TimedOut.into())) {
            Ok(server) => {
                let _ = server.set_nodelay(true);
                (self.witness)(Event::Reached(format!("{host}:{port}")));
                Ok(server)
            }
            Err(error) => Err(match error.get_ref().and_then(|cause| cause.downcast_ref::<PrivateAddress>()) {
                Some(private) => {
                    self.refuse(Denial::of_connection(format!("{host}:{port}"), private.0.to_string()).because(private))
                }
                None => self.unreachable(host, port, error),
            }),
        }
    }

    pub(super) fn not_granted(&self, host: &Host, port: u16) -> Failure {
        self.refuse(Denial::of_connection(format!("{host}:{port}"), format!("{host}:{port}")))
    }

    fn refuse(&self, denial: Denial) -> Failure {
        let fix = how_to_allow(&self.toolkit, &denial.needs).unwrap_or_default();
        let text = format!("The sandbox {denial}. {fix}");
        (self.witness)(Event::Denied(Box::new(denial)));
        Failure::Refused(text)
    }

    /// The program may see only that its connection has ended, so the user is told the cause.
    pub(super) fn unreachable(&self, host: &Host, port: u16, cause: impl std::fmt::Display) -> Failure {
        let mut denial = Denial::new("reach", format!("{host}:{port}")).because(format!("that failed ({cause})"));
        (denial.action, denial.weight) = ("could not connect to".to_owned(), crate::Weight::OnFailure);
        (self.witness)(Event::Denied(Box::new(denial)));
        Failure::Unreachable(format!("The sandbox cannot reach {host}:{port}: {cause}"))
    }
}

async fn ask_for_a_tunnel(server: &mut TcpStream, proxy: &Intercept, host: &Host, port: u16) -> io::Result<()> {
    let login = proxy.basic_auth().and_then(|value| value.to_str().ok());
    let login = login.map(|value| format!("Proxy-Authorization: {value}\r\n")).unwrap_or_default();
    let request = format!("CONNECT {host}:{port} HTTP/1.1\r\nHost: {host}:{port}\r\n{login}\r\n");
    server.write_all(request.as_bytes()).await?;
    // Byte by byte, as what follows the head is the server's.
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") && head.len() < LONGEST_HEAD {
        head.push(server.read_u8().await?);
    }
    match String::from_utf8_lossy(&head).split_whitespace().nth(1).and_then(|code| code.parse::<u16>().ok()) {
        Some(200..300) => Ok(()),
        code => Err(io::Error::other(format!("this machine's proxy answered {}", code.unwrap_or_default()))),
    }
}
