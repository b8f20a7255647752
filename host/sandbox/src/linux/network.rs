//! The sandbox's own loopback, and the listeners through which programs reach what is granted.
//!
//! A socket belongs to the namespace that made it. So the child listens, and hands the sockets to the keeper, whose own
//! connections go out from the host's network. A broker leads every connection to one listener. Without one, there is a
//! proxy, and a listener for each `tcp://` grant.
#![allow(unsafe_code, reason = "an interface's `ioctl`s have no safe wrapper")]

use std::ffi::OsString;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;

use rustix::mount::{MountFlags, UnmountFlags, mount, mount_bind, unmount};
use rustix::net::{AddressFamily, SocketType, socket};
use url::Host;

use super::handover;
use crate::net::{self, Exit, Listener, NAME_SERVER, Purpose, Routes};
use crate::{InvalidNetGrant, Machine, Policy, Reach, Upstream, Witness};

const HOSTS: &str = "/etc/hosts";
const PROXY_VARIABLES: [&str; 6] = ["http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"];

/// How one sandbox reaches the network.
pub(super) struct Network {
    reach: Reach,
    way: Way,
    has_namespace: bool,
    runs_programs: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    /// It may not make a socket at all.
    None,
    /// It has `sockets`.
    Open,
    Brokered,
    Proxy,
}

/// Whether it has programs or a `tcp://` grant, and so makes connections of its own.
pub(super) fn is_wanted(policy: &Policy, reach: &Reach) -> bool {
    let allow = &policy.grants.allow;
    !allow.sockets && (allow.run || reach.tcp_servers().next().is_some())
}

impl Network {
    pub(super) fn new(policy: &Policy, machine: &Machine) -> Result<Self, InvalidNetGrant> {
        let allow = &policy.grants.allow;
        let reach = Reach::new(&allow.net)?;
        let has_namespace = machine.no_network.is_none() && !allow.sockets;
        let way = if allow.sockets {
            Way::Open
        } else if !is_wanted(policy, &reach) {
            Way::None
        } else if machine.brokers_connections() {
            Way::Brokered
        } else if has_namespace {
            Way::Proxy
        } else {
            Way::None
        };
        Ok(Self { reach, way, has_namespace, runs_programs: allow.run })
    }

    /// Whether the process may make sockets.
    pub(super) fn is_used(&self) -> bool {
        self.way != Way::None
    }

    pub(super) fn listens(&self) -> bool {
        !self.plan().is_empty()
    }

    /// Where to listen, in the order in which the child sends the sockets.
    fn plan(&self) -> Vec<(SocketAddr, Purpose)> {
        let any_port = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
        match self.way {
            Way::None | Way::Open => return Vec::new(),
            Way::Brokered => return vec![(any_port, Purpose::Brokered)],
            Way::Proxy => {}
        }
        let mut plan: Vec<(SocketAddr, Purpose)> = Vec::new();
        for (host, port) in self.reach.tcp_servers() {
            let address: IpAddr = match host {
                Host::Ipv4(address) => (*address).into(),
                Host::Ipv6(address) => (*address).into(),
                Host::Domain(name) if name == "localhost" => Ipv4Addr::LOCALHOST.into(),
                Host::Domain(_) => {
                    let number = self.reach.tcp_servers().position(|(other, _)| other == host).unwrap_or_default();
                    net::address_of_name(number).into()
                }
            };
            let address = SocketAddr::new(address, port);
            if !plan.iter().any(|(taken, _)| *taken == address) {
                plan.push((address, Purpose::Server(host.clone(), port)));
            }
        }
        if self.runs_programs && !self.reach.is_empty() {
            plan.push((any_port, Purpose::Proxy));
        }
        plan
    }

    /// In the child. Returns the variables by which programs find a proxy.
    pub(super) fn arrange(&self, policy: &Policy, keeper: &UnixStream) -> io::Result<Vec<(&'static str, OsString)>> {
        let mut variables = Vec::new();
        if !self.has_namespace || self.way == Way::None {
            return Ok(variables);
        }
        bring_loopback_up()?;
        let mut hosts = String::new();
        for (number, (address, purpose)) in self.plan().into_iter().enumerate() {
            if !address.ip().is_loopback() {
                add_to_loopback(address.ip(), number)?;
            }
            let listener = TcpListener::bind(address)?;
            match purpose {
                Purpose::Server(Host::Domain(name), _) => hosts += &format!("{} {name}\n", address.ip()),
                Purpose::Proxy => variables = proxy_variables(listener.local_addr()?, &self.reach),
                _ => {}
            }
            handover::send(keeper, listener)?;
        }
        if self.way == Way::Brokered {
            handover::send(keeper, UdpSocket::bind(NAME_SERVER)?)?;
        } else {
            // The first line with a name counts, so a grant of this machine's name comes first.
            let own_name = rustix::system::uname().nodename().to_string_lossy().into_owned();
            replace_hosts(&format!("127.0.0.1 localhost\n{hosts}127.0.0.1 {own_name}\n"), &policy.code)?;
        }
        Ok(variables)
    }

