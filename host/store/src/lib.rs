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
//! | `store`, `question` | the operations, and what they ask a person |
//! | `source`, `candidate` | get a plugin from where it is, and describe it without running it |
//! | `trial`, `configure` | run it as it would be installed; edit the settings for it |
//! | `transaction` | change a root in one step |
//! | `package`, `unpack`, `keys` | write a package, read one, and sign |

mod candidate;
mod configure;
mod error;
mod keys;
mod package;
mod question;
mod source;
mod store;
mod transaction;
mod trial;
mod unpack;

pub use self::candidate::Description;
pub use self::error::Error;
pub use self::keys::SigningKey;
pub use self::package::pack;
pub use self::question::{Question, Setting};
#[doc(hidden)]
pub use self::source::build::cargo_library;
pub use self::source::oci::push;
pub use self::store::{Options, Store};
