//! There is no open door by default, and a rule that is wrong denies.

use serde_json::json;
use toolbay_tests::{HttpServer, Scratch, assert_has, eventually};

fn add(server: &HttpServer, token: &str) -> String {
    let response = server.call("add", json!({"a": 2, "b": 40})).bearer_auth(token).send().unwrap();
    format!("{} {}", response.status().as_u16(), response.text().unwrap())
}

#[test]
fn a_server_with_no_token_makes_one_and_takes_one_from_env() {
    let s = Scratch::default();
    let server = HttpServer::start_with(s.plugin("math"), &[]);
    assert_eq!(server.call("add", json!({})).send().unwrap().status(), 401);
    let said = s.cli(&["connect", "cursor"]).exits(0).err;
    let token = said.split("Bearer ").nth(1).unwrap().lines().next().unwrap();
    assert_has!(add(&server, token), "42");
    assert!(!server.log().contains(token));
    assert_has!(add(&HttpServer::start_with(&s, &[]), token), "42");

    let server = HttpServer::start_with(s.write(".toolbay/.env", "TOOLBAY_TOKEN=mine"), &[]);
    assert_has!(add(&server, token), "401");
    assert_has!(add(&server, "mine"), "42");
}

#[test]
fn a_rule_that_is_wrong_or_missing_denies_that_client_alone() {
    let s = Scratch::default();
    let clients = |rule_of_ada: &str| {
        format!(
            "[serve.clients]\nada = {{ token = 'ada', {rule_of_ada} }}\nunset = {{ token = '${{UNSET}}' }}\n\
             misspelt = {{ token = 'misspelt', exclude = ['ad'] }}\nsound = {{ token = 'sound' }}"
        )
    };
    let server = HttpServer::start(s.plugin("math").settings(clients("max_calls = 9")));
    assert_has!(add(&server, "ada"), "42");
    assert_has!(add(&server, "misspelt"), "There is no tool");
    s.settings(clients("exclude = ['add']"));
    eventually("she is narrowed", || add(&server, "ada").contains("There is no tool"));
    s.settings(clients("max_calls = 9"));
    eventually("she is widened", || add(&server, "ada").contains("42"));
    s.settings(clients("exclde = ['add']"));
    eventually("she is denied", || add(&server, "ada").starts_with("401"));
    assert_has!(add(&server, "sound"), "42");
}

#[test]
fn a_token_that_was_replaced_does_not_come_back_with_a_mistake_in_the_settings() {
    let s = Scratch::default();
    let server = HttpServer::start_with(s.plugin("math"), &[]);
    let said = s.cli(&["connect", "cursor"]).exits(0).err;
    let made = said.split("Bearer ").nth(1).unwrap().lines().next().unwrap();
    s.write(".toolbay/.env", "TOOLBAY_TOKEN=mine");
    eventually("it is replaced", || add(&server, "mine").contains("42"));
    assert!(!s.cli(&["connect", "cursor"]).exits(0).err.contains(made));

    s.settings("[defaults]\ntimeot = 3");
    eventually("the mistake is seen", || server.log().contains("timeot"));
    s.write(".toolbay/.env", "");
    eventually("it is withdrawn", || add(&server, "mine").starts_with("401"));
    assert_has!(add(&server, made), "401");
}

#[test]
fn a_token_is_withdrawn_while_the_settings_are_not_toml() {
    let s = Scratch::default();
    let client = |name: &str| format!("[serve.clients.{name}]\ntoken = '${{{}}}'\n", name.to_uppercase());
    s.write(".toolbay/.env", "ADA=ada\nBOB=bob\nEVE=eve");
    let server = HttpServer::start(s.plugin("math").settings(client("ada") + &client("bob") + &client("eve")));
    assert_has!(add(&server, "eve"), "42");
    s.settings(format!("<<<<<<< HEAD\n{}{}", client("ada"), client("bob"))).write(".toolbay/.env", "ADA=ada\nEVE=eve");
    eventually("both are denied", || ["bob", "eve"].iter().all(|token| add(&server, token).starts_with("401")));
    assert_has!(add(&server, "ada"), "42");
    s.settings(client("ada") + "exclude = [");
    eventually("a mistake in her own table denies her", || add(&server, "ada").starts_with("401"));
}
