//! An app for the fixture `extension` to extend.

use std::convert::Infallible;
use std::sync::{Mutex, mpsc};

use serde_json::Value;
use toolbay::HostBuilder;
use toolbay_tests::{PATIENCE, Scratch};

/// All that it asks for but `state`, which a host in this process would keep in the real home folder.
pub const ALL: &str = r#"services = ["note", "orders.*"], tools = ["*"], events = ["order.*"]"#;

/// Adds the fixture with this `allow`, in every mode.
pub fn extension<'a>(s: &'a Scratch, allow: &str, table: &str) -> &'a Scratch {
    s.plugin("extension");
    extension_table(s, allow, table)
}

/// Replaces the settings.
pub fn extension_table<'a>(s: &'a Scratch, allow: &str, table: &str) -> &'a Scratch {
    s.settings(format!("[toolkits.extension]\nisolation = \"{}\"\nallow = {{ {allow} }}\n{table}\n", s.mode))
}

/// What the fixture has sent to the service `note`.
pub struct Notes(Mutex<mpsc::Receiver<Value>>);

impl Notes {
    /// `before` runs inside the service, and may hold it up.
    pub fn on(builder: HostBuilder, before: impl Fn(&Value) + Send + Sync + 'static) -> (HostBuilder, Self) {
        let (sender, notes) = mpsc::channel();
        let note = move |_, note: Value| {
            before(&note);
            let _ = sender.send(note);
            Ok::<(), Infallible>(())
        };
        (builder.service_blocking("note", note), Self(Mutex::new(notes)))
    }

    #[track_caller]
    pub fn next(&self) -> Value {
        self.0.lock().unwrap().recv_timeout(PATIENCE).unwrap()
    }
}

pub fn noting(s: &Scratch) -> (HostBuilder, Notes) {
    Notes::on(s.builder(), |_| {})
}
