//! One request to one toolkit.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use toolbay_abi::host::Message;
use toolbay_abi::message::{CallContext, META_CALL, META_CONTEXT};
use toolbay_abi::tables::UNKNOWN;
use toolbay_root::Error;
use toolbay_schema::json;
use toolbay_schema::suggest::shorten;

use crate::call::CallPath;
use crate::model::limits::{ARGUMENT_BYTES, RESULT_BYTES};
use crate::model::{BesideTools, ListVersion, Tool, ViewRules};
use crate::toolkit::{Endpoint, NoAnswer};

/// How long a request waits for a toolkit that is restarting.
const RESTARTS_WITHIN: Duration = Duration::from_secs(10);
const MOST_PAGES: usize = 100;

/// Why a resource or a prompt could not be had.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum OfferError {
    /// No toolkit has it. The text names what was asked for.
    #[error("{0}")]
    NotFound(String),
    /// The request is wrong, and no toolkit worked on it.
    #[error("{0}")]
    Invalid(String),
    /// The toolkit failed, or gave no answer.
    #[error("{0}")]
    Failed(String),
}

/// The resources and prompts that one view has.
#[derive(Clone, Copy)]
pub(crate) struct Offers<'a> {
    pub(crate) calls: &'a CallPath,
    pub(crate) view: Option<&'a ViewRules>,
}

/// A toolkit that has resources, or prompts.
pub(super) struct Source {
    pub(super) name: String,
    pub(super) prefix: String,
    /// `None` if it is still restarting.
    endpoint: Option<Endpoint>,
}

/// Whether a request counts against its toolkit's `max_concurrent`.
#[derive(Clone, Copy, PartialEq)]
enum Turn {
    Waits,
    /// For lists. All toolkits are asked for theirs to find an owner, so a busy one would hold up the others.
    GoesAhead,
}

/// One list from each toolkit.
pub(super) struct Lists {
    /// That of a toolkit which failed is empty.
    pub(super) entries: Vec<Vec<Value>>,
    /// The first failure. What is in none of the lists may be that toolkit's.
    pub(super) failure: Option<OfferError>,
}

