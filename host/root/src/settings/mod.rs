//! `.toolbay/config.toml`.
//!
//! `read` turns its text into `values`. It takes each key as an `entry` of the right type, in which
//! `variables` fills in `${NAME}`. A `section` is a table that a front end reads.

mod ceiling;
mod entry;
mod read;
mod section;
mod values;
mod variables;

pub use self::ceiling::{beyond_ceiling, check_files_under_ceiling, check_no_link, leads_out_of};
pub(crate) use self::read::read_for_showing;
pub use self::read::{raw_section, read, section};
pub use self::section::Section;
pub use self::values::{ChangedTools, Controls, Settings, ToolkitSettings};
pub use self::variables::{expand, variables_in_file, variables_named};
