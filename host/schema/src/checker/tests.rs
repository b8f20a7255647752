use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use serde_json::json;

use super::*;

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
    let leaves = concat!(
        r#"null|true|999999999999999|-1000000000000000|0|1|2|3|-1|-0|1.0|1.5|1.50|1e0|1E2|1e+20|9007199254740993|18446744073709551615|-9223372036854775809|"#,
        r#"""|"a"|"é"|"\u0061b"|"1"|"\n"|" \" a"|"\\"|"\/"|"\é""#
    );
    select(leaves.split('|').map(str::to_owned).collect::<Vec<_>>()).prop_recursive(2, 4, 2, |inner| {
        let member = (select(&["a", "a", "b", "c", "\\u0061"][..]), inner.clone());
        prop_oneof![
            prop::collection::vec(inner, 0..3).prop_map(|items| format!("[ {}]", items.join(", "))),
            prop::collection::vec(member.prop_map(|(key, value)| format!("\"{key}\": {value}")), 0..3)
                .prop_map(|members| format!("{{{}}}", members.join(","))),
        ]
    })
}

/// Some lose a character or gain one, after which most are no JSON.
fn damaged_texts() -> impl Strategy<Value = String> {
    let extra = select("0-+.e,:\"\\ \n\u{c}\0]}é".chars().collect::<Vec<_>>());
    (texts(), 0..4, any::<prop::sample::Index>(), extra).prop_map(|(text, harm, place, extra)| {
        let mut characters: Vec<_> = text.chars().collect();
        match harm {
            0 => drop(characters.remove(place.index(characters.len()))),
            1 => characters.insert(place.index(characters.len() + 1), extra),
            _ => {}
        }
        characters.into_iter().collect()
    })
}

#[test]
fn what_the_fast_path_accepts_the_full_check_passes_on_as_the_same_bytes() {
    let accepted = std::cell::Cell::new(0);
    let config = Config { cases: 1500, failure_persistence: None, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let agree = |(schema, texts): (Value, Vec<String>)| {
        let Some(plain) = Plain::of(&schema) else { return Ok(()) };
        prop_assert!(compile(&schema).is_ok());
        let full = Checker { plain: None, ..Checker::new(schema).unwrap() };
        for text in texts {
            let value = serde_json::from_str::<Value>(&text).ok();
            let mut left = text.clone();
            let scanned = plain.take_text(&mut left).map(String::from_utf8).transpose()?;
            prop_assert!(scanned.is_some() || left == text);
            let as_value = value.as_ref().filter(|value| plain.accepts(value)).map(Value::to_string);
            for quick in [scanned, as_value].into_iter().flatten() {
                let checked = value.clone().and_then(|value| full.check(value, Repair::All).ok());
                prop_assert_eq!(checked.map(|value| value.to_string()), Some(quick), "{}", text);
                accepted.set(accepted.get() + 1);
            }
        }
        Ok(())
    };
    runner.run(&(schemas(), prop::collection::vec(damaged_texts(), 80)), agree).unwrap();
    assert!(accepted.get() > 2000, "{}", accepted.get());
}

#[test]
fn everyday_text_takes_the_fast_path() {
    let kinds = json!({"type": ["number", "string", "boolean", "null"]});
    let plain = Plain::of(&json!({"type": "object", "properties": {"a": {"type": "array", "items": kinds}}})).unwrap();
    let mut text = r#" { "a" : [0, -12, 1.5, true, null, "é \\", "a \" b\n"] } "#.to_owned();
    assert_eq!(plain.take_text(&mut text).unwrap(), r#"{"a":[0,-12,1.5,true,null,"é \\","a \" b\n"]}"#.as_bytes());
}