impl Offers<'_> {
    /// The toolkits for which `list` is set, in the order in which they win a clash. A view that includes only some of a
    /// toolkit's tools does not have it, unless one of those names the resource `uri` in its `_meta`.
    pub(super) async fn sources(
        self,
        list: fn(&BesideTools) -> Option<&ListVersion>,
        uri: Option<&str>,
    ) -> Result<Vec<Source>, OfferError> {
        if self.calls.fork_guard.is_inherited() {
            return Err(OfferError::Failed(Error::Forked.to_string()));
        }
        let executor = self.calls.routes.snapshot().executor.clone();
        let mut patience = std::pin::pin!(executor.sleep(RESTARTS_WITHIN));
        loop {
            let replaced = self.calls.routes.replaced();
            let snapshot = self.calls.routes.snapshot();
            let mut sources = Vec::new();
            let (whole, shown) = (snapshot.catalog_in(None), snapshot.catalog_in(self.view));
            for toolkit in &shown.toolkits {
                let is_its_own = |tool: &&Arc<Tool>| tool.toolkit() == toolkit.name;
                let is_included = |tool: &Arc<Tool>| self.view.is_none_or(|view| view.includes(tool.name()));
                let names_it = |tool: &Arc<Tool>| {
                    uri.is_some_and(|uri| json!(tool.definition().meta).to_string().contains(&json!(uri).to_string()))
                };
                if !whole.tools().iter().filter(is_its_own).all(is_included)
                    && !shown.tools().iter().filter(is_its_own).any(names_it)
                {
                    continue;
                }
                if let Some(ListVersion { prefix, .. }) = list(toolkit) {
                    let endpoint = snapshot.endpoints.get(&toolkit.name).cloned().flatten();
                    sources.push(Source { name: toolkit.name.clone(), prefix: prefix.clone(), endpoint });
                }
            }
            drop(snapshot);
            if sources.iter().all(|source| source.endpoint.is_some()) {
                return Ok(sources);
            }
            tokio::select! {
                () = replaced => {}
                () = &mut patience => return Ok(sources),
            }
        }
    }

    /// The toolkit's answer, an object; `None` if it does not know the message `name`.
    pub(super) async fn request(self, source: &Source, name: &str, params: Value) -> Result<Option<Value>, OfferError> {
        self.send(source, name, params, Turn::Waits).await
    }

    async fn send(
        self,
        source: &Source,
        name: &str,
        mut params: Value,
        turn: Turn,
    ) -> Result<Option<Value>, OfferError> {
        let failed = |cause: String| OfferError::Failed(self.calls.secrets.hidden(cause));
        let endpoint =
            source.endpoint.as_ref().ok_or_else(|| failed("The toolkit is restarting. Try again.".to_owned()))?;
        let mut context = CallContext::default();
        if let Some(view) = self.view {
            view.apply_to(&mut context);
        }
        let scope = endpoint.scope(context, &self.calls.defaults.shutdown);
        params["_meta"] = json!({META_CALL: scope.handle, META_CONTEXT: scope.context});
        let json = params.to_string();
        if json.len() > ARGUMENT_BYTES {
            return Err(OfferError::Invalid(format!(
                "The request is larger than the limit of {} MiB.",
                ARGUMENT_BYTES >> 20
            )));
        }
        let mut slot = None;
        if turn == Turn::Waits {
            tokio::select! {
                biased;
                acquired = Arc::clone(&endpoint.slots).acquire_owned() => slot = acquired.ok(),
                () = scope.deadline.passed(&endpoint.executor) => {
                    return Err(failed(NoAnswer::Timeout(endpoint.timeout).to_string()));
                }
            }
        }

        let message = Message { name: name.as_bytes(), json: json.as_bytes(), bytes: &[] };
        let answer = endpoint.send(message, &scope, slot).await.map_err(|cause| failed(cause.to_string()))?;
        if answer.get().status == UNKNOWN {
            return Ok(None);
        }
        if answer.get().json.len() > RESULT_BYTES {
            return Err(failed(format!("The answer is larger than the limit of {} MiB.", RESULT_BYTES >> 20)));
        }
        let text = String::from_utf8_lossy(answer.get().result().map_err(failed)?);
        match serde_json::from_str(&json::quote_long_integers(&json::replace_half_characters(&text))) {
            Ok(mut answer @ Value::Object(_)) => {
                if let Some(credentials) = self.calls.secrets.credentials_in(&endpoint.instance.start_options.config) {
                    credentials.hide_in(&mut answer);
                }
                Ok(Some(answer))
            }
            _ => Err(failed(format!("The answer of `{}` to `{name}` is no JSON object.", source.name))),
        }
    }

    /// For each of the `sources`, the objects under `key` on all pages of the list `name`. A toolkit that fails
    /// is logged, and costs only its own entries.
    pub(super) async fn lists(self, sources: &[Source], name: &str, key: &str) -> Lists {
        let mut running = Vec::new();
        for source in sources {
            running.push(self.list(source, name, key));
        }
        let mut lists = Lists { entries: Vec::new(), failure: None };
        for (source, list) in sources.iter().zip(join_all(running).await) {
            if let Err(error) = &list {
                let cause = shorten(&error.to_string(), 2000).replace(char::is_control, " ");
                let root = source.endpoint.as_ref().map(|endpoint| &endpoint.instance.log.root);
                tracing::warn!(root, toolkit = source.name, "its {key} are left out: {cause}");
                let text = format!("`{}` did not list its {key}: {cause}", source.name);
                lists.failure.get_or_insert(OfferError::Failed(text));
            }
            lists.entries.push(list.unwrap_or_default());
        }
        lists
    }

    async fn list(self, source: &Source, name: &str, key: &str) -> Result<Vec<Value>, OfferError> {
        let mut entries = Vec::new();
        let mut bytes = 0;
        let mut params = json!({});
        for _ in 0..MOST_PAGES {
            let Some(mut page) = self.send(source, name, params, Turn::GoesAhead).await? else { return Ok(entries) };
            let Value::Array(more) = page[key].take() else {
                return Err(OfferError::Failed(format!("its answer to `{name}` has no list `{key}`")));
            };
            let Some(cursor) = page["nextCursor"].as_str() else {
                entries.extend(more.into_iter().filter(Value::is_object));
                return Ok(entries);
            };
            bytes += json!(more).to_string().len();
            if bytes > RESULT_BYTES {
                break;
            }
            entries.extend(more.into_iter().filter(Value::is_object));
            params = json!({"cursor": cursor});
        }
        Err(OfferError::Failed(format!("the list has more than {MOST_PAGES} pages, or {} MiB", RESULT_BYTES >> 20)))
    }
}
