//! The audit file: one line of JSON for each call.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime};

use serde_json::{Map, Value, json};
use toolbay_abi::message::CallContext;

use crate::settings::{Secrets, looks_secret};
use crate::{CallResult, Error, Failure, os};
use toolbay_schema::suggest::shorten;

const LONGEST_TEXT: usize = 1024;
const MOST_ITEMS: usize = 100;

pub(crate) struct Audit {
    path: PathBuf,
    secrets: Secrets,
}

impl Audit {
    pub(crate) fn open(path: &Path, secrets: Secrets) -> Result<Self, Error> {
        let opened = path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| os::append_privately(path));
        opened.map_err(Error::io("open the audit file", path))?;
        Ok(Self { path: path.to_owned(), secrets })
    }

    pub(super) fn begin(&self, tool: &str, toolkit: Option<&str>, context: &CallContext) -> Record<'_> {
        let line = json!({
            "time": humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
            "tool": self.clean(&json!(tool)),
            "toolkit": toolkit,
            "id": context.call_id,
            "user": context.user,
            "conversation": context.conversation,
            "arguments": null,
            "outcome": Failure::Cancelled.name(),
            "cached": false,
        });
        Record { audit: self, line: line.into(), began: Instant::now() }
    }

    fn clean(&self, value: &Value) -> Value {
        let more = |count: usize| count.checked_sub(MOST_ITEMS + 1).map(|more| format!("… {} more", more + 1));
        match value {
            Value::String(text) => shorten(&self.secrets.hidden(text.clone()), LONGEST_TEXT).into(),
            Value::Array(items) => items
                .iter()
                .take(MOST_ITEMS)
                .map(|item| self.clean(item))
                .chain(more(items.len()).map(Value::from))
                .collect(),
            Value::Object(object) => {
                let clean = |(name, value): (&String, &Value)| {
                    (
                        shorten(&self.secrets.hidden(name.clone()), LONGEST_TEXT),
                        if looks_secret(name) { json!("[hidden]") } else { self.clean(value) },
                    )
                };
                object
                    .iter()
                    .take(MOST_ITEMS)
                    .map(clean)
                    .chain(more(object.len()).map(|note| (note, Value::Null)))
                    .collect::<Map<_, _>>()
                    .into()
            }
            other => other.clone(),
        }
    }
}

/// Written on drop, so that a call whose future is dropped is on record too.
pub(super) struct Record<'a> {
    audit: &'a Audit,
    line: std::sync::Mutex<Value>,
    began: Instant,
}

impl Record<'_> {
    pub(super) fn arguments(&self, arguments: &Value) {
        crate::runtime::lock(&self.line)["arguments"] = self.audit.clean(arguments);
    }

    pub(super) fn end(self, result: &CallResult) {
        let mut line = crate::runtime::lock(&self.line);
        (line["outcome"], line["cached"]) = (result.outcome().into(), result.is_cached.into());
    }
}

impl Drop for Record<'_> {
    fn drop(&mut self) {
        let mut line = crate::runtime::lock(&self.line);
        line["ms"] = (self.began.elapsed().as_micros() as f64 / 1000.0).into();
        // Opened for each line, so that the file can be rotated; one append keeps processes from mixing lines.
        let written =
            os::append_privately(&self.audit.path).and_then(|mut file| file.write_all(format!("{line}\n").as_bytes()));
        if let Err(error) = written {
            tracing::error!("cannot write the audit file {}: {error}", self.audit.path.display());
        }
    }
}
