//! The binary interface between a Toolbay host and its plugins.
//!
//! Authors of Rust plugins use `toolbay-plugin`, and apps use `toolbay`; both are built on this
//! crate. `include/toolbay.h` ([`HEADER`]) is the specification.
//!
//! | Module | Holds |
//! |---|---|
//! | [`tables`] | the frozen `#[repr(C)]` tables |
//! | [`symbols`] | the names that a plugin exports |
//! | [`message`] | the JSON that travels beside calls: set-up, context, and each named message |
//! | the root | the JSON that describes a plugin, its tools and their results; [`Builtin`] |
//! | `host` | with the feature of that name, the safe wrapper through which Toolbay's own hosts call a plugin |
//!
//! The host compares a Rust plugin's layout by abi_stable. That covers crate, type and field names, and rejects a table
//! that has gained a field. This is why the tables cannot grow. A host ignores the layout symbols of other abi_stable
//! versions. Toolbay does not use abi_stable's own loader, which returns the first plugin that it loaded for every
//! later path, and rejects old plugins in new hosts.

mod builtin;
mod content;
mod definition;
#[cfg(feature = "host")]
#[doc(hidden)]
pub mod host;
#[doc(hidden)]
pub mod json_text;
#[cfg(feature = "layout")]
#[doc(hidden)]
pub mod layout;
mod manifest;
pub mod message;
#[doc(hidden)]
pub mod names;
#[doc(hidden)]
pub mod pattern;
mod reply;
mod result;
pub mod tables;

pub use builtin::Builtin;
pub use content::{Content, Extra, Link, Resource};
pub use definition::{Annotations, Definitions, Features, ToolDefinition};
pub use manifest::{Manifest, Permissions};
pub use reply::Answer;
pub use result::ToolResult;

/// The ABI's major version, which a manifest states.
pub const ABI: u32 = 1;

/// The text of `toolbay.h`.
pub const HEADER: &str = include_str!("../include/toolbay.h");

/// How the text of a result begins when its tool has panicked.
#[doc(hidden)]
pub const PANICKED: &str = "The tool panicked";

/// The names under which a host finds the parts of a plugin.
pub mod symbols {
    /// The factory, a [`CreateFn`](crate::tables::CreateFn).
    pub const CREATE: &str = "create_tools";
    /// The optional [`SettingsSchemaFn`](crate::tables::SettingsSchemaFn).
    pub const SETTINGS_SCHEMA: &str = "toolbay_settings_schema";
    /// A Rust plugin's optional layout. A host ignores those of other abi_stable versions.
    pub const LAYOUT: &str = "toolbay_layout_abi_stable_0_11_3";
    /// The manifest's section in ELF and PE files.
    pub const MANIFEST_SECTION: &str = ".toolbay";
    /// The manifest's section in Mach-O files.
    pub const MANIFEST_SECTION_MACH_O: &str = "__toolbay";
}

/// Keeps a flag that is off out of the JSON.
fn is_false(flag: &bool) -> bool {
    !flag
}
