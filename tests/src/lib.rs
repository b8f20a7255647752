//! What the end-to-end tests share. All of it is real: built libraries, the
//! `toolbay` binary, and servers on loopback.
//!
//! | Module | Holds |
//! |---|---|
//! | `scratch` | a root folder for one test, and hosts and commands in it |
//! | `build` | the paths of built libraries and binaries; the C compiler |
//! | `process` | a program's output, or a running process |
//! | `mcp` | clients of `toolbay serve` |
//! | `web`, [`provider`] | a web server; a scripted model provider on one |
#![allow(missing_docs, clippy::unwrap_used, reason = "test support")]

mod build;
mod mcp;
mod process;
pub mod provider;
mod scratch;
mod web;

use std::time::{Duration, Instant};

pub use self::build::{binary, cc, library, workspace};
pub use self::mcp::{HttpServer, Stdio, stateless};
pub use self::process::{Ran, Started};
pub use self::scratch::Scratch;
pub use self::web::{Reply, Seen, Web};

/// The Rust examples in the manual are compiled.
#[cfg(doctest)]
#[doc = include_str!(concat!(env!("TOOLBAY_MANUAL"), "/README.md"))]
#[doc = include_str!(concat!(env!("TOOLBAY_MANUAL"), "/docs/toolkits.md"))]
#[doc = include_str!(concat!(env!("TOOLBAY_MANUAL"), "/docs/porting.md"))]
#[doc = include_str!(concat!(env!("TOOLBAY_MANUAL"), "/docs/extending.md"))]
struct Manual;

/// Far more than anything should take. Tests wait for events, and never judge speed.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// Polls until `holds` is true, and panics with `what` after [`PATIENCE`].
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Asserts that a text holds each of some parts.
#[macro_export]
macro_rules! assert_has {
    ($text:expr, $($part:expr),+ $(,)?) => {{
        let text = $text.to_string();
        $(assert!(text.contains(&$part.to_string()), "expected {:?} in: {text}", $part);)+
    }};
}

/// A runner for a property test. It is seeded, so that a failure repeats.
pub fn properties(cases: u32) -> proptest::test_runner::TestRunner {
    use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
    let config = Config { cases, failure_persistence: None, ..Config::default() };
    TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha))
}

/// The processes whose command line holds `marker`.
pub fn processes_with(marker: &str) -> Vec<u32> {
    let entries = std::fs::read_dir("/proc").unwrap().flatten();
    let has_marker = |entry: &std::fs::DirEntry| {
        std::fs::read(entry.path().join("cmdline")).is_ok_and(|line| String::from_utf8_lossy(&line).contains(marker))
    };
    entries.filter(has_marker).filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}
