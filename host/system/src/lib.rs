//! The one way in which the host's crates do each of these things. It knows no plugin, and apps do not use it.
//!
//! | Module | Does |
//! |---|---|
//! | `files`, `replace`, `stamp` | makes private files; replaces one in one step; tells whether one has changed |
//! | `home`, `digest` | reads `~`; hashes |
//! | [`locks`] | waits in a way that survives a panic and a `fork` |
//! | `http` | makes an HTTP client, and tells which addresses are this machine's |
//! | `variables`, `secrets` | finds each `${NAME}` in a text; tells which names stand for secrets |
//! | `causes` | prints an error with its causes |

mod causes;
mod digest;
mod files;
mod home;
mod http;
pub mod locks;
mod replace;
mod secrets;
mod stamp;
mod variables;

pub use self::causes::with_causes;
pub use self::digest::sha256;
pub use self::files::{append_privately, create_new, entries_of, open_for_locking, private_folder};
pub use self::home::expand_home;
pub use self::http::{client_for, is_loopback, is_secure};
pub use self::replace::{Access, replace_file, sync_folder};
pub use self::secrets::{has_a_secret_word, is_harmless_in_a_query, is_secret_field, looks_random, looks_secret};
pub use self::stamp::Stamp;
pub use self::variables::{Piece, is_variable_name, pieces, variables_in};
