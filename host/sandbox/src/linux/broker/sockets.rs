//! Connects and binds sockets. The kernel is never left to do that, as Landlock guards neither addresses nor, before its
//! ninth version, the paths of sockets.

use std::net::{IpAddr, SocketAddr, TcpStream};
use std::os::fd::{OwnedFd, RawFd};
use std::path::Path;

use rustix::fs::{self, FileType, Mode, OFlags};
use rustix::io::Errno;
use rustix::net::addr::SocketAddrArg;
use rustix::net::netlink::SocketAddrNetlink;
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType, sockopt};
use url::Host;

use super::advice::{self, Action};
use super::listener::Reply;
use super::request::{Address, Name};
use super::resolve::handle;
use super::rules::Place;
use super::task::Task;
use super::{Broker, Outcome};
use crate::net::{NAME_SERVER, Purpose, Routes};
use crate::{Denial, Weight};

impl Broker {
    /// Whether its sockets are in a network namespace, and so can reach nothing but each other.
    fn has_own_network(&self) -> bool {
        self.surroundings.machine.no_network.is_none() && !self.rules.policy.grants.allow.sockets
    }

    fn may_use_any_address(&self) -> bool {
        self.has_own_network() || self.rules.policy.grants.allow.sockets
    }

    pub(super) fn connect(&self, task: Task, socket: RawFd, address: Address) -> Outcome {
        match address {
            Address::Internet(address) => self.connect_to_server(task, socket, address),
            Address::Path(path) => {
                let found = self.view.find(task, &Name { at: libc::AT_FDCWD, path: Some(path), follows: true })?;
                let facts = found.facts()?;
                if found.kind()? != FileType::Socket {
                    return Err(Errno::CONNREFUSED);
                }
                if !self.rules.is_own(&found.path) && !self.own_sockets.contains_key(&(facts.st_dev, facts.st_ino)) {
                    let mut denial = Denial::new("connect to", self.rules.policy.as_grant(&found.path));
                    // The C library tries some of the system's by itself.
                    denial.weight = if found.path.starts_with("/run") { Weight::IfNamed } else { Weight::Always };
                    return Err(self.refuse(Box::new(denial.because("that socket leads out of the sandbox"))));
                }
                let address = SocketAddrUnix::new(handle(&found.file))?;
                connect(task.take(socket)?, address, found.file)
            }
            Address::Abstract(name) if self.has_own_network() => {
                connect(task.take(socket)?, SocketAddrUnix::new_abstract_name(&name)?, ())
            }
            Address::None if self.may_use_any_address() => {
                net::connect_unspec(task.take(socket)?).map(|()| Reply::Done)
            }
            Address::Abstract(_) | Address::Netlink | Address::None => Err(Errno::ACCESS),
        }
    }

    fn connect_to_server(&self, task: Task, socket: RawFd, address: SocketAddr) -> Outcome {
        let as_asked = || {
            if self.may_use_any_address() { connect(task.take(socket)?, address, ()) } else { Err(Errno::CONNREFUSED) }
        };
        let Some(routes) = &self.surroundings.routes else { return as_asked() };
        if self.has_own_network() && sockopt::socket_type(task.take(socket)?)? != SocketType::STREAM {
            return as_asked();
        }
        let (ip, port) = (address.ip().to_canonical(), address.port());
        if SocketAddr::new(ip, port) == NAME_SERVER.into() {
            return self.lead(routes, task, socket, Purpose::Names);
        }
        let host = routes.host_at(ip);
        let server = format!("{host}:{port}");
        if matches!(host, Host::Domain(_)) || !(ip.is_loopback() || ip.is_unspecified()) {
            let Some(purpose) = routes.purpose(&host, port) else {
                return Err(self.refuse(Box::new(Denial::of_connection(&server, server.clone()))));
            };
            return self.lead(routes, task, socket, purpose);
        }

        if self.own_ports.contains(&port) {
            return as_asked();
        }
        let localhost = Host::Domain("localhost".to_owned());
        if let Some(purpose) = routes.purpose(&host, port).or_else(|| routes.purpose(&localhost, port)) {
            return self.lead(routes, task, socket, purpose);
        }
        // A grant helps only if there is such a server. A test may well be waiting for one of its own.
        if listens_on_this_machine(port) {
            let server = format!("localhost:{port}");
            return Err(self
                .refuse_with(Errno::CONNREFUSED, Box::new(Denial::of_connection(&server, format!("tcp://{server}")))));
        }
        as_asked()
    }

    /// Connects the socket to the keeper's listener instead.
    fn lead(&self, routes: &Routes, task: Task, number: RawFd, purpose: Purpose) -> Outcome {
        let mut outcome = Ok(Reply::Done);
        let led = routes.lead(purpose, |listener| {
            if !self.surroundings.machine.can_take_sockets {
                let flags = task.flags_of(number)?;
                let socket = TcpStream::connect_timeout(&listener, std::time::Duration::from_secs(1))?;
                socket.set_nonblocking(flags.contains(OFlags::NONBLOCK))?;
                socket.set_nodelay(true)?;
                let from = socket.local_addr();
                outcome = Ok(Reply::Replace {
                    number,
                    socket: socket.into(),
                    closes_on_exec: flags.contains(OFlags::CLOEXEC),
                });
                return from;
            }
            let socket = task.take(number)?;
            let address = match (listener.ip(), sockopt::socket_domain(&socket)?) {
                (IpAddr::V4(ip), AddressFamily::INET6) => SocketAddr::new(ip.to_ipv6_mapped().into(), listener.port()),
                _ => listener,
            };
            // The listener's queue takes the connection at once.
            match net::connect(&socket, &address) {
                Err(Errno::INPROGRESS) => outcome = Err(Errno::INPROGRESS),
                connected => connected?,
            }
            TcpStream::from(socket).local_addr()
        });
        led.map_err(|error| Errno::from_io_error(&error).unwrap_or(Errno::CONNREFUSED))?;
        outcome
    }

