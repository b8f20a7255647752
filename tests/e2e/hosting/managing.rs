//! An app manages its toolkits while they run.

use serde_json::json;
use toolbay::{Host, State};
use toolbay_tests::{Scratch, assert_has};

use crate::extending::app::{ALL, extension};
use crate::{ok, status};

fn label(host: &Host) -> serde_json::Value {
    host.call_blocking("whoami", "{}").into_result().structured_content.unwrap()["label"].take()
}

in_each_mode!(a_toolkit_is_described_configured_and_switched_while_the_host_runs);
fn a_toolkit_is_described_configured_and_switched_while_the_host_runs(s: &Scratch) {
    let host = extension(s, ALL, "enabled = false").host();
    let settings = s.read(".toolbay/config.toml");
    let described = status(&host, "extension");
    assert!(described.permissions().state && !described.granted().state);
    assert_eq!(described.granted().events, ["order.*"]);
    assert_eq!(host.settings_schema("extension").unwrap()["properties"]["label"]["type"], "string");

    host.enable("extension").unwrap();
    host.configure("extension", |table| drop(table.config.insert("label".into(), "set".into()))).unwrap();
    host.reload().unwrap();
    assert_eq!(label(&host), "set");

    let refused = host.configure("extension", |table| drop(table.config.insert("lable".into(), "x".into())));
    assert_has!(refused.unwrap_err(), "nothing was changed", "`lable`");
    assert_eq!((status(&host, "extension").state, label(&host)), (State::Ready, json!("set")));

    host.disable("extension").unwrap();
    assert!(host.catalog().tools().is_empty());
    host.enable("extension").unwrap();
    host.reset("extension").unwrap();
    assert_eq!(status(&host, "extension").state, State::Disabled);
    assert_eq!(s.read(".toolbay/config.toml"), settings);
}

#[test]
fn a_new_instance_can_be_added_and_a_wrong_name_changes_nothing() {
    let s = Scratch::default();
    let host = s.plugin("math").host();
    assert_has!(host.disable("meth").unwrap_err(), "none of that name", "`math`");
    assert_has!(host.configure("meth", |_| {}).unwrap_err(), "there is no plugin `meth`");
    let path = host.configure("../other", |table| table.plugin = Some("math".into()));
    assert_has!(path.unwrap_err(), "no name for a toolkit");
    assert_eq!(host.catalog().statuses().len(), 1);

    host.configure("more", |table| (table.plugin, table.prefix) = (Some("math".into()), "more_".into())).unwrap();
    assert_eq!(ok(&host, "more_add", json!({"a": 1, "b": 2})), "3");

    s.settings("not toml");
    host.disable("math").unwrap();
    assert!(host.catalog().tool("add").is_none() && host.catalog().tool("more_add").is_some());
}
