//! The SDK's helpers for tools that are defined elsewhere, and for long texts.

use std::collections::BTreeSet;

use proptest::prelude::*;
use serde_json::{Value, json};
use toolbay::ToolDefinition;
use toolbay_plugin::{bridge, page};
use toolbay_tests::properties;

use crate::{echo, status};

#[test]
fn different_names_become_different_valid_names_in_any_order() {
    let names = prop::collection::btree_set(prop_oneof!["[a1._/é]{0,3}", "a{62,66}[./]?"], 0..12);
    let checked = properties(500).run(&names, |names| {
        let mut given: Vec<&str> = names.iter().map(String::as_str).collect();
        let mut mapped = bridge::tool_names(&given);
        prop_assert_eq!(BTreeSet::from_iter(&mapped).len(), given.len());
        for (given, mapped) in given.iter().zip(&mapped) {
            prop_assert!(ToolDefinition::is_valid_name(mapped));
            prop_assert!(given == mapped || !ToolDefinition::is_valid_name(given));
        }
        given.reverse();
        mapped.reverse();
        prop_assert_eq!(bridge::tool_names(&given), mapped);
        Ok(())
    });
    checked.unwrap();
}

#[test]
fn any_json_becomes_a_schema_that_a_host_takes() {
    let keywords = "type properties items required enum anyOf allOf not minimum exclusiveMinimum multipleOf maxLength \
                    nullable additionalProperties additionalItems definitions dependencies $ref $schema $id id \
                    pattern format default description a";
    let texts = ["string", "int", "object", "#", "#/definitions/a", "other.json", "(?P<a>.)", "a"];
    let leaves = [json!(null), json!(true), json!(-1), json!(0), json!(2.5)].into_iter().chain(texts.map(Value::from));
    let schemas = prop::sample::select(leaves.collect::<Vec<_>>()).prop_recursive(4, 40, 5, move |inner| {
        let keyword = prop::sample::select(keywords.split_whitespace().collect::<Vec<_>>());
        prop_oneof![
            1 => prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            4 => prop::collection::vec((keyword, inner), 0..5).prop_map(Value::from_iter),
        ]
    });
    let checked = properties(400).run(&schemas, |inner| {
        for schema in [json!({"properties": {"a": inner}}), inner] {
            let taken = status(&echo(bridge::tool_schema(schema)).build().unwrap(), "echo");
            prop_assert_eq!(&taken.tools, &["echo"], "{:?}", taken);
        }
        Ok(())
    });
    checked.unwrap();
}

#[test]
fn the_pages_of_a_text_add_up_to_it() {
    let checked = properties(40).run(&("[aé😀\n]{1,9}", 0..30_000_usize), |(piece, times)| {
        let text = piece.repeat(times);
        let mut joined = page(&text, 0).unwrap();
        while let Some((shown, note)) = joined.rsplit_once("\n[Characters ") {
            let next = note.rsplit_once('=').unwrap().1.trim_end_matches(".]").parse().unwrap();
            joined = shown.to_owned() + &page(&text, next).unwrap();
        }
        prop_assert!(joined == text);
        Ok(())
    });
    checked.unwrap();
}
