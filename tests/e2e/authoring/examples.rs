//! The examples that the manual points to.

use std::convert::Infallible;
use std::io::{BufRead, BufReader};

use reqwest::blocking::{Client, RequestBuilder};
use serde_json::{Value, json};
use toolbay::Answer;
use toolbay_tests::{Scratch, Started, assert_has, binary, eventually, workspace};

use crate::{ok, wait};

#[test]
fn the_order_service_gains_refunds_from_a_sandboxed_plugin_while_it_serves() {
    let s = Scratch::default();
    let mut app = Started(s.program(binary("orders")).arg(&s.root).arg("0").spawn().unwrap());
    let url = BufReader::new(app.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let client = Client::builder().no_proxy().build().unwrap();
    let send = |request: RequestBuilder, user: u8| {
        let text = request.bearer_auth(format!("token-{user}")).send().unwrap().text().unwrap();
        serde_json::from_str(&text).unwrap_or(Value::String(text))
    };
    let tools = |user| send(client.get(format!("{url}/tools")), user).as_array().unwrap().len();
    let post = |user, path: &str, body: Value| send(client.post(format!("{url}{path}")).body(body.to_string()), user);
    let call = |user, tool: &str, body| post(user, &format!("/tools/{tool}"), body)["content"][0]["text"].to_string();
    assert_eq!(tools(17), 0);

    let installed = s.cli(&["install", binary("librefunds.so").to_str().unwrap(), "--yes"]).exits(0);
    assert_has!(installed.out + &installed.err, "sandbox", "\"orders.refund\"", "\"order.paid\"");
    eventually("the app has the plugin's tools", || tools(17) == 2);
    assert_eq!(tools(42), 1);

    assert_has!(call(17, "refund", json!({"id": 1})), "you have no order 1 that is paid");
    assert_eq!(post(17, "/orders/1/pay", json!({}))["status"], "paid");
    assert_eq!(post(42, "/orders/2/pay", json!({}))["status"], "paid");
    eventually("the plugin has heard both", || call(42, "receipts", json!({})).contains("order 2: paid 9900 cents"));

    assert_has!(call(17, "refund", json!({"id": 2})), "you have no order 2");
    assert_has!(call(42, "refund", json!({"id": 2})), "There is no tool `refund`");
    assert_has!(call(17, "refund", json!({"id": 1})), "Refunded 1250 cents.");
    assert_has!(call(17, "refund", json!({"id": 1})), "you have no order 1 that is paid");
    let receipts = post(17, "/tools/receipts", json!({}))["structuredContent"].take();
    assert_eq!(receipts, json!(["order 1: paid 1250 cents", "order 1: refunded 1250 cents"]));
    assert_has!(post(1, "/tools/receipts", json!({})), "bearer token");
}

in_each_mode!(the_examples_in_c_use_each_message);
fn the_examples_in_c_use_each_message(s: &Scratch) {
    let source = workspace().join("host/cli/templates/c/examples.c");
    toolbay_tests::cc(source.to_str().unwrap(), &s.plugin_path("examples.so"), &[]);
    s.table("examples", r#"services = ["orders.get"], tools = ["add"], events = ["order.paid"]"#, "").plugin("math");
    let builder = s.builder().on_ask(|_| async { Answer::Accept(json!({"name": "me"})) });
    let get = |caller: toolbay::Caller, input: Value| Ok::<_, Infallible>(json!({"for": caller.user(), "got": input}));
    let host = builder.service_blocking("orders.get", get).build().unwrap().view().user("u17");
    let structured =
        |tool, arguments: Value| host.call_blocking(tool, arguments).into_result().structured_content.unwrap();

    assert_eq!(structured("look_up", json!({"id": 7})), json!({"for": "u17", "got": {"id": 7}}));
    assert_eq!(structured("ask_name", json!({})), json!({"action": "accept", "content": {"name": "me"}}));
    let mut updates = host.resource_updates();
    host.emit("order.paid", ());
    assert_eq!(wait(updates.next()).unwrap(), "orders://paid");
    assert_eq!(wait(host.read_resource("orders://paid")).unwrap()["contents"][0]["text"], "1");
    assert_eq!(wait(host.resource_templates()), Ok(vec![]));
    assert_has!(wait(host.get_prompt("report", Default::default())).unwrap(), "Sum up");
    eventually("it has a new tool", || host.catalog().tool("total").is_some());
    assert_eq!(ok(&host, "total", json!({"a": 2, "b": 40})), "42");
    s.cli(&["check", s.plugin_path("examples.so").to_str().unwrap(), "--call"]).exits(0);
}

#[test]
fn check_finds_a_listener_without_its_permission() {
    let s = Scratch::default();
    let ran = s.cli(&["check", toolbay_tests::library("extension").to_str().unwrap()]).exits(1);
    assert_has!(ran.out, "it listens to `unasked`; add that to `events`");
    s.cli(&["check", binary("librefunds.so").to_str().unwrap(), "--call"]).exits(0);
}
