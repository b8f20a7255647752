use proptest::prelude::*;
use serde_json::{Value, json};
use toolbay::{Failure, Host, limits};
use toolbay_tests::{Reply, Web, assert_has, properties};

use crate::{cause, echo, err, status};

fn object(properties: Value, required: &[&str]) -> Value {
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

/// What the tool was given, or the error's text.
fn given(host: &Host, sent: impl Into<toolbay::Arguments>) -> Result<Value, String> {
    let result = host.call_blocking("echo", sent);
    assert!(matches!(result.failure(), None | Some(Failure::InvalidArguments)), "{result:?}");
    result.structured_content.clone().ok_or_else(|| result.to_text())
}

fn field(declared: &Value, sent: &str) -> Result<String, String> {
    let host = echo(object(json!({"x": declared}), &[])).build().unwrap();
    given(&host, format!(r#"{{"x": {sent}}}"#)).map(|given| given["x"].to_string())
}

#[test]
fn a_value_with_one_meaning_is_repaired() {
    let (integer, string) = (json!({"type": "integer"}), json!({"type": "string"}));
    let (integers, point) = (json!({"type": "array", "items": integer}), object(json!({"x": integer}), &["x"]));
    for (declared, rows) in [
        (integer.clone(), &[(r#""5""#, "5"), (r#"" 5 ""#, "5"), ("5.0", "5"), (r#""5.0""#, "5")][..]),
        (integer.clone(), &[("9007199254740993", "9007199254740993"), (r#""9007199254740993""#, "9007199254740993")]),
        (json!({"type": "number"}), &[(r#""2.5""#, "2.5"), ("5.0", "5.0")]),
        (json!({"type": "boolean"}), &[(r#""true""#, "true"), (r#""False""#, "false")]),
        (string.clone(), &[("5", r#""5""#), (r#""true""#, r#""true""#), (r#""[1]""#, r#""[1]""#)]),
        (integers.clone(), &[(r#""[4,9]""#, "[4,9]"), ("7", "[7]"), (r#"["4", 9.0]"#, "[4,9]")]),
        (point.clone(), &[(r#""{\"x\":1}""#, r#"{"x":1}"#)]),
        (
            json!({"type": "array", "items": object(json!({"l": integers}), &[])}),
            &[(r#"["{\"l\":\"[1]\"}"]"#, r#"[{"l":[1]}]"#)],
        ),
        (json!({"type": ["integer", "null"], "default": 3}), &[("null", "null")]),
        (json!({"enum": ["red", "blue"]}), &[(r#""RED""#, r#""red""#)]),
        (json!({"oneOf": [{"const": "red"}, {"const": "blue"}]}), &[(r#""Blue""#, r#""blue""#)]),
        (json!({"anyOf": [point, {"type": "null"}]}), &[(r#"{"x":"1"}"#, r#"{"x":1}"#)]),
        (json!({"type": ["integer", "string"]}), &[(r#""5""#, r#""5""#)]),
    ] {
        for (sent, expected) in rows {
            assert_eq!(field(&declared, sent).as_deref(), Ok(*expected), "{sent} for {declared}");
        }
    }
}

#[test]
fn a_value_with_no_meaning_or_several_is_an_error_that_says_what_is_wanted() {
    let strings = json!({"type": "array", "items": {"type": "string"}});
    for (declared, sent, told) in [
        (
            json!({"type": "integer"}),
            &["5.5", "true", r#""five""#, r#""99999999999999999999999""#][..],
            "`x` takes an integer",
        ),
        (strings.clone(), &[r#""ls -la""#, r#""ls""#], r#"["ls", "-la"]"#),
        (json!({"type": "array", "items": {"type": "integer"}}), &[r#""7""#], "takes a list"),
        (json!({"type": "string"}), &["1.10"], "in quotes"),
        (json!({"enum": ["red", "Red"]}), &[r#""RED""#], r#""red" or "Red""#),
        (json!({"anyOf": [{"type": "string"}, strings]}), &["5"], "takes a string or a list"),
        (json!({"type": "integer", "maximum": 9}), &["10"], "maximum of 9"),
        (
            json!({"anyOf": [object(json!({"y": {"type": "integer"}}), &["y"]), {"type": "null"}]}),
            &["{}"],
            "`x.y` is missing",
        ),
    ] {
        sent.iter().for_each(|sent| assert_has!(field(&declared, sent).unwrap_err(), told));
    }
}

#[test]
fn the_whole_object_is_found_in_what_models_send() {
    let host = echo(object(json!({"tail": {"type": "integer", "default": 100}}), &[])).build().unwrap();
    for nothing in ["", "  ", "null", "{}", r#""""#] {
        assert_eq!(given(&host, nothing), Ok(json!({})), "{nothing}");
    }
    for wrapped in [r#""{\"tail\":5}""#, "```json\n{\"tail\":5}\n```", "```{\"tail\":5}```", "\u{feff}{\"tail\":5}"] {
        assert_eq!(given(&host, wrapped), Ok(json!({"tail": 5})), "{wrapped}");
    }
    for (sent, told) in [
        (r#"{"keep":["a.txt","b.txt""#, "cut off"),
        (r#""{\"keep\":[""#, "cut off"),
        (r#"{"tial":5}"#, "did you mean `tail`?"),
        (r#""\"{}\"""#, "must be a JSON object"),
        ("[1]", "must be a JSON object"),
        ("{'tail': 5}", "not valid JSON"),
    ] {
        assert_has!(given(&host, sent).unwrap_err(), told);
    }
    assert_has!(given(&echo(object(json!({}), &[])).build().unwrap(), r#"{"a":1}"#).unwrap_err(), "`a` is not known");
}

#[test]
fn all_faults_are_listed_at_once() {
    let integer = json!({"type": "integer"});
    let host = echo(object(json!({"a": integer, "b": integer, "c": integer}), &["a", "b"])).build().unwrap();
    assert_has!(
        err(&host, "echo", json!({"a": "1", "c": [], "zzz": 0})),
        "`b` is missing; it takes an integer",
        "`c` takes",
        "`zzz` is not known"
    );
}

#[test]
fn repair_can_be_switched_off() {
    let host =
        echo(object(json!({"a": {"type": "integer"}}), &[])).defaults(|all| all.repair = Some(false)).build().unwrap();
    for sent in [r#"{"a":"5"}"#, r#"{"a":null}"#, r#""{}""#, "```{}```"] {
        assert!(given(&host, sent).is_err(), "{sent}");
    }
    assert_eq!(given(&host, r#"{"a":5.0}"#).unwrap().to_string(), r#"{"a":5}"#);
    let strict = toolbay::Call::new("echo", r#"{"a":null}"#).dialect(toolbay::Dialect::OpenAiStrict);
    assert_eq!(host.run_blocking(strict).to_text(), "{}");
}

#[test]
fn a_remote_reference_is_never_fetched() {
    let web = Web::start(|_| Reply::new(200, "{}"));
    let host = echo(object(json!({"x": {"$ref": format!("{}/schema", web.url)}}), &[])).build().unwrap();
    assert_has!(status(&host, "echo").diagnostics[0], "none is ever fetched");
    assert!(web.seen().is_empty());
}

#[test]
fn input_past_a_limit_is_refused_clearly() {
    let host = echo(json!({"type": "object"})).build().unwrap();
    let (large, nested) = (json!({"x": "x".repeat(limits::ARGUMENT_BYTES)}), |levels| {
        (0..levels).fold(json!(1), |inner, _| json!({"x": inner}))
    });
    assert_has!(given(&host, large.to_string()).unwrap_err(), "limit of 16 MiB");
    assert_has!(given(&host, large).unwrap_err(), "limit of 16 MiB");
    assert!(given(&host, nested(limits::ARGUMENT_DEPTH)).is_ok());
    assert_has!(given(&host, nested(limits::ARGUMENT_DEPTH + 1)).unwrap_err(), "limit of 64 levels");
    assert_has!(given(&host, "[".repeat(100_000)).unwrap_err(), "limit of 64 levels");

    let host = echo(object(json!({"x": {"items": {"type": "object"}}}), &[])).build().unwrap();
    assert_eq!(
        given(&host, json!({"x": vec![1; 200_000]})).unwrap_err(),
        "Invalid arguments for `echo`: `x[0]` takes an object, not an integer"
    );

    let host = echo(json!({"type": "object", "description": "x".repeat(limits::SCHEMA_BYTES)})).build().unwrap();
    assert_has!(status(&host, "echo").diagnostics[0], "larger than 1 MiB");
    let tool = |n| toolbay_plugin::Tool::builder::<Value>(&format!("t{n}"), "One of many.").run(|_, _| ()).build();
    let many =
        (0..=limits::TOOLS_PER_TOOLKIT).map(tool).fold(toolbay_plugin::Tools::new(), toolbay_plugin::Tools::with);
    assert_has!(
        cause(&Host::builder().toolkit(many.into_builtin("many")).build().unwrap(), "many"),
        "the limit is 20000"
    );
}

#[test]
fn a_schema_that_refers_to_itself_ends() {
    let mut schema = object(json!({"x": {"$ref": "#/$defs/list"}}), &[]);
    schema["$defs"] = json!({"list": {"type": "array", "items": {"$ref": "#/$defs/list"}}});
    let host = echo(schema).build().unwrap();
    assert_eq!(given(&host, r#"{"x": ["[[]]"]}"#), Ok(json!({"x": [[[]]]})));
    assert_has!(given(&host, r#"{"x": 7}"#).unwrap_err(), "takes a list");
}

pub fn schemas() -> impl Strategy<Value = Value> {
    let leaf = prop::sample::select(vec![
        json!({"type": "integer"}),
        json!({"type": "integer", "minimum": 0, "default": 3}),
        json!({"type": "number"}),
        json!({"type": "string"}),
        json!({"type": "boolean"}),
        json!({"type": ["string", "null"]}),
        json!({"enum": ["red", "blue"]}),
        json!({}),
    ]);
    let pair = |(a, b): (Value, Value)| object(json!({"a": a, "b": b}), &["a"]);
    let inner = leaf.prop_recursive(2, 8, 2, move |inner| {
        prop_oneof![
            inner.clone().prop_map(|items| json!({"type": "array", "items": items})),
            (inner.clone(), inner.clone()).prop_map(pair),
            (inner.clone(), inner).prop_map(|(a, b)| json!({"anyOf": [a, b]})),
        ]
    });
    (inner.clone(), inner).prop_map(pair)
}

fn values() -> impl Strategy<Value = Value> {
    let leaf = prop::sample::select(
        json!([null, true, 5, -1, 5.0, 2.5, "5", "TRUE", "red", "RED", "", "[1]"]).as_array().unwrap().clone(),
    );
    let pair = |(a, b): (Value, Option<Value>)| b.map_or(json!({"a": a}), |b| json!({"a": a, "b": b}));
    let inner = leaf.prop_recursive(2, 6, 2, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            (inner.clone(), prop::option::of(inner.clone())).prop_map(pair),
            inner.prop_map(|value| value.to_string().into()),
        ]
    });
    (inner.clone(), prop::option::of(inner)).prop_map(pair)
}

#[test]
fn a_valid_value_keeps_its_meaning_and_a_repaired_one_is_valid() {
    let (kept, repaired) = (std::cell::Cell::new(0), std::cell::Cell::new(0));
    let meaning = |value: &Value| value.to_string().replace("5.0", "5");
    let check = |(schema, values): (Value, Vec<Value>)| {
        let (host, judge) = (echo(schema.clone()).build().unwrap(), jsonschema::validator_for(&schema).unwrap());
        for sent in values {
            match (judge.is_valid(&sent), given(&host, sent.clone())) {
                (true, result) => {
                    prop_assert_eq!(result.as_ref().map(meaning), Ok(meaning(&sent)));
                    kept.update(|count| count + 1);
                }
                (false, Ok(mended)) => {
                    prop_assert!(judge.is_valid(&mended), "{} became {}", sent, mended);
                    prop_assert_eq!(given(&host, mended.clone()), Ok(mended));
                    repaired.update(|count| count + 1);
                }
                (false, Err(text)) => {
                    prop_assert!(text.contains("`a") || text.contains("`b"), "{}", text)
                }
            }
        }
        Ok(())
    };
    properties(200).run(&(schemas(), prop::collection::vec(values(), 60)), check).unwrap();
    assert!(kept.get() > 200 && repaired.get() > 200, "{kept:?} {repaired:?}");
}

#[test]
fn a_blank_that_the_schema_rejects_is_left_out_and_never_becomes_the_default() {
    for (declared, sent, is_kept) in [
        (json!({"type": "boolean", "default": false}), json!(null), false),
        (json!({"type": "boolean", "default": false}), json!(""), false),
        (json!({"type": "string", "default": "a", "minLength": 1}), json!(""), false),
        (json!({"type": "string", "pattern": "^a+$"}), json!(""), false),
        (json!({"type": ["boolean", "null"], "default": false}), json!(null), true),
        (json!({"type": "string", "default": "a", "pattern": "^a*$"}), json!(""), true),
    ] {
        let host = echo(object(json!({"n": {"type": "integer"}, "x": declared}), &[])).build().unwrap();
        let right = if is_kept { json!({"n": 1, "x": sent}) } else { json!({"n": 1}) };
        assert_eq!(given(&host, json!({"n": "1", "x": sent})), Ok(right), "{sent} for {declared}");
    }
    let required = echo(object(json!({"x": {"type": "boolean", "default": false}}), &["x"])).build().unwrap();
    assert_has!(given(&required, json!({"x": null})).unwrap_err(), "`x` takes true or false");
}

#[test]
fn an_object_that_fits_none_of_its_forms_is_told_what_each_lacks() {
    let text = json!({"type": "string"});
    let either = json!({"type": "object", "properties": {"id": text, "name": text}, "anyOf": [{"required": ["id"]}, {"required": ["name"]}]});
    assert_has!(given(&echo(either.clone()).build().unwrap(), json!({})).unwrap_err(), "needs `id`, or `name`");
    assert_has!(field(&either, "{}").unwrap_err(), "`x` needs `x.id`, or `x.name`");
    let forms = json!({"oneOf": [object(json!({"id": {"type": "integer"}}), &["id"]), object(json!({"name": text}), &["name"])]});
    assert_has!(field(&forms, r#"{"id": []}"#).unwrap_err(), "`x.id` takes an integer", "`x.name` is missing");
}

#[test]
fn a_wrong_leaf_deep_in_a_recursive_schema_is_named() {
    let filter = json!({"$ref": "#/$defs/filter"});
    let list =
        |op: &str| object(json!({"args": {"type": "array", "items": filter}, "op": {"const": op}}), &["op", "args"]);
    let forms = [list("and"), list("or"), list("not"), object(json!({"is": {"type": "integer"}}), &["is"])];
    let mut schema = object(json!({"x": filter}), &["x"]);
    schema["$defs"] = json!({"filter": {"anyOf": forms}});
    let host = echo(schema).build().unwrap();
    for depth in [14, 30] {
        let nest = |leaf: Value| json!({"x": (0..depth).fold(leaf, |inner, _| json!({"args": [inner], "op": "not"}))});
        assert_eq!(given(&host, nest(json!({"is": 1}))), Ok(nest(json!({"is": 1}))));
        assert_has!(given(&host, nest(json!({"is": []}))).unwrap_err(), "args[0].is` takes an integer, not a list");
    }
}
