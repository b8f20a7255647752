//! A plugin's code, before any toolkit is made of it.
#![allow(unsafe_code, reason = "calls a plugin's exports")]

use std::sync::Arc;

use super::inbox::Link;
use super::replies::Replies;
use super::{Breach, CreateError, Inbox, OwnedAnswer, Toolkit};
use crate::tables::{Bytes, CreateFn, SettingsSchemaFn};
use crate::{Answer, Builtin, symbols};

/// Code that keeps the plugin's side of the ABI: a loaded library, or a [`Builtin`].
#[derive(Clone)]
pub struct Plugin {
    code: Code,
    replies: Replies,
}

#[derive(Clone)]
enum Code {
    Builtin(Box<Builtin>),
    Library { create: CreateFn, settings_schema: Option<SettingsSchemaFn> },
}

impl From<Builtin> for Plugin {
    fn from(builtin: Builtin) -> Self {
        Self { code: Code::Builtin(Box::new(builtin)), replies: Replies::default() }
    }
}

impl Plugin {
    /// # Safety
    /// These must be the exports of a plugin for this ABI, in a library that is never unloaded.
    pub unsafe fn from_exports(create: CreateFn, settings_schema: Option<SettingsSchemaFn>) -> Self {
        Self { code: Code::Library { create, settings_schema }, replies: Replies::default() }
    }

    /// From now on, notices each answer that comes on the wrong thread, too late or twice. Every reply is
    /// then leaked, so this suits a short check.
    #[must_use]
    pub fn strict(self) -> Self {
        Self { replies: Replies::strict(), ..self }
    }

    /// Fails if this plugin is [`strict`](Self::strict), and it or one of its toolkits has answered once too often.
    pub fn check_answers(&self) -> Result<(), Breach> {
        self.replies.extra_answer().map_or(Ok(()), Err)
    }

    /// Asks for the JSON Schema of its settings; `None` if it has no such export.
    pub fn settings_schema(&self) -> Result<Option<OwnedAnswer>, Breach> {
        match &self.code {
            Code::Builtin(builtin) => {
                let json = builtin.settings_schema().map(ToString::to_string);
                Ok(json.map(|json| OwnedAnswer::new(Answer::ok(json.as_bytes()))))
            }
            Code::Library { settings_schema: None, .. } => Ok(None),
            Code::Library { settings_schema: Some(export), .. } => {
                // SAFETY: the export needs no toolkit, and answers before it returns.
                let ask = |reply| unsafe { export(reply) };
                self.replies.now(symbols::SETTINGS_SCHEMA, ask, OwnedAnswer::new).map(Some)
            }
        }
    }

    /// Makes a toolkit from the JSON of a [`Setup`](crate::message::Setup). Its messages go to `inbox`.
    pub fn create(&self, setup: &[u8], inbox: Arc<dyn Inbox>) -> Result<Toolkit, CreateError> {
        let link = Link::open(inbox);
        let mut made = None;
        let create = |failure| {
            // SAFETY: the table lives for ever, and the set-up and the reply until this returns.
            made = Some(unsafe {
                match &self.code {
                    Code::Builtin(builtin) => builtin.create(link.table(), setup, failure),
                    Code::Library { create, .. } => create(link.table(), Bytes::new(setup), failure),
                }
            });
        };
        let failure = self.replies.now(symbols::CREATE, create, |answer| String::from_utf8_lossy(answer.json).into());

        let Some(made) = made.filter(|made| !made.vtable.is_null()) else {
            link.close(|| {});
            return Err(failure.map_or_else(CreateError::Breach, CreateError::Refused));
        };
        if failure != Err(Breach::NoAnswer(symbols::CREATE)) {
            self.replies.note_extra_answer(symbols::CREATE);
        }
        // SAFETY: `create_tools` made it with this link's table, and its vtable is not null.
        Ok(unsafe { Toolkit::new(made, link, self.replies.clone()) })
    }
}
