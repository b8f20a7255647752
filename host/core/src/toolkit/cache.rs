//! One toolkit's recent results. A new version or new settings make a new toolkit, and so an empty cache.

use std::hash::RandomState;
use std::sync::Arc;
use std::time::{Duration, Instant};

use lru::LruCache;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use toolbay_abi::ToolResult;
use toolbay_abi::message::CallContext;
use toolbay_system::locks::Mutex;

use crate::model::ViewRules;

/// What an entry costs beyond its result.
const OVERHEAD: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct CacheKey([u8; 32]);

impl CacheKey {
    /// Covers all that the tool can see but the call's id, whatever the order of keys. The `view` decides which
    /// other tools it can call.
    pub(crate) fn new(tool: &str, arguments: &Value, context: &CallContext, view: Option<&ViewRules>) -> Self {
        let filters = view.map(|view| &view.filters);
        let mut all = json!([tool, arguments, context.user, context.conversation, context.values, filters]);
        all.sort_all_objects();
        Self(Sha256::digest(all.to_string()).into())
    }
}

/// Shared by a toolkit's tools.
pub(super) struct Cache {
    /// In bytes.
    limit: usize,
    contents: Mutex<Contents>,
}

struct Contents {
    entries: LruCache<CacheKey, Entry, RandomState>,
    bytes: usize,
}

struct Entry {
    result: ToolResult,
    made: Instant,
    bytes: usize,
}

impl Cache {
    pub(super) fn new(limit: usize) -> Self {
        let entries = LruCache::unbounded_with_hasher(RandomState::new());
        Self { limit, contents: Mutex::new(Contents { entries, bytes: 0 }) }
    }
}

/// One tool's use of its toolkit's cache.
pub(crate) struct ToolCache {
    cache: Arc<Cache>,
    lifetime: Duration,
}

impl ToolCache {
    pub(super) fn new(cache: &Arc<Cache>, lifetime: Duration) -> Self {
        Self { cache: Arc::clone(cache), lifetime }
    }

    pub(crate) fn get(&self, key: CacheKey) -> Option<ToolResult> {
        let mut contents = self.cache.contents.lock();
        let entry = contents.entries.get(&key)?;
        if entry.made.elapsed() < self.lifetime { Some(entry.result.clone()) } else { None }
    }

    pub(crate) fn put(&self, key: CacheKey, result: &ToolResult) {
        let bytes = OVERHEAD + serde_json::to_vec(result).map_or(0, |json| json.len());
        if bytes > self.cache.limit {
            return;
        }
        let mut contents = self.cache.contents.lock();
        contents.bytes += bytes;
        if let Some(replaced) = contents.entries.put(key, Entry { result: result.clone(), made: Instant::now(), bytes })
        {
            contents.bytes -= replaced.bytes;
        }
        while contents.bytes > self.cache.limit
            && let Some((_, oldest)) = contents.entries.pop_lru()
        {
            contents.bytes -= oldest.bytes;
        }
    }
}
