//! The `openapi` plugin. `interop openapi` tries it on large public documents, and on FastAPI.

use proptest::prelude::*;
use serde_json::{Value, json};
use toolbay::Host;
use toolbay_tests::{Reply, Scratch, Seen, Web, assert_has, properties};

use crate::{cause, err, ok, status};

const SHOP: &str = include_str!("../../fixtures/openapi/shop.yaml");

fn shop(s: &Scratch, api: &Web, spec: &str) -> Host {
    let config = format!("config = {{ spec = '{spec}', base_url = '{}/v1', headers.X-Key = 'k' }}", api.url);
    s.settings("")
        .table("openapi", "read = ['{config.spec}'], net = ['{config.spec}', '{config.base_url}']", &config)
        .host()
}

fn api() -> Web {
    Web::start(|seen| match seen.path.as_str() {
        "/shop.yaml" => Reply::new(200, SHOP),
        _ => Reply::new(200, "{}").header("link", "</v1/orders?page=2>; rel=\"next\"").header("x-total-count", "40"),
    })
}

fn sent(host: &Host, api: &Web, tool: &str, arguments: Value) -> Seen {
    ok(host, tool, arguments);
    api.seen().pop().unwrap()
}

in_each_mode!(each_operation_is_a_tool_and_each_parameter_is_sent_in_its_style);
fn each_operation_is_a_tool_and_each_parameter_is_sent_in_its_style(s: &Scratch) {
    let api = api();
    let host = shop(s.plugin("openapi").write("shop.yaml", SHOP), &api, "shop.yaml");
    let status = status(&host, "openapi");
    assert_eq!(status.tools, ["orders_get", "replace", "delete_orders_id", "styles", "create", "charge"]);
    assert_has!(
        status.diagnostics.join("\n"),
        "POST /photos (upload) is left out",
        "image/png",
        "GET /photos is left out",
        "another file"
    );
    let hints = |tool: &str| host.catalog().tool(tool).unwrap().definition().annotations;
    assert_eq!(
        (hints("orders_get").read_only, hints("create").read_only, hints("delete_orders_id").destructive),
        (Some(true), Some(false), Some(true))
    );

    let got = sent(
        &host,
        &api,
        "orders_get",
        json!({"id": 7, "id_2": "a/b c", "country": "NO", "X-Trace": ["a", "b"], "theme": "a;b"}),
    );
    assert_eq!(
        (got.path.as_str(), got.header("x-trace"), got.header("x-key"), got.header("cookie")),
        ("/v1/orders/a%2Fb%20c?id=7&country=NO", Some("a,b"), Some("k"), Some("theme=a%3Bb"))
    );
    let styles = json!({"label": [1, 2], "matrix": {"r": 1}, "each": [1, 2], "joined": ["a,b", "c"], "piped": [1, 2], "spaced": [1, 2], "filter": {"a": {"b": [true]}}, "where": {"n": 1}});
    let query = "each=1&each=2&joined=a%2Cb,c&piped=1%7C2&spaced=1%202&filter%5Ba%5D%5Bb%5D%5B0%5D=true&%24where=%7B%22n%22%3A1%7D";
    assert_eq!(sent(&host, &api, "styles", styles).path, format!("/v1/styles/.1.2/;matrix=r,1?{query}"));
    let order = json!({"note": null, "parts": [{"note": "inner", "parts": []}]});
    assert_eq!(sent(&host, &api, "create", order.clone()).json(), order);
    assert_eq!(sent(&host, &api, "replace", json!({"id": "1", "body": order})).json(), order);
    assert_eq!(
        sent(&host, &api, "charge", json!({"amount": 5, "metadata": {"a": "b&c"}})).body,
        "amount=5&metadata%5Ba%5D=b%26c"
    );
    assert_has!(ok(&host, "delete_orders_id", json!({"id": "1"})), "next page", "page=2", "40");

    let before = api.seen().len();
    assert_has!(err(&host, "create", json!({"note": "a", "parts": [{}]})), "note");
    assert_has!(err(&host, "delete_orders_id", json!({"id": ".."})), "`id` cannot be");
    err(&host, "orders_get", json!({"id_2": "1", "X-Trace": ["a\r\nX-Admin: yes"]}));
    assert_eq!(api.seen().len(), before);
}

in_each_mode!(a_document_comes_from_a_url_and_the_key_goes_only_to_the_api);
fn a_document_comes_from_a_url_and_the_key_goes_only_to_the_api(s: &Scratch) {
    let (api, documents) = (api(), api());
    let host = shop(s.plugin("openapi"), &api, &format!("{}/shop.yaml", documents.url));
    assert_eq!(sent(&host, &api, "charge", json!({})).header("x-key"), Some("k"));
    assert_eq!(documents.seen()[0].header("x-key"), None);
}

