//! One host, many users.

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use toolbay::{Call, CancellationToken, Dialect, Failure, Host, OfferError};
use toolbay_tests::{Scratch, assert_has, stateless};

use crate::extending::app::{ALL, extension};
use crate::{err, ok, wait};

fn names(host: &Host) -> Vec<String> {
    host.definitions(Dialect::Mcp).iter().map(|tool| tool["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_tool_outside_a_view_does_not_exist() {
    let s = Scratch::default();
    let host = extension(&s, ALL, "").plugin("math").host();
    let theirs = host.view().include(["relay", "wh*"]).include(["add"]).exclude(["why"]);
    assert_eq!(names(&theirs), ["add", "relay", "whoami"]);
    assert_eq!(names(&theirs.view().include(["add", "wipe"])), ["add"]);
    assert_eq!(names(&theirs.downgrade().upgrade().unwrap()), names(&theirs));

    assert_eq!(theirs.call_blocking("wipe", "{}").failure(), Some(Failure::UnknownTool));
    assert_has!(err(&host, "wipr", json!({})), "wipe");
    assert!(!err(&theirs, "wipr", json!({})).contains("wipe"));
    assert_eq!(err(&theirs, "relay", json!({"name": "runs"})), "There is no tool `runs`.");
    assert_eq!(ok(&theirs, "relay", json!({"name": "add", "arguments": {"a": 1, "b": 2}})), "3");
    assert!(!format!("{:?}", theirs.catalog().statuses()).contains("wipe"));

    let only_math = host.view().include(["add"]);
    assert_eq!(
        (theirs.catalog().instructions(), only_math.catalog().instructions()),
        (Some("extension: Be careful."), None)
    );
    assert_eq!(only_math.catalog().statuses().len(), 1);
    assert_eq!((wait(only_math.resources()), wait(only_math.prompts())), (Ok(vec![]), Ok(vec![])));
    assert!(matches!(wait(only_math.read_resource("test://motto")), Err(OfferError::NotFound(_))));
    assert!(matches!(wait(theirs.read_resource("orders://7/x")), Err(OfferError::NotFound(_))));
    assert_has!(wait(host.view().exclude(["why"]).user("u17").read_resource("orders://7/x")).unwrap(), "u17");
}

#[test]
fn each_view_has_its_own_context_and_cache_entries() {
    let s = Scratch::default();
    let host = extension(&s, ALL, "cache = { whoami = \"1h\", relay = \"1h\" }").host();
    let seen = |host: &Host| {
        let seen =
            host.run_blocking(Call::new("whoami", "{}").user("forged")).into_result().structured_content.unwrap();
        json!([seen["user"], seen["plan"], seen["runs"]])
    };
    let first = host.view().user("u17").value("plan", "gold");
    assert_eq!(seen(&first), json!(["u17", "gold", 1]));
    assert_eq!(seen(&host.view().user("u42")), json!(["u42", null, 2]));
    assert_eq!(seen(&first), json!(["u17", "gold", 1]));

    ok(&first, "relay", json!({"name": "runs"}));
    assert_has!(err(&first.exclude(["runs"]), "relay", json!({"name": "runs"})), "no tool");
}

#[test]
fn a_view_hears_only_of_its_own_changes() {
    let s = Scratch::default();
    let host = s.host();
    let mut changes = host.view().include(["add"]).subscribe();
    extension(&s, ALL, "");
    host.reload().unwrap();
    s.plugin("math");
    let seen = std::thread::spawn(move || changes.next_blocking().unwrap());
    host.reload().unwrap();
    assert_eq!(seen.join().unwrap().tools()[0].name(), "add");
}

#[tokio::test]
async fn the_mcp_server_takes_a_view_and_its_search_keeps_to_that() {
    let s = Scratch::default();
    let view = extension(&s, ALL, "").host().view().user("u17").include(["whoami"]);
    let (client, server) = tokio::io::duplex(1 << 16);
    let (input, output) = tokio::io::split(server);
    tokio::spawn(toolbay_mcp::Server::new(view).search(true).serve_stream(input, output, CancellationToken::new()));
    let mut client = BufReader::new(client);
    let mut call = async |name: &str, arguments: Value| {
        let params = stateless(json!({"name": name, "arguments": arguments}), json!({}));
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        client.write_all(format!("{request}\n").as_bytes()).await.unwrap();
        let mut line = String::new();
        client.read_line(&mut line).await.unwrap();
        serde_json::from_str::<Value>(&line).unwrap()["result"]["structuredContent"].take()
    };
    assert_eq!(call("search_tools", json!({"query": ""})).await["matches"], 1);
    assert_eq!(call("call_tool", json!({"name": "whoami"})).await["user"], "u17");
}
