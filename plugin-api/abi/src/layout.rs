//! The abi_stable description of the tables, which a Rust plugin exports and a host compares.
#![allow(unsafe_code, reason = "reads a plugin's layout through a raw pointer")]

use std::ffi::c_void;

use abi_stable::StableAbi;
use abi_stable::abi_stability::abi_checking::check_layout_compatibility;
use abi_stable::type_layout::TypeLayout;

use crate::tables::{Bytes, HostTable, Reply, Toolkit};

/// Reaches every table. Frozen, as they are.
#[repr(C)]
#[derive(StableAbi)]
struct Exports {
    create_tools: unsafe extern "C" fn(host: *const HostTable, setup: Bytes, failure: Reply) -> Toolkit,
    settings_schema: unsafe extern "C" fn(reply: Reply),
}

/// The type of the function that a plugin exports under [`symbols::LAYOUT`](crate::symbols::LAYOUT).
pub type LayoutFn = unsafe extern "C" fn() -> *const c_void;

/// This build's layout.
pub fn layout() -> *const c_void {
    std::ptr::from_ref(Exports::LAYOUT).cast()
}

/// Compares a plugin's layout with this build's. The error is abi_stable's long report.
///
/// # Safety
/// `theirs` must be null or come from [`layout`], in a library that is never unloaded.
pub unsafe fn check(theirs: *const c_void) -> Result<(), String> {
    // SAFETY: the symbol's name pins the version of abi_stable, whose layouts are `repr(C)` statics.
    let theirs = unsafe { theirs.cast::<TypeLayout>().as_ref() }.ok_or("the layout is null")?;
    check_layout_compatibility(Exports::LAYOUT, theirs).map_err(|report| report.to_string())
}
