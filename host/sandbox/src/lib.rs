//! Confines a process to what it was granted. It knows nothing of plugins or of the host that uses it.
//!
//! The host turns [`Grants`], and the [`Places`] that it names, into a [`Policy`], and sends that to a keeper
//! process. The keeper, while it has one thread, forks: the child confines itself for good, and the keeper serves it
//! as its *broker*, which changes files and makes connections for it. Only Linux has a sandbox.
//!
//! | Module | Does |
//! |---|---|
//! | `policy`, `paths` | turn grants into real paths, and refuse those that would reach what is protected |
//! | `protected` | the host's own paths, which no grant includes |
//! | `guarded` | finds what is guarded or hidden inside the grants when a process starts |
//! | `system`, `toolchains`, `variables` | what programs need of the system, of the user's own tools, and of the environment |
//! | `snapshot` | tells when the files have changed so that a policy no longer fits |
//! | `links` | follows a path link by link |
//! | `net` | where connections may go, and the relay that makes them for programs |
//! | `linux` | enforces a policy with namespaces, mounts, Landlock, seccomp and the broker |
//! | `events` | what a process was denied, changed and reached |
//! | `machine` | what this system can enforce, and how to let it enforce more |
//! | `error` | why a process cannot be confined |

mod error;
mod events;
mod guarded;
mod identity;
mod links;
#[cfg(target_os = "linux")]
mod linux;
mod machine;
mod net;
mod paths;
mod places;
mod policy;
mod protected;
mod snapshot;
mod system;
mod toolchains;
mod variables;

pub use self::error::Error;
pub use self::events::{Denial, Event, Weight, Witness, how_to_allow};
pub use self::guarded::shared_git_folder;
pub use self::links::Trace;
#[cfg(target_os = "linux")]
pub use self::linux::{Broker, Confined, Fork, Inside, Outside, examine, fork};
#[cfg(not(target_os = "linux"))]
pub use self::machine::examine;
pub use self::machine::{Machine, Obstacle, Unavailable};
pub use self::net::{InvalidNetGrant, Reach, Upstream, is_under};
pub use self::paths::{absolute, as_grant};
pub use self::places::Places;
pub use self::policy::{Grants, Policy, Report};
pub use self::protected::Protected;
pub use self::snapshot::Snapshot;
pub use self::toolchains::{installation_of, toolchains_on_path};
