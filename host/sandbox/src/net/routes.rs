//! Where a sandbox's connections are meant to go.
//!
//! Each name that a program asks for gets an address on loopback, so no question leaves the machine. When the program
//! connects to that address, the broker knows the name and the port, and leads the connection to the keeper's listener.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, SocketAddrV4};

use simple_dns::rdata::RData;
use simple_dns::{CLASS, Packet, PacketFlag, QTYPE, RCODE, ResourceRecord, TYPE};
use toolbay_system::locks::Mutex;
use url::Host;

use super::Exit;

pub(crate) const NAME_SERVER: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::new(127, 77, 0, 0), 53);
const MOST_NAMES: usize = 60_000;

/// What a connection to a listener is for.
#[derive(Clone)]
pub(crate) enum Purpose {
    /// It speaks to a proxy.
    Proxy,
    /// Any bytes, for this server.
    Server(Host, u16),
    /// Plain HTTP for this server, of which each request is checked.
    Requests(Host, u16),
    /// Questions for names.
    Names,
    /// What the broker has noted for it.
    Brokered,
}

pub(crate) struct Routes {
    pub(crate) exit: Exit,
    /// Where the keeper listens.
    listener: SocketAddr,
    names: Mutex<Vec<String>>,
    /// By the address that each comes from.
    expected: Mutex<HashMap<SocketAddr, Purpose>>,
}

/// The address of the name that was asked for after so many others.
pub(crate) fn address_of_name(number: usize) -> Ipv4Addr {
    Ipv4Addr::from_bits(NAME_SERVER.ip().to_bits() + 1 + number as u32)
}

impl Routes {
    pub(crate) fn new(exit: Exit, listener: SocketAddr) -> Self {
        Self { exit, listener, names: Mutex::default(), expected: Mutex::default() }
    }

    /// The name that `address` stands for, or else the address itself.
    pub(crate) fn host_at(&self, address: IpAddr) -> Host {
        match address.to_canonical() {
            IpAddr::V4(address) => {
                let number = address.to_bits().wrapping_sub(address_of_name(0).to_bits()) as usize;
                self.names.lock().get(number).map_or(Host::Ipv4(address), |name| Host::Domain(name.clone()))
            }
            IpAddr::V6(address) => Host::Ipv6(address),
        }
    }

    /// What a connection to this server would be for; `None` if it is not granted.
    pub(crate) fn purpose(&self, host: &Host, port: u16) -> Option<Purpose> {
        let Exit { reach, upstream, .. } = &self.exit;
        // Proxies seldom allow CONNECT to the port of plain HTTP.
        let is_for_a_plain_proxy = port == 80 && upstream.proxy_for("http", host).is_some();
        match reach.allows_connection(host, port) {
            true if !is_for_a_plain_proxy => Some(Purpose::Server(host.clone(), port)),
            false if !reach.allows_some_requests(host, port) => None,
            _ => Some(Purpose::Requests(host.clone(), port)),
        }
    }

    /// `connect` is given the listener's address, starts a connection to it, and returns where that comes from.
    pub(crate) fn lead(
        &self,
        purpose: Purpose,
        connect: impl FnOnce(SocketAddr) -> io::Result<SocketAddr>,
    ) -> io::Result<()> {
        // The relay may accept the connection before `connect` returns.
        let mut expected = self.expected.lock();
        let from = connect(self.listener)?;
        expected.insert(SocketAddr::new(from.ip().to_canonical(), from.port()), purpose);
        Ok(())
    }

    /// `None` for a connection that the broker did not make.
    pub(super) fn take_expected(&self, from: SocketAddr) -> Option<Purpose> {
        self.expected.lock().remove(&from)
    }

    /// Answers a DNS question; `None` if it is none.
    pub(super) fn answer(&self, question: &[u8]) -> Option<Vec<u8>> {
        let asked = Packet::parse(question).ok()?;
        let question = asked.questions.first()?;
        let mut reply = Packet::new_reply(asked.id());
        reply.set_flags(PacketFlag::RECURSION_DESIRED | PacketFlag::RECURSION_AVAILABLE);
        reply.questions.push(question.clone());
        match self.address_for(&question.qname.to_string()) {
            Some(address) if question.qtype == QTYPE::TYPE(TYPE::A) => {
                reply.answers.push(ResourceRecord::new(
                    question.qname.clone(),
                    CLASS::IN,
                    3600,
                    RData::A(address.into()),
                ));
            }
            Some(_) => {}
            None => *reply.rcode_mut() = RCODE::NameError,
        }
        reply.build_bytes_vec().ok()
    }

    fn address_for(&self, name: &str) -> Option<Ipv4Addr> {
        let Ok(Host::Domain(name)) = Host::parse(name.trim_end_matches('.')) else { return None };
        let is_this_machine = name.eq_ignore_ascii_case(&rustix::system::uname().nodename().to_string_lossy());
        if name == "localhost" || (is_this_machine && !self.exit.reach.names(&name)) {
            return Some(Ipv4Addr::LOCALHOST);
        }
        let mut names = self.names.lock();
        let number = names.iter().position(|known| *known == name).unwrap_or(names.len());
        if number == names.len() && number < MOST_NAMES && !name.ends_with(".arpa") {
            names.push(name);
        }
        (number < names.len()).then(|| address_of_name(number))
    }
}