    /// In the keeper. It starts a thread only if there is a listener, and returns routes only for a broker.
    pub(super) fn serve(
        self,
        child: &UnixStream,
        toolkit: &str,
        upstream: Upstream,
        witness: Witness,
    ) -> io::Result<Option<Arc<Routes>>> {
        let mut listeners = Vec::new();
        for (address, purpose) in self.plan() {
            let socket = if self.has_namespace {
                let Some(socket) = handover::receive(child) else { return Ok(None) };
                TcpListener::from(socket)
            } else {
                TcpListener::bind(address)?
            };
            listeners.push(Listener { socket, purpose });
        }
        let Some(first) = listeners.first() else { return Ok(None) };
        let is_brokered = self.way == Way::Brokered;
        let questions =
            if is_brokered && self.has_namespace { handover::receive(child).map(UdpSocket::from) } else { None };
        let exit = Exit { reach: self.reach, upstream, toolkit: toolkit.to_owned(), witness };
        let routes = Arc::new(Routes::new(exit, first.socket.local_addr()?));
        let for_the_relay = Arc::clone(&routes);
        std::thread::Builder::new().name("toolbay-relay".to_owned()).spawn(move || {
            if let Err(error) = net::serve(listeners, questions, for_the_relay) {
                eprintln!("the sandbox's relay did not start: {error}");
            }
        })?;
        Ok(is_brokered.then_some(routes))
    }
}

fn proxy_variables(proxy: SocketAddr, reach: &Reach) -> Vec<(&'static str, OsString)> {
    let mut variables = PROXY_VARIABLES.map(|name| (name, format!("http://{proxy}").into())).to_vec();
    // `localhost` is the sandbox's own, unless the host's is granted.
    let direct = if reach.names_loopback() { "" } else { "localhost,127.0.0.1,::1" };
    variables.extend(["no_proxy", "NO_PROXY"].map(|name| (name, direct.into())));
    // Node ignores the others without this.
    variables.push(("NODE_USE_ENV_PROXY", "1".into()));
    variables
}

/// Writes the file on a mount that covers the folder `spare` for a moment.
fn replace_hosts(text: &str, spare: &Path) -> io::Result<()> {
    if !Path::new(HOSTS).exists() {
        return Ok(());
    }
    mount("tmpfs", spare, "tmpfs", MountFlags::NOEXEC, None)?;
    let file = spare.join("hosts");
    std::fs::write(&file, text)?;
    mount_bind(&file, HOSTS)?;
    Ok(unmount(spare, UnmountFlags::DETACH)?)
}

fn request_for(interface: &str) -> libc::ifreq {
    // SAFETY: all zeroes is a valid request.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    for (slot, byte) in request.ifr_name.iter_mut().zip(interface.bytes()) {
        *slot = byte as libc::c_char;
    }
    request
}

fn bring_loopback_up() -> io::Result<()> {
    let mut request = request_for("lo");
    request.ifr_ifru.ifru_flags = (libc::IFF_UP | libc::IFF_LOOPBACK | libc::IFF_RUNNING) as libc::c_short;
    // SAFETY: this command takes an `ifreq`.
    unsafe { configure(AddressFamily::INET, libc::SIOCSIFFLAGS, &request) }
}

/// `number` tells it from the other addresses.
fn add_to_loopback(address: IpAddr, number: usize) -> io::Result<()> {
    /// The kernel's `in6_ifreq`: an address, the length of its prefix, and the interface's index.
    #[repr(C, align(4))]
    struct Request6([u8; 16], u32, i32);

    let added = match address {
        IpAddr::V4(address) => {
            let mut request = request_for(&format!("lo:{number}"));
            let mut port_and_address = [0; 14];
            for (slot, byte) in port_and_address[2..].iter_mut().zip(address.octets()) {
                *slot = byte as libc::c_char;
            }
            request.ifr_ifru.ifru_addr = libc::sockaddr { sa_family: libc::AF_INET as _, sa_data: port_and_address };
            // SAFETY: this command takes an `ifreq` on an IPv4 socket.
            unsafe { configure(AddressFamily::INET, libc::SIOCSIFADDR, &request) }
        }
        // SAFETY: this command takes an `in6_ifreq` on an IPv6 socket.
        IpAddr::V6(address) => unsafe {
            configure(AddressFamily::INET6, libc::SIOCSIFADDR, &Request6(address.octets(), 128, 1))
        },
    };
    match added {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        other => other,
    }
}

/// # Safety
/// `request` must have the type that `command` reads.
unsafe fn configure<T>(family: AddressFamily, command: libc::c_ulong, request: &T) -> io::Result<()> {
    let socket = socket(family, SocketType::DGRAM, None)?;
    // SAFETY: the caller's promise, and the request outlives the call.
    let status = unsafe { libc::ioctl(socket.as_raw_fd(), command as _, std::ptr::from_ref(request)) };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
