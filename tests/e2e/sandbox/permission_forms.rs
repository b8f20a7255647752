//! Settings inside permissions, patterns of names, and templates of addresses.

use proptest::prelude::*;
use serde_json::{Value, json};
use toolbay::{Isolation, Permissions};
use toolbay_abi::pattern::matches;
use toolbay_plugin::testing::TestHost;
use toolbay_plugin::{Tool, Tools};
use toolbay_tests::{Scratch, assert_has, properties};

use crate::extending::app::extension;
use crate::{err, ok};

fn filled(permissions: Value, config: Value) -> Permissions {
    serde_json::from_value::<Permissions>(permissions).unwrap().filled_in(config.as_object().unwrap())
}

#[test]
fn each_form_becomes_what_the_manual_says() {
    let either = json!({"read": ["{config.spec}"], "net": ["{config.spec}"]});
    let database = json!({"write": ["{config.path:dir}"]});
    for (permissions, config, expected) in [
        (
            json!({"net": ["{config.hosts}"]}),
            json!({"hosts": ["a.example", "*", "", 7]}),
            json!({"net": ["a.example", "*"]}),
        ),
        (json!({"tools": ["{config.tools}"]}), json!({"tools": []}), json!({})),
        (
            json!({"read": ["{config.a}/{config.b}"]}),
            json!({"a": ["x", "y"], "b": "z"}),
            json!({"read": ["x/z", "y/z"]}),
        ),
        (database.clone(), json!({"path": "data/shop.db"}), json!({"write": ["data"]})),
        (database.clone(), json!({"path": "shop.db", "read_only": false}), json!({"write": ["."]})),
        (database.clone(), json!({"path": "/srv/shop.db", "read_only": true}), json!({"read": ["/srv"]})),
        (database.clone(), json!({"path": "a/b.db", "read_only": "true"}), json!({"read": ["a"]})),
        (database, json!({}), json!({})),
        (either.clone(), json!({"spec": "https://a.example/api.json"}), json!({"net": ["https://a.example/api.json"]})),
        (either, json!({"spec": "api.json"}), json!({"read": ["api.json"]})),
        (json!({"net": ["{config.spec}"]}), json!({"spec": "./specs/api.json"}), json!({})),
        (
            json!({"net": ["https://a.example/{config.path}"]}),
            json!({"path": "v1/x"}),
            json!({"net": ["https://a.example/v1/x"]}),
        ),
        (json!({"read": ["{config.a}"]}), json!({"a": "{config.b}", "b": "/"}), json!({})),
    ] {
        assert_eq!(filled(permissions, config.clone()), serde_json::from_value(expected).unwrap(), "{config}");
    }
}

#[test]
fn the_sandbox_keeps_to_a_grant_that_names_a_setting() {
    let s = Scratch::new(Isolation::Sandbox);
    s.write("data/one", "1").write("data/two", "2").write("other", "3");
    let host = extension(&s, r#"read = ["{config.label:dir}"]"#, "config.label = \"data/one\"").host();
    assert_eq!(ok(&host, "pry", json!({"file": "data/two"})), "2");
    assert_has!(err(&host, "pry", json!({"file": "other"})), "Permission denied");
}

#[test]
fn a_pattern_matches_as_the_plain_definition_says() {
    fn by_definition(pattern: &[u8], name: &[u8]) -> bool {
        match pattern {
            [] => name.is_empty(),
            [b'*', rest @ ..] => (0..=name.len()).any(|skipped| by_definition(rest, &name[skipped..])),
            [first, rest @ ..] => name.first() == Some(first) && by_definition(rest, &name[1..]),
        }
    }
    let checked = properties(3000).run(&("[aé*]{0,6}", "[aé]{0,7}"), |(pattern, name)| {
        prop_assert_eq!(matches(&pattern, &name), by_definition(pattern.as_bytes(), name.as_bytes()));
        Ok(())
    });
    checked.unwrap();
}

#[test]
fn any_text_survives_the_trip_through_a_template() {
    let echo = Tool::builder::<Value>("echo", "Echoes.").run(|_, arguments| arguments).build();
    let host = TestHost::new(Tools::new().resource("x://{a}/in/{+b}.txt", None, echo).into_builtin("x")).unwrap();
    let encoded = |text: &str| text.bytes().map(|byte| format!("%{byte:02X}")).collect::<String>();
    let checked = properties(300).run(&("\\PC{1,8}", "[a-z./]{1,12}"), |(a, b)| {
        let read = host.read_resource(&format!("x://{}/in/{b}.txt", encoded(&a))).unwrap();
        prop_assert_eq!(&read["contents"][0]["text"], &json!({"a": a, "b": b}).to_string());
        Ok(())
    });
    checked.unwrap();
    for other in ["x://a/b/in/c.txt", "x:///in/c.txt", "x://a/in/c.md", "x://%FF/in/c.txt"] {
        assert_eq!(host.read_resource(other).unwrap()["contents"], json!([]), "{other}");
    }
}
