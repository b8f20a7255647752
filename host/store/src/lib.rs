//! Signs, publishes and installs Toolbay plugins. All of it blocks.
//!
//! ```no_run
//! use toolbay::{Host, Root};
//! use toolbay_store::{Options, Store};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! toolbay::run_worker_if_asked();
//! let store = Store::new(Root::at(".")?, Host::builder).on_question(|question| {
//!     eprintln!("{question}");
//!     question.is_routine()
//! });
//! let mut options = Options::default();
//! options.signer = Some("author.pub".into());
//! println!("{}", store.install("oci://registry.example/tools/notes:1", &options)?.name);
//! # Ok(())
//! # }
//! ```
//!
//! | Module | Does |
//! |---|---|
//! | `store` | the operations: install, update, restore, roll back, remove, inspect, search and import |
//! | `question` | what an operation asks a person |
//! | `source` | gets a plugin from a path, a URL, a registry or a crate |
//! | `name`, `bundled`, `index` | find a plugin by its name: among those that come with Toolbay, or in an index |
//! | `import` | turns an MCP client's settings, or a Python file, into tables of the `mcp` plugin |
//! | `servers` | fetches MCP servers from npm and PyPI into the store that all roots share |
//! | `clients` | knows each client's file, for `import` and `connect` |
//! | `project`, `scripts` | read a project in Python or TypeScript; build it into a plugin's folder |
//! | `formats` | reads and edits others' JSON, TOML and YAML |
//! | `candidate` | describes a fetched plugin without running it |
//! | `consent` | completes the settings that decide its grants, for the question |
//! | `trial` | runs it as it would be installed |
//! | `configure` | edits the settings for it |
//! | `guess`, `env_file` | tell which values may be secrets; keep those in `.env` |
//! | `transaction` | changes a root in one step |
//! | `lock_text` | writes the lock file |
//! | `version` | compares two versions |
//! | `package`, `pack`, `unpack` | the format of a package; write one; read one |
//! | `keys` | signs, and checks signatures |
//! | `plugin_folder` | lists, inspects and copies a plugin's files |
//! | `files` | writes a file so that it survives a crash |
//! | `error` | why an operation failed |

mod bundled;
mod candidate;
#[doc(hidden)]
pub mod clients;
mod configure;
mod consent;
mod env_file;
mod error;
mod files;
mod formats;
mod guess;
mod import;
mod index;
mod keys;
mod lock_text;
mod name;
mod pack;
mod package;
mod plugin_folder;
mod project;
mod question;
mod scripts;
mod servers;
mod source;
mod store;
mod transaction;
mod trial;
mod unpack;
mod version;

pub use self::candidate::Description;
pub use self::error::Error;
#[doc(hidden)]
pub use self::index::{Listed, write_index};
pub use self::keys::SigningKey;
pub use self::pack::pack;
#[doc(hidden)]
pub use self::project::is_a_scripted_project;
pub use self::question::{Question, Setting};
#[doc(hidden)]
pub use self::scripts::ScriptBuilder;
#[doc(hidden)]
pub use self::servers::Unused;
#[doc(hidden)]
pub use self::source::build::cargo_library;
pub use self::source::push::{push, push_with_caution};
#[doc(hidden)]
pub use self::store::{Available, Imported, Outcome};
pub use self::store::{Options, Store};