#[test]
fn a_document_that_cannot_be_used_says_why() {
    let s = &Scratch::default();
    let api = api();
    s.plugin("openapi");
    for (text, said) in [
        ("swagger: '2.0'", "Swagger 2.0"),
        ("<html>", "no OpenAPI document"),
        ("{\"openapi\": ", "not valid JSON"),
        ("a: [\nb", "not valid YAML"),
        ("openapi: 3.1.0", "no operations"),
    ] {
        assert_has!(cause(&shop(s.write("a.yaml", text), &api, "a.yaml"), "openapi"), said);
    }
}

#[test]
fn any_text_stays_one_value_of_the_request() {
    let s = &Scratch::default();
    let api = api();
    let host = shop(
        s.plugin("openapi").write("shop.yaml", format!("\u{feff}{}", SHOP.replace('\n', "\r\n"))),
        &api,
        "shop.yaml",
    );
    let run = properties(100).run(&"x[ -~é🙂\n]{0,12}", |text| {
        let path = sent(&host, &api, "styles", json!({"label": [text], "matrix": {}, "each": [text]})).path;
        let url = reqwest::Url::parse(&format!("http://a{path}")).unwrap();
        prop_assert_eq!(url.path_segments().unwrap().count(), 4);
        prop_assert_eq!(url.query_pairs().into_owned().collect::<Vec<_>>(), [("each".to_owned(), text)]);
        Ok(())
    });
    run.unwrap();
}

#[test]
fn cookies_lines_of_json_and_inherited_properties_are_sent_as_servers_expect() {
    let s = &Scratch::default();
    let api = api();
    let spec = "
openapi: 3.0.3
paths:
  /bulk:
    post:
      parameters: [{name: key, in: cookie}, {name: $top, in: query}]
      requestBody: {content: {application/x-ndjson: {}}}
    put:
      requestBody: {content: {application/json: {schema: {required: [id], allOf: [{properties: {id: {readOnly: true}}}]}}}}
";
    let host = shop(s.plugin("openapi").write("bulk.yaml", spec), &api, "bulk.yaml");
    let got = sent(&host, &api, "post_bulk", json!({"key": "a/b+c==", "body": "{}\n{}\n"}));
    assert_eq!((got.header("cookie"), got.body.as_str()), (Some("key=a/b+c=="), "{}\n{}\n"));
    assert_has!(json!(host.catalog().tool("post_bulk").unwrap().definition()).to_string(), "Sent as `$top`.");
    assert_eq!(sent(&host, &api, "put_bulk", json!({"body": {}})).body, "{}");
}

#[test]
fn an_optional_file_or_an_unquoted_choice_costs_no_operation() {
    let s = &Scratch::default();
    let api = api();
    let spec = "
openapi: 3.0.3
paths:
  /notes:
    get:
      parameters:
        - {name: level, in: query, schema: {type: [string, 'null'], enum: [1, high], default: 1}}
        - {name: flag, in: query, schema: {type: string, enum: [True, False]}}
        - {name: version, in: query, schema: {type: string, enum: [1.10, 2.0]}}
    post:
      requestBody: {content: {multipart/form-data: {schema: {$ref: '#/form'}}}}
    patch:
      parameters: [{name: text, in: query}]
      requestBody: {content: {multipart/form-data: {schema: {$ref: '#/form'}}}}
    put:
      requestBody: {content: {multipart/form-data: {schema: {required: [scan], properties: {text: {}, scan: {format: binary}}}}}}
  /tables:
    post:
      requestBody: {content: {multipart/form-data: {schema: {$ref: '#/form'}}, text/csv: {}}}
    put:
      requestBody: {content: {multipart/form-data: {schema: {allOf: [{required: [scan]}], properties: {text: {}, scan: {format: binary}}}}}}
form: {properties: {text: {type: string}, scan: {type: string, format: binary}}}
";
    let host = shop(s.plugin("openapi").write("notes.yaml", spec), &api, "notes.yaml");
    let got = sent(&host, &api, "get_notes", json!({"level": "1", "flag": "True", "version": "1.10"}));
    assert_eq!(got.path, "/v1/notes?level=1&flag=True&version=1.10");
    let schema = host.catalog().tool("get_notes").unwrap().definition().input_schema.clone();
    assert_eq!(schema["properties"]["level"]["default"], "1");
    assert_has!(err(&host, "get_notes", json!({"level": "2"})), "`level`", "high");

    assert_has!(sent(&host, &api, "post_notes", json!({"text": "low tide"})).body, "name=\"text\"", "low tide");
    assert_has!(sent(&host, &api, "patch_notes", json!({"body": {"text": "ebb"}})).body, "ebb");
    assert_has!(err(&host, "post_notes", json!({"scan": "x"})), "scan");
    assert_has!(err(&host, "patch_notes", json!({"body": {"scan": "x"}})), "scan");
    assert_has!(status(&host, "openapi").diagnostics.join("\n"), "PUT /notes is left out", "PUT /tables is left out");
    assert_eq!(sent(&host, &api, "post_tables", json!({"body": "a,b"})).body, "a,b");
}

