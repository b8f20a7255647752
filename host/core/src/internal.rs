//! What the other Toolbay crates need beyond the API, of which this is no part.

pub use crate::installed::*;
pub use crate::linger::linger as spin_wait;
pub use crate::load::inspect::NO_FACTORY;
pub use crate::load::library::{Exports, open_plugin};
pub use crate::load::plugin_at;
pub use crate::os::take_streams;