    pub(super) fn bind(&mut self, task: Task, socket: RawFd, address: &Address) -> Outcome {
        match address {
            Address::Internet(address) if self.may_use_any_address() => {
                let socket = task.take(socket)?;
                net::bind(&socket, address)?;
                self.note_port(socket);
            }
            // Libraries do this to see whether there is IPv6, or before they connect. A server goes on to `listen`.
            Address::Internet(address) if address.port() == 0 => {}
            Address::Internet(_) => return Err(self.refuse_a_server()),
            Address::Path(path) => return self.bind_to_path(task, socket, path),
            Address::Abstract(name) if self.has_own_network() => {
                net::bind(task.take(socket)?, &SocketAddrUnix::new_abstract_name(name)?)?;
            }
            Address::Netlink if !self.surroundings.machine.can_take_sockets => {
                let closes_on_exec = task.flags_of(socket)?.contains(OFlags::CLOEXEC);
                let bound = net::socket_with(AddressFamily::NETLINK, SocketType::RAW, SocketFlags::CLOEXEC, None)?;
                net::bind(&bound, &SocketAddrNetlink::new(0, 0))?;
                return Ok(Reply::Replace { number: socket, socket: bound, closes_on_exec });
            }
            Address::Netlink => net::bind(task.take(socket)?, &SocketAddrNetlink::new(0, 0))?,
            Address::Abstract(_) | Address::None => return Err(Errno::ACCESS),
        }
        Ok(Reply::Done)
    }

    fn bind_to_path(&mut self, task: Task, socket: RawFd, path: &[u8]) -> Outcome {
        let name = Name { at: libc::AT_FDCWD, path: Some(path.to_vec()), follows: false };
        let entry = self.view.entry(task, &name)?.filter(|entry| entry.facts().is_none()).ok_or(Errno::ADDRINUSE)?;
        let socket = task.take(socket)?;
        match self.may_change(Action::ChangeEntry, &entry)? {
            // Programs ask a socket for its path, so where no other socket can be bound, the kernel binds the one given.
            Place::Own if self.may_use_any_address() => return Ok(Reply::Continue),
            Place::Cover => return Err(Errno::ACCESS),
            Place::Own | Place::Grant => {}
        }
        task.lend_mask()?;
        // This path leads there for the process too, unless it has a mount namespace.
        let is_the_same_path = self.surroundings.temporary.as_deref() == entry.path.parent();
        let path = if is_the_same_path { entry.path.clone() } else { handle(&entry.folder).join(&entry.name) };
        net::bind(socket, &SocketAddrUnix::new(path)?)?;
        self.own_sockets.retain(|_, file| fs::fstat(file).is_ok_and(|facts| facts.st_nlink > 0));
        let file =
            fs::openat(&entry.folder, &entry.name, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())?;
        let facts = fs::fstat(&file)?;
        self.own_sockets.insert((facts.st_dev, facts.st_ino), file);
        Ok(Reply::Done)
    }

    pub(super) fn listen(&mut self, task: Task, socket: RawFd, backlog: i32) -> Outcome {
        let socket = task.take(socket).map_err(|_| self.refuse_a_server())?;
        // With no address, it would listen on all of the machine's.
        if !self.may_use_any_address() && sockopt::socket_domain(&socket)? != AddressFamily::UNIX {
            return Err(self.refuse_a_server());
        }
        net::listen(&socket, backlog)?;
        self.note_port(socket);
        Ok(Reply::Done)
    }

    fn note_port(&mut self, socket: OwnedFd) {
        let is_for_connections = sockopt::socket_type(&socket) == Ok(SocketType::STREAM);
        if let Ok(address) = TcpStream::from(socket).local_addr()
            && is_for_connections
        {
            self.own_ports.insert(address.port());
        }
    }

    fn refuse_a_server(&self) -> Errno {
        let mut denial = advice::for_sockets().because("this system gives it no loopback of its own");
        (denial.action, denial.subject) = ("refused to listen on".to_owned(), "a port".to_owned());
        self.refuse(Box::new(denial))
    }
}

/// `kept` lives until the connection is made, which may take long for a socket that blocks.
fn connect(socket: OwnedFd, address: impl SocketAddrArg + Send + 'static, kept: impl Send + 'static) -> Outcome {
    let waits = !fs::fcntl_getfl(&socket)?.contains(OFlags::NONBLOCK);
    let work = move || {
        let connected = net::connect(socket, &address);
        drop(kept);
        connected.map(|()| Reply::Done)
    };
    if waits { Ok(Reply::Later(Box::new(work))) } else { work() }
}

fn listens_on_this_machine(port: u16) -> bool {
    const LISTENING: &str = "0A";
    let end = format!(":{port:04X}");
    let has_it = |table: &str| {
        let text = std::fs::read_to_string(Path::new("/proc/net").join(table)).unwrap_or_default();
        text.lines().any(|line| matches!(line.split_whitespace().collect::<Vec<_>>()[..], [_, own, _, LISTENING, ..] if own.ends_with(&end)))
    };
    has_it("tcp") || has_it("tcp6")
}
