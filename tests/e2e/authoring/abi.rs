//! The frozen tables. A failure here means that plugins in the wild would break.

use std::mem::offset_of;

use serde_json::json;
use toolbay_abi::tables::{Bytes, Call, ERROR, HostTable, OK, Reply, Toolkit, UNKNOWN, Vtable};
use toolbay_abi::{ABI, symbols};
use toolbay_tests::{Ran, Scratch, assert_has, cc, eventually, library};

use crate::cause;

/// Pins each size and offset in Rust, and gives the same as assertions for a C compiler.
macro_rules! pin {
    ($($rust:ident as $c:literal, $size:literal { $($field:ident: $offset:literal),+ })+) => {{
        let mut c = String::new();
        $(
            assert_eq!((size_of::<$rust>(), align_of::<$rust>()), ($size, 8), $c);
            c += &format!("_Static_assert(sizeof({}) == {}, \"size\");\n", $c, $size);
            $(
                assert_eq!(offset_of!($rust, $field), $offset, stringify!($field));
                c += &format!("_Static_assert(offsetof({}, {}) == {}, \"offset\");\n", $c, stringify!($field), $offset);
            )+
        )+
        c
    }};
}

#[test]
fn the_header_and_rust_agree_on_the_frozen_tables() {
    let mut c = pin! {
        Bytes as "toolbay_bytes", 16 { ptr: 0, len: 8 }
        Reply as "toolbay_reply", 16 { data: 0, send: 8 }
        HostTable as "toolbay_host", 16 { state: 0, request: 8 }
        Call as "toolbay_call", 56 { handle: 0, tool: 8, arguments: 24, context: 40 }
        Vtable as "toolbay_vtable", 48 { definitions: 0, execute: 8, execute_async: 16, cancel: 24, request: 32, destroy: 40 }
        Toolkit as "toolbay_toolkit", 16 { state: 0, vtable: 8 }
    };
    assert_eq!([ABI, OK, ERROR, UNKNOWN], [1, 0, 1, 2]);
    c += "_Static_assert(TOOLBAY_ABI == 1 && TOOLBAY_OK == 0 && TOOLBAY_ERROR == 1 && TOOLBAY_UNKNOWN == 2, \"numbers\");\n";

    // Each slot's Rust type, spelt in C, must be the header's.
    fn of<S, T>(_: fn(S) -> T) -> String {
        let rust = std::any::type_name::<T>().replace("toolbay_abi::tables::", "toolbay_").to_lowercase();
        let parameters =
            rust.split_once("fn(").unwrap().1.split_once(')').unwrap().0.replace("*mut core::ffi::c_void", "void *");
        format!(
            "void (*)({})",
            parameters
                .replace("*const toolbay_call", "const toolbay_call *")
                .replace("u32", "uint32_t")
                .replace("u64", "uint64_t")
        )
    }
    for (table, slot, rust) in [
        ("reply", "send", of(|table: Reply| table.send)),
        ("host", "request", of(|table: HostTable| table.request)),
        ("vtable", "definitions", of(|table: Vtable| table.definitions)),
        ("vtable", "execute", of(|table: Vtable| table.execute)),
        ("vtable", "execute_async", of(|table: Vtable| table.execute_async)),
        ("vtable", "cancel", of(|table: Vtable| table.cancel)),
        ("vtable", "request", of(|table: Vtable| table.request)),
        ("vtable", "destroy", of(|table: Vtable| table.destroy)),
    ] {
        c += &format!("_Static_assert(_Generic(((toolbay_{table} *)0)->{slot}, {rust}: 1, default: 0), \"{slot}\");\n");
    }
    let scratch = Scratch::default();
    let compile = ["-xc", "-std=c11", "-pedantic", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", "-"];
    for header in [toolbay_abi::HEADER, include_str!("../../fixtures/c/v1/toolbay.h")] {
        Ran::of(scratch.program("cc").args(compile), &format!("{header}\n{c}")).exits(0);
    }
}

#[test]
fn a_rust_plugin_exports_the_frozen_names_and_no_others() {
    let listed =
        Ran::of(Scratch::default().program("nm").args(["-D", "--defined-only", "-j"]).arg(library("math")), "")
            .exits(0);
    let frozen = ["create_tools", "toolbay_layout_abi_stable_0_11_3", "toolbay_manifest", "toolbay_settings_schema"];
    assert_eq!(listed.out.lines().collect::<Vec<_>>(), frozen);
    assert_eq!([symbols::CREATE, symbols::LAYOUT, symbols::SETTINGS_SCHEMA], [frozen[0], frozen[1], frozen[3]]);
    assert_eq!([symbols::MANIFEST_SECTION, symbols::MANIFEST_SECTION_MACH_O], [".toolbay", "__toolbay"]);
}

#[test]
fn the_names_that_the_layout_check_compares_are_frozen() {
    use abi_stable::StableAbi;
    let names = [Bytes::LAYOUT, Reply::LAYOUT, HostTable::LAYOUT, Call::LAYOUT, Vtable::LAYOUT, Toolkit::LAYOUT].map(
        |layout| {
            assert_eq!(layout.package().as_str(), "toolbay-abi");
            assert!(layout.package_version().to_string().starts_with("1."));
            layout.name()
        },
    );
    assert_eq!(names, ["Bytes", "Reply", "HostTable", "Call", "Vtable", "Toolkit"]);
}

in_each_mode!(a_plugin_built_from_the_frozen_header_uses_every_slot);
fn a_plugin_built_from_the_frozen_header_uses_every_slot(s: &Scratch) {
    cc("v1/plugin.c", &s.plugin_path("frozen.so"), &[]);
    let host = s.table("frozen", "", "").table("refusing", "", "plugin = 'frozen'\nconfig.word = 'refuse'").host();
    assert_has!(cause(&host, "refusing"), "it was told to refuse");
    assert_eq!(host.catalog().instructions(), Some("frozen: Be brief."));

    let (sender, events) = std::sync::mpsc::channel();
    let echo = toolbay::Call::new("frozen_echo", json!({"a": [1]})).user("u-1");
    let result = host.run_blocking(echo.on_event(move |event| drop(sender.send(event))));
    assert_eq!((result.to_text(), &result.structured_content), ("frozen".to_owned(), &Some(json!({"a": [1]}))));
    assert_eq!(result.artifacts["context"]["user"], "u-1");
    assert_has!(format!("{:?}", Vec::from_iter(events)), "done: 1.0, total: Some(2.0)", "hello");

    // It is busy until the first has been cancelled.
    let times_out = || {
        let wait = toolbay::Call::new("frozen_wait", json!({})).timeout(std::time::Duration::from_millis(50));
        host.run_blocking(wait).failure() == Some(toolbay::Failure::Timeout)
    };
    assert!(times_out());
    eventually("the call is cancelled", times_out);
}

#[test]
fn a_rust_plugin_with_the_layout_of_version_1_loads() {
    assert_has!(cause(&Scratch::default().plugin("frozen_layout").host(), "frozen"), "its layout was accepted");
}

#[test]
fn a_plugin_with_another_layout_is_refused_before_its_factory_runs() {
    assert_has!(
        cause(&Scratch::default().plugin("foreign_layout").host(), "foreign"),
        "laid out differently",
        "rebuild"
    );
}

#[test]
fn bytes_of_a_result_that_are_not_utf8_are_replaced() {
    let result = toolbay::ToolResult::from_wire(b"{\"content\":[{\"type\":\"text\",\"text\":\"caf\xe9\"}]}");
    assert_eq!(result.unwrap().to_text(), "caf\u{fffd}");
}
