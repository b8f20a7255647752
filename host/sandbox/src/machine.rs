//! What this system can enforce, and how to let it enforce more.

use std::path::Path;

use serde::{Deserialize, Serialize};

/// Why this system can confine nothing at all.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant means")]
pub enum Unavailable {
    #[error("this system has no sandbox, which needs Linux")]
    NotLinux,
    #[error(
        "this system has no sandbox, as its kernel lacks Landlock, of Linux 5.13 and later, or has it switched off"
    )]
    NoLandlock,
    #[error("this system has no sandbox, as Landlock failed ({0})")]
    LandlockFailed(String),
    #[error("this system has no sandbox, as its kernel lacks seccomp filters")]
    NoSeccomp,
}

const APPARMOR_PROFILE: &str = include_str!("../toolbay.apparmor");

/// The Landlock ABIs from which files can be moved between folders, truncation is guarded, and signals are.
pub(crate) const MOVES_FROM: u32 = 2;
#[cfg(target_os = "linux")]
pub(crate) const GUARDS_TRUNCATION_FROM: u32 = 3;
pub(crate) const GUARDS_SIGNALS_FROM: u32 = 6;

/// What was found by trying.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Machine {
    /// Why it can confine nothing at all.
    pub unavailable: Option<Unavailable>,
    /// Landlock's ABI; 0 if there is none.
    pub landlock: u32,
    /// Why a process gets no user, mount and PID namespaces.
    pub no_namespaces: Option<Obstacle>,
    /// Why it gets no network namespace.
    pub no_network: Option<Obstacle>,
    /// Whether a process can be handed the system calls of its children, and read their memory.
    pub has_broker: bool,
    /// Whether it can also take their sockets, to connect those for them.
    pub(crate) can_take_sockets: bool,
}

/// Why a namespace cannot be had.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Obstacle {
    /// Making one is forbidden, as by Docker's seccomp profile.
    Forbidden,
    /// The system's limit on their number is reached, or is 0.
    Exhausted,
    /// One can be made, and gives no rights, as under Ubuntu's AppArmor rules.
    Powerless,
}

/// Finds out what this system can enforce.
#[cfg(not(target_os = "linux"))]
pub fn examine() -> Machine {
    let none = Some(Obstacle::Forbidden);
    Machine {
        unavailable: Some(Unavailable::NotLinux),
        landlock: 0,
        no_namespaces: none,
        no_network: none,
        has_broker: false,
        can_take_sockets: false,
    }
}

impl Obstacle {
    /// The fix in a few words, to end an error.
    pub(crate) fn advice(self) -> &'static str {
        match self {
            Self::Forbidden => {
                "allow namespaces: in a container, with --security-opt seccomp=unconfined and apparmor=unconfined \
                 (`toolbay doctor` has the details)"
            }
            Self::Exhausted => "raise the limit on namespaces (`toolbay doctor` says how)",
            Self::Powerless => "install Toolbay's AppArmor profile (`toolbay doctor` prints it)",
        }
    }

    fn fix(self, program: &Path) -> String {
        match self {
            Self::Forbidden => "Namespaces are forbidden here. In Docker, add to `docker run`:\n\
                \x20 --security-opt seccomp=unconfined --security-opt apparmor=unconfined\n\
                In Kubernetes, add to the container's securityContext:\n\
                \x20 seccompProfile: {type: Unconfined}\n\
                \x20 appArmorProfile: {type: Unconfined}\n\
                Either loosens the container itself. Outside a container, on a kernel with this setting, run:\n\
                \x20 sudo sysctl kernel.unprivileged_userns_clone=1"
                .to_owned(),
            Self::Exhausted => "The limit on namespaces is reached. Run:\n\
                \x20 sudo sysctl user.max_user_namespaces=16384 user.max_mnt_namespaces=16384 \
                user.max_pid_namespaces=16384 user.max_ipc_namespaces=16384 user.max_net_namespaces=16384"
                .to_owned(),
            Self::Powerless => format!(
                "AppArmor lets a namespace be made here, but not used. To exempt this program, run:\n\
                 sudo tee /etc/apparmor.d/toolbay <<'END'\n{}END\n\
                 sudo apparmor_parser -r /etc/apparmor.d/toolbay\n\
                 In a container, add --security-opt apparmor=unconfined instead.",
                profile_for(program)
            ),
        }
    }
}