const CORNERS: &str = include_str!("../../fixtures/openapi/corners.yaml");

fn with_a_key_in_the_query(s: &Scratch, api: &Web, document: &str) -> Host {
    let config = format!("config = {{ spec = 'api', base_url = '{}', query.key = 's&t' }}", api.url);
    s.write("api", document).toolkit("openapi", "", &config).host()
}

#[test]
fn a_request_is_as_the_specification_says() {
    let s = &Scratch::default();
    let api = Web::start(|seen| match seen.path.split('?').next().unwrap() {
        "/moved" => Reply::new(301, "").header("location", "/new"),
        "/found" => Reply::new(302, "").header("location", "/new"),
        _ => Reply::new(200, "{}").header("link", "</new?key=s%26t&page=2>; rel=\"next\""),
    });
    let host = with_a_key_in_the_query(s, &api, CORNERS);
    let moved = sent(&host, &api, "moved", json!({"title": "x"}));
    assert_eq!((moved.method.as_str(), moved.path.as_str(), moved.json()), ("POST", "/new", json!({"title": "x"})));
    assert_has!(err(&host, "found", json!({})), "302", "/new", "not followed");
    let star = sent(&host, &api, "star", json!({"q": "a b"}));
    assert_eq!((star.path.as_str(), star.header("content-length")), ("/star?q=a%20b&key=s%26t", Some("0")));
    assert_has!(ok(&host, "star", json!({})), "/new?page=2");
    assert_eq!(sent(&host, &api, "form", json!({"a": ["x"], "b": "y"})).body, "a=%5B%22x%22%5D&b=y");
    assert_has!(sent(&host, &api, "parts", json!({"a": "x"})).body, "Content-Type: application/json\r\n\r\n\"x\"\r\n");
    let cat = json!({"kind": "Cat", "lives": 9});
    assert_eq!(sent(&host, &api, "pet", json!({"body": cat})).json(), cat);
    assert_has!(host.catalog().tool("pet").unwrap().definition().input_schema, "lives");
    assert_eq!(sent(&host, &api, "stored", json!({"body": {"name": "a"}})).json(), json!({"name": "a"}));
    assert_eq!(sent(&host, &api, "patch", json!({"title": "x", "private": null})).json(), json!({"title": "x"}));
}

#[test]
fn what_large_documents_hold_costs_no_operation_and_no_client() {
    let s = &Scratch::default();
    let catalog = with_a_key_in_the_query(s, &api(), CORNERS).catalog();
    let listed = &catalog.tool("odd").unwrap_or_else(|| panic!("{catalog:#?}")).definition().input_schema["properties"];
    assert_eq!(listed["bound"]["minimum"].as_f64(), Some(-9223372036854776000.0));
    assert_eq!(listed["choice"]["enum"], json!(["a", "b"]));
    assert_eq!(listed["python"], json!({"type": "string", "description": r"It must match ^[\w-.]+\_$"}));
}

#[test]
fn schemas_that_all_lead_to_each_other_do_not_all_go_into_each_tool() {
    let s = &Scratch::default();
    let reference = |n: usize| json!({"$ref": format!("#/components/schemas/S{}", n % 300)});
    let schema = |n: usize| json!({"type": "object", "properties": {"name": {"type": "string"}, "a": reference(n + 1), "b": reference(n * 7 + 3)}});
    let body = |n: usize| json!({"content": {"application/json": {"schema": reference(n)}}});
    let operation = |n: usize| json!({"post": {"operationId": format!("op{n}"), "requestBody": body(n)}});
    let paths: Value = (0..300).map(|n| (format!("/{n}"), operation(n))).collect();
    let schemas: Value = (0..300).map(|n| (format!("S{n}"), schema(n))).collect();
    let api = api();
    let document = json!({"openapi": "3.1.0", "paths": paths, "components": {"schemas": schemas}});
    let host = with_a_key_in_the_query(s, &api, &document.to_string());
    let sizes: Vec<usize> =
        host.catalog().tools().iter().map(|tool| tool.definition().input_schema.to_string().len()).collect();
    assert!(sizes.len() == 300 && sizes.iter().all(|size| *size < schemas.to_string().len() / 3), "{sizes:?}");
    let deep = (0..20).fold(json!({"name": "z"}), |inner, _| json!({"a": inner}));
    assert_eq!(sent(&host, &api, "op1", deep.clone()).json(), deep);
    assert_has!(err(&host, "op1", json!({"a": {"b": {"name": []}}})), "`a.b.name` takes a string");
}
