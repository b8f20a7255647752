//! What a server offers. It is kept in the toolkit's private folder, so that a host can list it without the server.

use std::collections::{BTreeMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Map;
use toolbay_plugin::files::Replacement;
use toolbay_plugin::prelude::*;
use toolbay_plugin::tracing::Level;

use crate::config::Config;
use crate::session::{Refusal, Session};

const MOST_PAGES: usize = 10_000;
const METHOD_NOT_FOUND: i32 = -32601;

/// One of MCP's lists.
#[derive(Clone, Copy)]
pub struct List {
    method: &'static str,
    /// Where a page has its items.
    pub field: &'static str,
}

impl List {
    const TOOLS: Self = Self { method: "tools/list", field: "tools" };
    pub const RESOURCES: Self = Self { method: "resources/list", field: "resources" };
    pub const TEMPLATES: Self = Self { method: "resources/templates/list", field: "resourceTemplates" };
    pub const PROMPTS: Self = Self { method: "prompts/list", field: "prompts" };

    /// The items of all its pages.
    pub async fn fetch(self, session: &Session, ctx: &Context) -> Result<Vec<Value>> {
        let mut items = Vec::new();
        let mut cursors = HashSet::new();
        let mut params = json!({});
        loop {
            let mut page = match session.request(ctx, self.method, params).await {
                Err(error) if Refusal::code_of(&error) == Some(METHOD_NOT_FOUND) => return Ok(items),
                page => page?,
            };
            let Some(Value::Array(more)) = page.get_mut(self.field) else {
                bail!("the server's answer to `{}` has no list `{}`", self.method, self.field);
            };
            items.append(more);
            // Older servers mark their last page with an empty cursor. Since 2026, it is one like any other.
            let may_be_empty = !session.server.protocol_version.has_initialize() && !cursors.contains("");
            let Some(cursor) = page["nextCursor"].as_str().filter(|cursor| may_be_empty || !cursor.is_empty()) else {
                return Ok(items);
            };
            let is_new = cursors.insert(cursor.to_owned());
            ensure!(is_new && cursors.len() < MOST_PAGES, "the server's pages of `{}` never end", self.method);
            params = json!({"cursor": cursor});
        }
    }
}

/// A tool as the server lists it.
#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub struct Listed {
    pub name: String,
    #[serde(flatten)]
    pub fields: Map<String, Value>,
}

#[derive(Clone, Default, Deserialize, PartialEq, Serialize)]
pub struct Listing {
    pub tools: Vec<Listed>,
    pub instructions: Option<String>,
    pub has_resources: bool,
    pub has_prompts: bool,
    pub has_completions: bool,
    /// The other lists that have been asked for, by their fields.
    pub lists: BTreeMap<String, Vec<Value>>,
}

impl Listing {
    pub async fn fetch(session: &Session, ctx: &Context) -> Result<Self> {
        let mut tools: Vec<Listed> = Vec::new();
        let mut names = HashSet::new();
        // Some servers have tools and do not declare them, so each is asked.
        for tool in List::TOOLS.fetch(session, ctx).await? {
            match serde_json::from_value::<Listed>(tool) {
                Ok(tool) if names.insert(tool.name.clone()) => tools.push(tool),
                Ok(tool) => ctx.log(Level::WARN, format!("the server lists `{}` twice; the first counts", tool.name)),
                Err(error) => ctx.log(Level::WARN, format!("one of the server's tools is left out: {error}")),
            }
        }
        let capabilities = &session.server.capabilities;
        Ok(Self {
            tools,
            instructions: session.server.instructions.clone().filter(|text| !text.trim().is_empty()),
            has_resources: capabilities.resources.is_some(),
            has_prompts: capabilities.prompts.is_some(),
            has_completions: capabilities.completions.is_some(),
            lists: BTreeMap::new(),
        })
    }
}

/// The file that remembers a listing, for as long as the settings stay the same.
pub struct Memory {
    folder: PathBuf,
    settings_hash: u64,
}

#[derive(Deserialize, Serialize)]
struct Remembered {
    settings_hash: u64,
    listing: Listing,
}

impl Memory {
    const FILE: &str = "listing.json";

    pub fn new(folder: &Path, config: &Config) -> Self {
        // Another build may hash differently, which costs one start of the server.
        let mut hasher = DefaultHasher::new();
        config.hash(&mut hasher);
        Self { folder: folder.to_owned(), settings_hash: hasher.finish() }
    }

    pub fn read(&self) -> Option<Listing> {
        let remembered: Remembered = serde_json::from_slice(&std::fs::read(self.folder.join(Self::FILE)).ok()?).ok()?;
        (remembered.settings_hash == self.settings_hash).then_some(remembered.listing)
    }

    pub fn write(&self, listing: &Listing) -> Result<()> {
        let remembered = Remembered { settings_hash: self.settings_hash, listing: listing.clone() };
        Replacement::of(&self.folder.join(Self::FILE))?.commit(&[&serde_json::to_vec(&remembered)?])?;
        Ok(())
    }
}
