//! Lists and reads resources.

use std::collections::HashSet;

use serde_json::{Value, json};
use toolbay_abi::{message, pattern};
use toolbay_schema::suggest::shorten;

use super::request::{Lists, OfferError, Offers, Source};

impl Offers<'_> {
    async fn resource_sources(self) -> Result<Vec<Source>, OfferError> {
        self.sources(|toolkit| toolkit.resources.as_ref(), None).await
    }

    pub(crate) async fn resources(self) -> Result<Vec<Value>, OfferError> {
        let lists = self.lists(&self.resource_sources().await?, message::RESOURCES_LIST, "resources").await;
        Ok(first_of_each(lists.entries, "uri"))
    }

    pub(crate) async fn templates(self) -> Result<Vec<Value>, OfferError> {
        Ok(first_of_each(self.templates_of(&self.resource_sources().await?).await.entries, "uriTemplate"))
    }

    async fn templates_of(self, sources: &[Source]) -> Lists {
        self.lists(sources, message::RESOURCE_TEMPLATES_LIST, "resourceTemplates").await
    }

    /// Asks the toolkit that lists `uri`; or else those with a template that fits; or else each, as a tool may link
    /// to a resource that is in no list.
    pub(crate) async fn read(self, uri: &str) -> Result<Value, OfferError> {
        let sources = self.sources(|toolkit| toolkit.resources.as_ref(), Some(uri)).await?;
        let mut owners: Vec<&Source> = Vec::new();
        if sources.len() > 1 {
            let lists = self.lists(&sources, message::RESOURCES_LIST, "resources").await;
            owners = having(&sources, &lists.entries, |resource| resource["uri"] == uri);
            if owners.is_empty() {
                let templates = self.templates_of(&sources).await;
                let fits = |template: &Value| template["uriTemplate"].as_str().is_some_and(|text| may_fit(text, uri));
                owners = having(&sources, &templates.entries, fits);
                if let Some(failure) = lists.failure.or(templates.failure)
                    && owners.is_empty()
                {
                    return Err(failure);
                }
            }
        }
        let is_guessing = owners.is_empty() && sources.len() > 1;
        if owners.is_empty() {
            owners = sources.iter().collect();
        }
        for source in owners {
            match self.request(source, message::RESOURCES_READ, json!({"uri": uri})).await {
                Ok(Some(read)) if read["contents"].as_array().is_some_and(|contents| !contents.is_empty()) => {
                    return Ok(read);
                }
                Err(error) if !is_guessing => return Err(error),
                _ => {}
            }
        }
        Err(OfferError::NotFound(format!("There is no resource {}.", shorten(uri, 200))))
    }

    /// The toolkit that has exactly this template.
    pub(super) async fn owner_of_template(self, template: &str) -> Result<Option<Source>, OfferError> {
        let mut sources = self.resource_sources().await?;
        let lists = self.templates_of(&sources).await.entries;
        let index = lists.iter().position(|list| list.iter().any(|entry| entry["uriTemplate"] == template));
        Ok(index.map(|index| sources.swap_remove(index)))
    }
}

/// The sources whose list has such an entry.
fn having<'a>(sources: &'a [Source], lists: &[Vec<Value>], is_it: impl Fn(&Value) -> bool) -> Vec<&'a Source> {
    sources.iter().zip(lists).filter(|(_, list)| list.iter().any(&is_it)).map(|(source, _)| source).collect()
}

/// Whether `uri` has the fixed parts of `template`. Its toolkit knows best whether the rest fits.
fn may_fit(template: &str, uri: &str) -> bool {
    let fixed: Vec<&str> =
        template.split('{').map(|piece| piece.split_once('}').map_or(piece, |(_, rest)| rest)).collect();
    pattern::matches(&fixed.join("*"), uri)
}

/// All entries that have the text `key`. Of two with the same, the first counts.
pub(super) fn first_of_each(lists: Vec<Vec<Value>>, key: &str) -> Vec<Value> {
    let mut seen = HashSet::new();
    let mut entries: Vec<Value> = lists.into_iter().flatten().collect();
    entries.retain(|entry| entry[key].as_str().is_some_and(|name| seen.insert(name.to_owned())));
    entries
}