/// AppArmor reads a path as a pattern.
fn profile_for(program: &Path) -> String {
    let mut path = String::new();
    for c in program.display().to_string().chars() {
        match c {
            '"' | '\\' | '*' | '?' | '[' | ']' | '{' | '}' | '^' | '@' => path.extend(['\\', c]),
            c if c.is_control() => path.push('?'),
            c => path.push(c),
        }
    }
    let rules = APPARMOR_PROFILE.lines().filter(|line| !line.starts_with('#'));
    rules.map(|line| line.replace("/usr/local/bin/toolbay", &path) + "\n").collect()
}

impl Machine {
    /// Whether only seccomp keeps a process from signalling others, which cannot tell its children from strangers.
    pub(crate) fn lacks_signal_scope(&self) -> bool {
        self.no_namespaces.is_some() && self.landlock < GUARDS_SIGNALS_FROM
    }

    /// Whether the broker makes a process's connections. In a network namespace it can only connect that process's own
    /// sockets, and without one it can also hand over new ones.
    pub(crate) fn brokers_connections(&self) -> bool {
        self.has_broker && (self.can_take_sockets || self.no_network.is_some())
    }

    /// What works otherwise here than in a full sandbox.
    pub fn limits(&self) -> Vec<String> {
        if let Some(why) = &self.unavailable {
            return vec![why.to_string()];
        }
        let mut limits = Vec::new();
        match (self.has_broker, self.no_namespaces) {
            (true, None) => {}
            (true, Some(_)) => {
                limits.push("a program that is made beside .toolbay/ or a secret can run only from the next call on");
                limits.push("programs cannot open a terminal");
            }
            (false, None) => {}
            (false, Some(_)) => {
                limits.push(
                    "a write grant is refused if it holds .toolbay/, .git or another path that must stay read-only",
                );
                limits.push("chmod and chown fail, even in write grants, and so do git init and python -m venv");
            }
        }
        if !self.has_broker {
            limits.push("only the files that a worker's start finds are guarded or hidden, and a denial is not named");
        }
        if !self.can_take_sockets {
            limits.push("programs cannot use Unix sockets");
        }
        match (self.brokers_connections(), self.no_network) {
            (true, None) => {}
            (true, Some(_)) => limits.push("programs cannot listen on a port, or use UDP"),
            (false, None) => limits.push("programs reach a granted host only if they read the proxy variables"),
            (false, Some(_)) => limits.push("programs get no proxy and no loopback, and tcp:// grants have no effect"),
        }
        if self.lacks_signal_scope() {
            limits.push("a toolkit cannot signal even its own programs, which then end only with its worker");
        }
        if self.landlock < MOVES_FROM && !self.has_broker {
            limits.push("files cannot be renamed or linked from one folder to another");
        }
        limits.into_iter().map(str::to_owned).collect()
    }

    /// What to do about the [`limits`](Self::limits), for the host at the path `program`.
    pub fn fixes(&self, program: &Path) -> Vec<String> {
        let mut fixes = Vec::new();
        match self.unavailable {
            Some(Unavailable::NotLinux) => {
                return vec![
                    "Run Toolbay on Linux, or use isolation = \"process\" for toolkits that you trust.".to_owned(),
                ];
            }
            Some(_) => fixes.push(
                "Run Linux 5.13 or later, with seccomp, and with `landlock` in /sys/kernel/security/lsm (add it to \
                 the kernel's `lsm=` option). A container's seccomp profile must allow the landlock_* calls."
                    .to_owned(),
            ),
            None if self.landlock < MOVES_FROM && !self.has_broker => {
                fixes.push("To rename between folders, run Linux 5.19 or later.".to_owned())
            }
            None => {}
        }
        if self.unavailable.is_none() && !self.has_broker {
            fixes.push(
                "The broker needs a seccomp listener, of which a process can have one. In WSL 2, leave \
                 networkingMode=mirrored out of .wslconfig. It also needs kernel.yama.ptrace_scope to be 0 or 1."
                    .to_owned(),
            );
        }
        fixes.extend(self.no_network.map(|obstacle| obstacle.fix(program)));
        fixes
    }
}
