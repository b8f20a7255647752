//! One toolkit's recent results. A new version or new settings make a new toolkit, and so an empty cache.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use lru::LruCache;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use toolbay_abi::ToolResult;
use toolbay_abi::message::CallContext;

use crate::runtime::lock;

/// What an entry costs beyond its result.
const OVERHEAD: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key([u8; 32]);

impl Key {
    /// Covers all that the tool can see but the call's id, whatever the order of keys.
    pub(super) fn new(tool: &str, arguments: &Value, context: &CallContext) -> Self {
        let mut all = json!([tool, arguments, context.user, context.conversation, context.values]);
        all.sort_all_objects();
        Self(Sha256::digest(all.to_string()).into())
    }
}

struct Entry {
    result: ToolResult,
    made: Instant,
    bytes: usize,
}

pub(crate) struct Cache {
    limit: usize,
    /// With the sum of their sizes.
    entries: Mutex<(LruCache<Key, Entry, std::hash::RandomState>, usize)>,
}

impl Cache {
    pub(crate) fn new(limit: usize) -> Self {
        Self { limit, entries: Mutex::new((LruCache::unbounded_with_hasher(Default::default()), 0)) }
    }

    pub(super) fn get(&self, key: Key, lifetime: Duration) -> Option<ToolResult> {
        lock(&self.entries)
            .0
            .get(&key)
            .filter(|entry| entry.made.elapsed() < lifetime)
            .map(|entry| entry.result.clone())
    }

    pub(super) fn put(&self, key: Key, result: &ToolResult) {
        let bytes = OVERHEAD + serde_json::to_vec(result).map_or(0, |json| json.len());
        if bytes > self.limit {
            return;
        }
        let (entries, total) = &mut *lock(&self.entries);
        *total += bytes;
        *total -=
            entries.put(key, Entry { result: result.clone(), made: Instant::now(), bytes }).map_or(0, |old| old.bytes);
        while *total > self.limit
            && let Some((_, oldest)) = entries.pop_lru()
        {
            *total -= oldest.bytes;
        }
    }
}
