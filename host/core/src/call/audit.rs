//! The audit file: one line of JSON for each call.
//!
//! A request that a server turns away with 401 or 429 is no call, and has no line.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Instant, SystemTime};

use serde_json::{Map, Value, json};
use toolbay_abi::message::CallContext;
use toolbay_root::{Error, Secrets};
use toolbay_schema::suggest::shorten;
use toolbay_system::locks::Mutex;
use toolbay_system::{append_privately, looks_secret};

use crate::model::{CallResult, Failure};
use crate::os;

const LONGEST_TEXT: usize = 1024;
const MOST_ITEMS: usize = 100;

pub(crate) struct Audit {
    path: PathBuf,
    secrets: Secrets,
}

impl Audit {
    pub(crate) fn open(path: &Path, secrets: Secrets) -> Result<Self, Error> {
        open_to_append(path).map_err(Error::io("open the audit file", path))?;
        Ok(Self { path: path.to_owned(), secrets })
    }

    /// The file is opened for each line, so that it can be rotated. One write keeps processes from mixing lines.
    fn append(&self, line: &Value) -> io::Result<()> {
        let mut file = open_to_append(&self.path)?;
        // Without the lock, a line that another process is writing would look like half a line.
        os::lock_for_a_moment(&file);
        let start = if self.ends_in_half_a_line().unwrap_or(false) { "\n" } else { "" };
        file.write_all(format!("{start}{line}\n").as_bytes())
    }

    /// A full disk or a crash leaves one. Reading a pipe or a terminal would take its input, so that is not tried.
    fn ends_in_half_a_line(&self) -> io::Result<bool> {
        if !self.path.is_file() {
            return Ok(false);
        }
        let mut file = File::open(&self.path)?;
        let mut last = [0];
        file.seek(SeekFrom::End(-1))?;
        file.read_exact(&mut last)?;
        Ok(last != *b"\n")
    }

    fn clean_text(&self, text: &str) -> String {
        shorten(&self.secrets.hidden(text.to_owned()), LONGEST_TEXT)
    }

    /// A copy without secrets, and with what is long cut short.
    fn clean(&self, value: &Value) -> Value {
        let more = |count: usize| format!("… {} more", count - MOST_ITEMS);
        match value {
            Value::String(text) => self.clean_text(text).into(),
            Value::Array(items) => {
                let mut cleaned: Vec<Value> = items.iter().take(MOST_ITEMS).map(|item| self.clean(item)).collect();
                if items.len() > MOST_ITEMS {
                    cleaned.push(more(items.len()).into());
                }
                cleaned.into()
            }
            Value::Object(object) => {
                let mut cleaned = Map::new();
                for (name, value) in object.iter().take(MOST_ITEMS) {
                    let value = if looks_secret(name) { json!("[hidden]") } else { self.clean(value) };
                    cleaned.insert(self.clean_text(name), value);
                }
                if object.len() > MOST_ITEMS {
                    cleaned.insert(more(object.len()), Value::Null);
                }
                cleaned.into()
            }
            other => other.clone(),
        }
    }
}

/// Its folder may be missing, at the start or after a rotation.
fn open_to_append(path: &Path) -> io::Result<File> {
    match (append_privately(path), path.parent()) {
        (Err(error), Some(folder)) if error.kind() == io::ErrorKind::NotFound => {
            std::fs::create_dir_all(folder)?;
            append_privately(path)
        }
        (opened, _) => opened,
    }
}

/// Written on drop, so that a call whose future is dropped is on record too.
pub(super) struct AuditLine(Arc<Entry>);

/// It lasts until the tool has ended, which may be long after its caller gave up.
pub(super) struct Entry {
    audit: Arc<Audit>,
    fields: Mutex<Value>,
    began: Instant,
    has_succeeded: AtomicBool,
}

impl AuditLine {
    pub(super) fn begin(audit: Arc<Audit>, tool: &str, toolkit: Option<&str>, context: &CallContext) -> Self {
        let fields = json!({
            "time": humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
            "tool": audit.clean_text(tool),
            "toolkit": toolkit,
            "id": context.call_id,
            "user": context.user,
            "conversation": context.conversation,
            "arguments": null,
            "outcome": Failure::Cancelled.name(),
            "cached": false,
        });
        Self(Arc::new(Entry { audit, fields: Mutex::new(fields), began: Instant::now(), has_succeeded: false.into() }))
    }

    pub(super) fn entry(&self) -> &Arc<Entry> {
        &self.0
    }

    pub(super) fn set_arguments(&self, arguments: &Value) {
        self.0.fields.lock()["arguments"] = self.0.audit.clean(arguments);
    }

    pub(super) fn set_outcome(&self, result: &CallResult) {
        let mut fields = self.0.fields.lock();
        fields["outcome"] = result.outcome().into();
        fields["cached"] = result.is_cached().into();
    }
}

impl Drop for AuditLine {
    fn drop(&mut self) {
        self.0.write();
    }
}

impl Entry {
    pub(super) fn note_success(&self) {
        self.has_succeeded.store(true, Ordering::Relaxed);
    }

    fn write(&self) {
        let mut fields = self.fields.lock();
        fields["ms"] = (self.began.elapsed().as_micros() as f64 / 1000.0).into();
        if let Err(error) = self.audit.append(&fields) {
            tracing::error!("cannot write the audit file {}: {error}", self.audit.path.display());
        }
    }
}

/// A tool that did its work after all gets a second line, as its caller was told that it had not.
impl Drop for Entry {
    fn drop(&mut self) {
        let fields = self.fields.get_mut();
        let was_given_up = [Failure::Timeout, Failure::Cancelled].iter().any(|it| fields["outcome"] == it.name());
        if was_given_up && *self.has_succeeded.get_mut() {
            fields["outcome"] = "ok".into();
            fields["late"] = true.into();
            self.write();
        }
    }
}
