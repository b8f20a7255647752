//! The smallest useful plugin.

use toolbay_plugin::prelude::*;

/// Add two integers.
#[tool(inline, read_only, open_world = false)]
fn add(a: i64, b: i64) -> Result<i64> {
    a.checked_add(b).context("the sum does not fit in 64 bits")
}

export!(name = "math", tools = [add]);
