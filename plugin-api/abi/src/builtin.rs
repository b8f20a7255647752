//! A plugin that is compiled into the app.
#![allow(unsafe_code, reason = "a built-in makes the same promises as a loaded library")]

use std::sync::Arc;

use serde_json::Value;

use crate::Manifest;
use crate::tables::{HostTable, Reply, Toolkit};

type Create = dyn Fn(&'static HostTable, &[u8], Reply) -> Toolkit + Send + Sync;

/// A plugin that is compiled into the app. The SDK makes one; a host's builder takes it.
///
/// It is called through the same tables as a loaded library, so the two behave alike.
#[derive(Clone)]
pub struct Builtin {
    manifest: Manifest,
    settings_schema: Option<Value>,
    create: Arc<Create>,
}

impl Builtin {
    /// # Safety
    /// `create` must keep the contract of `create_tools`.
    pub unsafe fn new(
        manifest: Manifest,
        settings_schema: Option<Value>,
        create: impl Fn(&'static HostTable, &[u8], Reply) -> Toolkit + Send + Sync + 'static,
    ) -> Self {
        Self { manifest, settings_schema, create: Arc::new(create) }
    }

    /// What a library would have embedded.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// The JSON Schema of its settings.
    pub fn settings_schema(&self) -> Option<&Value> {
        self.settings_schema.as_ref()
    }

    /// Makes a toolkit.
    ///
    /// # Safety
    /// The caller must keep the host's side of the contract of `create_tools`.
    pub unsafe fn create(&self, host: &'static HostTable, setup: &[u8], failure: Reply) -> Toolkit {
        (self.create)(host, setup, failure)
    }
}

impl std::fmt::Debug for Builtin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Builtin").field(&self.manifest.name).finish()
    }
}
