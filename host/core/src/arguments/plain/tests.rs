use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use serde_json::json;

use super::*;
use crate::arguments::{Checker, Mend, compile};

fn from(options: Value) -> impl Strategy<Value = Value> {
    select(options.as_array().unwrap().clone())
}

/// Most are plain; some are invalid, or use another keyword.
fn schemas() -> impl Strategy<Value = Value> {
    let kind = from(json!([
        "string",
        "integer",
        "number",
        "boolean",
        ["string", "null"],
        ["integer", "number"],
        ["array", "integer"],
        ["null", "null"],
        [],
        "int"
    ]));
    let rule = from(json!([
        {}, {}, {"minimum": 1}, {"maximum": 2}, {"maximum": 9007199254740992_i64}, {"minimum": 0.5}, {"minLength": 2},
        {"maxLength": 1}, {"minLength": -1}, {"enum": ["a", null]}, {"enum": ["é"]}, {"enum": []}, {"enum": [1]},
        {"pattern": "^a"}, {"description": 1}, {"format": "email", "default": 1}, {"required": ["a"]}, {"items": {"type": 1}}
    ]));
    let join = |mut schema: Value, more: Value| {
        schema.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        schema
    };
    let leaf = (kind, rule).prop_map(move |(kind, rule)| join(json!({"type": kind}), rule));
    leaf.prop_recursive(2, 4, 2, move |inner| {
        let list = (inner.clone(), from(json!([{}, {"minItems": 1}, {"maxItems": 1}, {"uniqueItems": true}])));
        let rule = from(json!([{}, {"required": ["a"]}, {"required": ["a", "a"]}, {"additionalProperties": false}]));
        prop_oneof![
            list.prop_map(move |(items, rule)| join(json!({"type": "array", "items": items}), rule)),
            (inner.clone(), inner, rule)
                .prop_map(move |(a, b, rule)| join(json!({"type": "object", "properties": {"a": a, "b": b}}), rule)),
        ]
    })
}

/// As text, so that keys can repeat.
fn texts() -> impl Strategy<Value = String> {
    let leaves =
        r#"null true 0 1 2 3 -1 -0 1.0 1.5 1e0 9007199254740993 18446744073709551615 "" "a" "é" "\u0061b" "1" "\n""#;
    select(leaves.split(' ').map(str::to_owned).collect::<Vec<_>>()).prop_recursive(2, 4, 2, |inner| {
        let member = (select(&["a", "a", "b", "c", "\\u0061"][..]), inner.clone());
        prop_oneof![
            prop::collection::vec(inner, 0..3).prop_map(|items| format!("[ {}]", items.join(", "))),
            prop::collection::vec(member.prop_map(|(key, value)| format!("\"{key}\": {value}")), 0..3)
                .prop_map(|members| format!("{{{}}}", members.join(","))),
        ]
    })
}

#[test]
fn what_the_quick_way_accepts_the_long_way_passes_on_as_the_same_bytes() {
    let accepted = std::cell::Cell::new(0);
    let config = Config { cases: 1500, failure_persistence: None, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let agree = |(schema, texts): (Value, Vec<String>)| {
        let Some(plain) = Plain::of(&schema) else { return Ok(()) };
        prop_assert!(compile(&schema).is_ok());
        let long = Checker { plain: None, ..Checker::new(schema).unwrap() };
        for text in texts {
            let value: Value = serde_json::from_str(&text)?;
            for quick in [plain.accept_text(&text), plain.accept(&value)].into_iter().flatten() {
                let checked = long.check(value.clone(), Mend::All).map(|value| value.to_string());
                prop_assert_eq!(checked.ok(), Some(String::from_utf8(quick)?));
                accepted.set(accepted.get() + 1);
            }
        }
        Ok(())
    };
    runner.run(&(schemas(), prop::collection::vec(texts(), 40)), agree).unwrap();
    assert!(accepted.get() > 2000, "{}", accepted.get());
}
