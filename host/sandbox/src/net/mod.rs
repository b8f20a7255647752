//! Where connections may go.
//!
//! `reach` holds the rules, and `upstream` the machine's own proxy; the host's HTTP service follows both too. A sandbox
//! has no route to anywhere: its programs connect to listeners that the keeper serves from outside.
//!
//! | Module | Does |
//! |---|---|
//! | `routes` | gives each name an address, and remembers where each connection was meant to go |
//! | `serve` | accepts connections, and answers questions for names |
//! | `proxy` | checks and passes on plain HTTP, and CONNECT |
//! | `exit` | connects to a server that is granted |

#[cfg(target_os = "linux")]
mod exit;
#[cfg(target_os = "linux")]
mod proxy;
mod reach;
#[cfg(target_os = "linux")]
mod routes;
#[cfg(target_os = "linux")]
mod serve;
mod upstream;

#[cfg(target_os = "linux")]
pub(crate) use self::exit::Exit;
pub use self::reach::{InvalidNetGrant, Reach, is_under};
#[cfg(target_os = "linux")]
pub(crate) use self::routes::{NAME_SERVER, Purpose, Routes, address_of_name};
#[cfg(target_os = "linux")]
pub(crate) use self::serve::{Listener, serve};
pub use self::upstream::Upstream;
