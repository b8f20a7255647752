//! An OpenAPI document.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use toolbay_plugin::bridge;
use toolbay_plugin::prelude::*;
use url::Url;

use crate::{Config, yaml};

const LARGEST_FILE: u64 = 64 << 20;
const LONGEST_CHAIN: usize = 32;

pub struct Document {
    pub root: Value,
    pub bytes: usize,
    /// For each reference that a schema has in its `allOf`, the references to those schemas.
    subtypes: OnceCell<HashMap<String, Vec<String>>>,
    /// Whether each pattern that has been looked at is portable.
    patterns: RefCell<HashMap<String, bool>>,
}

pub fn is_url(text: &str) -> bool {
    text.starts_with("http://") || text.starts_with("https://")
}

impl Document {
    pub fn read(root: &Path, config: &Config) -> Result<Self> {
        let bytes = if is_url(&config.spec) { download(config)? } else { read_file(&root.join(&config.spec))? };
        let (text, _, has_invalid_bytes) = encoding_rs::UTF_8.decode(&bytes);
        ensure!(!has_invalid_bytes, "it is not UTF-8; save it as that");
        let value: Value = if text.trim_start().starts_with('{') {
            serde_json::from_str(&bridge::replace_half_characters(&text)).context("it is not valid JSON")?
        } else {
            yaml::parse(&text)?
        };
        ensure!(value.get("swagger").is_none(), "it is Swagger 2.0; convert it to OpenAPI 3 first");
        let version = value.get("openapi").context("it has no field `openapi`, so it is no OpenAPI document")?;
        ensure!(
            version.to_string().trim_matches('"').starts_with('3'),
            "it is OpenAPI {version}, and must be 3.0 or 3.1"
        );
        Ok(Self { root: value, bytes: bytes.len(), subtypes: OnceCell::new(), patterns: RefCell::default() })
    }

    /// What the reference `target` names.
    pub fn at(&self, target: &str) -> Result<&Value> {
        let Some(pointer) = target.strip_prefix('#') else {
            bail!("it refers to {target}, in another file; bundle the document into one");
        };
        let found = self.root.pointer(&percent_decode_str(pointer).decode_utf8_lossy());
        found.with_context(|| format!("it refers to {target}, which is not in the document"))
    }

    /// The references to the schemas that extend the one at `target`.
    pub fn subtypes_of(&self, target: &str) -> &[String] {
        let subtypes = self.subtypes.get_or_init(|| {
            let mut subtypes: HashMap<String, Vec<String>> = HashMap::new();
            for (name, schema) in self.root["components"]["schemas"].as_object().into_iter().flatten() {
                let own = format!("#/components/schemas/{}", name.replace('~', "~0").replace('/', "~1"));
                for base in schema["allOf"].as_array().into_iter().flatten().filter_map(|part| part["$ref"].as_str()) {
                    subtypes.entry(base.to_owned()).or_default().push(own.clone());
                }
            }
            subtypes
        });
        subtypes.get(target).map_or(&[], Vec::as_slice)
    }

    /// Whether both a client's JavaScript and the host take `pattern`. Documents have those of every language.
    pub fn is_portable(&self, pattern: &str) -> bool {
        // In a schema these are ASCII, and far smaller once compiled.
        let compiles = || regex::Regex::new(&pattern.replace(r"\w", "a").replace(r"\d", "0")).is_ok();
        let mut known = self.patterns.borrow_mut();
        *known
            .entry(pattern.to_owned())
            .or_insert_with(|| regress::Regex::with_flags(pattern, "u").is_ok() && compiles())
    }

    /// `value` itself, or what it refers to.
    pub fn follow<'a>(&'a self, mut value: &'a Value) -> Result<&'a Value> {
        for _ in 0..LONGEST_CHAIN {
            match value["$ref"].as_str() {
                Some(target) => value = self.at(target)?,
                None => return Ok(value),
            }
        }
        bail!("its references lead only to each other")
    }
}

fn read_file(path: &Path) -> Result<Vec<u8>> {
    let size = path.metadata().with_context(|| format!("cannot read {}", path.display()))?.len();
    ensure!(size <= LARGEST_FILE, "it has {size} bytes, and the limit is 64 MiB");
    std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

fn download(config: &Config) -> Result<Vec<u8>> {
    let mut request = Context::current().context("a toolkit is made in a context")?.http("GET", &config.spec);
    // The key is for the API alone.
    if Url::parse(&config.spec)?.origin() == Url::parse(&config.base_url)?.origin() {
        for (name, value) in &config.headers {
            request = request.header(name, value);
        }
        for (name, value) in &config.query {
            request = request.query(name, value);
        }
    }
    let response = request.send()?;
    ensure!((200..300).contains(&response.status()), "its server answers with HTTP {}", response.status());
    Ok(response.bytes().to_vec())
}
