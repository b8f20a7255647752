//! `toolbay run`, against servers that bend their format.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};

use serde_json::{Value, json};
use toolbay_tests::{Ran, Reply, Scratch, Web, assert_has};

fn events(chunks: impl IntoIterator<Item = String>) -> Reply {
    let body: String = chunks.into_iter().map(|chunk| format!("data: {chunk}\n\n")).collect();
    Reply::new(200, body).header("content-type", "text/event-stream")
}

/// Each of `deltas` is JSON text.
fn stream(deltas: &[&str]) -> Reply {
    let chunks = deltas.iter().map(|delta| format!(r#"{{"choices":[{{"delta":{delta}}}]}}"#));
    events(chunks.chain([r#"{"choices":[{"delta":{},"finish_reason":"stop"}]}"#, "[DONE]"].map(String::from)))
}

fn calls(pieces: &[&str]) -> Reply {
    let deltas: Vec<_> = pieces.iter().map(|piece| format!(r#"{{"tool_calls":[{piece}]}}"#)).collect();
    stream(&deltas.iter().map(String::as_str).collect::<Vec<_>>())
}

fn hello() -> Reply {
    stream(&[r#"{"content":"Hello"}"#])
}

fn whole(body: Value) -> Reply {
    Reply::new(200, body).header("content-type", "application/json")
}

fn serve(replies: impl IntoIterator<Item = Reply>) -> Web {
    let mut replies = Vec::from_iter(replies).into_iter();
    Web::start(move |_| replies.next().unwrap_or_else(|| Reply::new(400, "one request too many")))
}

fn run(s: &Scratch, provider: &str, url: &str, flags: &[&str]) -> Ran {
    s.cli(&[&["run", "Go.", "--model", &format!("{provider}:m"), "--base-url", url], flags].concat())
}

/// The messages that the second request adds.
fn after_calls(s: &Scratch, first: Reply) -> Vec<Value> {
    let web = serve([first, hello()]);
    run(s, "openai", &web.url, &[]).exits(0);
    web.seen()[1].json()["messages"].as_array().unwrap()[1..].to_vec()
}

#[test]
fn calls_are_put_together_however_they_are_streamed() {
    let s = Scratch::default();
    s.plugin("math");
    let more = |text: &str| json!({"index": 0, "function": {"arguments": text}}).to_string();
    let first = r#"{"index":0,"id":"c1","function":{"name":"add","arguments":""}}"#;
    let new_ids = [
        first,
        r#"{"index":0,"id":"c2","function":{"arguments":"{\"a\":19,"}}"#,
        r#"{"index":0,"id":"c3","function":{"arguments":"\"b\":23}"}}"#,
    ];
    let no_ids = [
        r#"{"index":0,"function":{"name":"add","arguments":"{\"a\":19,\"b\":23}"}}"#,
        r#"{"index":0,"function":{"name":"add","arguments":"{\"a\":1,\"b\":2}"}}"#,
    ];
    for (reply, sums) in [
        (calls(&new_ids), vec!["42"]),
        (calls(&no_ids), vec!["42", "3"]),
        (calls(&[first, &more("{}"), &more(r#"{"a":19,"#), &more(r#""b":23}"#)]), vec!["42"]),
        (calls(&[first, &more(r#"{"a":1"#), &more("00"), &more("00"), &more(r#","b":1}"#)]), vec!["10001"]),
    ] {
        let messages = after_calls(&s, reply);
        let ids: Vec<_> = messages[0]["tool_calls"].as_array().unwrap().iter().map(|call| &call["id"]).collect();
        assert_eq!(messages[1..].iter().map(|result| &result["content"]).collect::<Vec<_>>(), sums);
        assert_eq!(messages[1..].iter().map(|result| &result["tool_call_id"]).collect::<Vec<_>>(), ids);
        assert!(ids.len() == 1 || ids[0] != ids[1]);
    }
}

#[test]
fn only_text_parts_are_the_answer_and_reasoning_goes_back_unchanged() {
    let s = Scratch::default();
    let parts =
        r#"{"content":[{"type":"thinking","thinking":[{"type":"text","text":"Hmm."}]},{"type":"text","text":"Hel"}]}"#;
    let web = serve([stream(&[parts, r#"{"content":"lo"}"#])]);
    assert_eq!(run(s.plugin("math"), "openai", &web.url, &[]).exits(0).out, "Hello\n");

    let sealed = json!({"type": "reasoning.encrypted", "data": "c2VhbGVk", "id": "c1", "format": "google-gemini-v1", "index": 0});
    let details = |detail: Value| json!({"reasoning_details": [detail]}).to_string();
    let reply = stream(&[
        &details(sealed.clone()),
        &details(json!({"type": "reasoning.text", "text": "Let me ", "index": 1})),
        &details(json!({"type": "reasoning.text", "text": "add.", "signature": "s", "index": 1})),
        r#"{"tool_calls":[{"index":0,"id":"c1","function":{"name":"add","arguments":"{}"}}]}"#,
    ]);
    let joined = json!({"type": "reasoning.text", "text": "Let me add.", "index": 1, "signature": "s"});
    assert_eq!(after_calls(&s, reply)[0]["reasoning_details"], json!([sealed, joined]));
}

#[test]
fn a_models_arguments_reach_the_tool_as_meant_or_are_refused_by_name() {
    let s = Scratch::default();
    s.echo_plugin();
    let call = |tool: &str, arguments: &str| {
        let piece = format!(r#"{{"index":0,"id":"c","function":{{"name":"{tool}","arguments":{arguments}}}}}"#);
        after_calls(&s, calls(&[&piece]))[1]["content"].as_str().unwrap().to_owned()
    };
    let quoted = |text: &str| json!(text).to_string();
    assert_eq!(call("echo", &quoted("{\"note\":\"one\n\ttwo\"}")), r#"{"note":"one\n\ttwo"}"#);
    assert_eq!(call("say", &quoted("42")), r#"{"input":"42"}"#);
    for arguments in [r#"{"serial":1180591620717411303425}"#, r#"{"data":{"serial":1180591620717411303425}}"#] {
        assert_has!(call("echo", &quoted(arguments)), "Error: Invalid", "serial`");
        assert_has!(call("echo", arguments), "Error: Invalid", "serial`");
    }
    let exact = r#"{"amount":12345678901234567.89}"#;
    assert_eq!([call("echo", exact), call("echo", &quoted(exact))], [exact, exact]);
}

#[test]
fn a_field_that_the_server_does_not_know_is_left_out_from_then_on() {
    let s = Scratch::default();
    s.plugin("math");
    for status in [400, 422] {
        let mut replies = [calls(&[r#"{"id":"c","function":{"name":"add"}}"#]), hello()].into_iter();
        let web = Web::start(move |seen| {
            match ["stream_options", "max_tokens"].iter().find(|name| seen.body.contains(*name)) {
                Some(name) => Reply::new(status, json!({"error": {"message": format!("Unknown field: {name}")}})),
                None => replies.next().unwrap(),
            }
        });
        assert_eq!(run(&s, "openai", &web.url, &["--max-tokens", "9"]).exits(0).out, "Hello\n");
        assert_eq!(web.seen().len(), 4);
        assert_eq!(web.seen()[3].json()["max_completion_tokens"], 9);
    }
}

#[test]
fn a_whole_reply_stands_for_a_stream() {
    let s = Scratch::default();
    let text = json!([{"type": "text", "text": "Hello"}]);
    let message = json!({"role": "assistant", "content": "Hello"});
    for (provider, body) in [
        (
            "openai",
            json!({"object": "chat.completion", "choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}),
        ),
        (
            "openai-responses",
            json!({"status": "completed", "error": null, "output": [{"type": "message", "content": text}]}),
        ),
        ("anthropic", json!({"type": "message", "content": text, "stop_reason": "end_turn"})),
        ("gemini", json!([{"candidates": [{"content": {"parts": text}, "finishReason": "STOP"}]}])),
        ("ollama", json!({"message": message, "done": true})),
    ] {
        assert_eq!(run(&s, provider, &serve([whole(body)]).url, &[]).exits(0).out, "Hello\n", "{provider}");
    }
    let failure = serve([whole(json!({"error": {"message": "The model is loading"}}))]);
    assert_has!(run(&s, "openai", &failure.url, &[]).exits(1).err, "The model is loading");
    assert_has!(run(&s, "openai", &serve([Reply::new(200, "<html>")]).url, &[]).exits(1).err, "--base-url");
}

#[test]
fn a_failure_in_the_middle_of_a_stream_is_no_success() {
    let s = Scratch::default();
    for (failure, told) in [
        (r#"data: {"object":"error","message":"Out of memory"}"#, "Out of memory"),
        ("event: error\ndata: Out of memory", "Out of memory"),
        (r#"error: {"message":"Out of memory"}"#, "Out of memory"),
        (r#"{"error":"Out of memory"}"#, "Out of memory"),
        (r#"data: {"choices":[{"error":{"message":"Out of memory"}}]}"#, "Out of memory"),
        (r#"data: {"choices":[{"finish_reason":"tool_calls"}]}"#, "sent none"),
    ] {
        let start = r#"data: {"choices":[{"delta":{"content":"So"}}]}"#;
        let body = format!("{start}\n\n{failure}\n\ndata: [DONE]\n\n");
        let web = Web::start(move |_| Reply::new(200, &body).header("content-type", "text/event-stream"));
        assert_has!(run(&s, "openai", &web.url, &[]).exits(1).err, told);
    }
}

#[test]
fn a_stream_that_can_be_read_is_read() {
    let s = Scratch::default();
    let last = r#"{"error":"","choices":[{"delta":{"content":"Hello"},"finish_reason":"stop"}]}"#;
    for body in [
        format!("\u{feff}\r\nx-trace: 1\r\nnoise\r\n\r\ndata: {last}\r\n\r\n"),
        format!("event: ping\ndata: 12:00\n\ndata: ping\r\rdata: {last}"),
        format!("data: {}\n\n", last.replace(",\"finish", "\ndata: ,\"finish")),
        last.replace(',', ",\n"),
    ] {
        let web = serve([Reply::new(200, &body).header("content-type", "text/event-stream")]);
        assert_eq!(run(&s, "openai", &web.url, &[]).exits(0).out, "Hello\n", "{body}");
    }
    let halves = stream(&[r#"{"content":"a\\ud83d"}"#, r#"{"content":"\ud83d"}"#, "{}", r#"{"content":"\ude00b"}"#]);
    assert_eq!(run(&s, "openai", &serve([halves]).url, &[]).exits(0).out, "a\\ud83d😀b\n");

    s.plugin("math");
    let lone = stream(&[r#"{"tool_calls":{"id":"c","function":{"name":"add","arguments":{"a":1,"b":2}}}}"#]);
    assert_eq!(after_calls(&s, lone)[1]["content"], "3");
    let interleaved = calls(&[
        r#"{"index":"0","function":{"name":"add","arguments":"{\"a\":1,"}}"#,
        r#"{"index":"1","function":{"name":"add","arguments":"{\"a\":5,\"b\":5}"}}"#,
        r#"{"index":"0","function":{"arguments":"\"b\":2}"}}"#,
    ]);
    assert_eq!(after_calls(&s, interleaved)[1]["content"], "3");
}

#[test]
fn a_gateways_error_shows_its_inner_cause() {
    let s = Scratch::default();
    for raw in [r#"{"error":{"message":"This model takes at most 7 tools"}}"#, "This model takes at most 7 tools"] {
        let web = serve([Reply::new(
            400,
            json!({"error": {"message": "Provider returned error", "metadata": {"raw": raw}}}),
        )]);
        assert_has!(
            run(&s, "openai", &web.url, &[]).exits(1).err,
            "Provider returned error: This model takes at most 7 tools"
        );
    }
}

#[test]
fn an_empty_reply_is_no_success() {
    let s = Scratch::default();
    for content in [r#"{"role":"assistant","content":""}"#, r#"{"content":"\n","reasoning_content":"Hmm."}"#] {
        assert_has!(run(&s, "openai", &serve([stream(&[content])]).url, &[]).exits(1).err, "gave no answer");
    }
}

#[test]
fn gemini_is_waited_for_as_it_asks_and_its_stop_reasons_are_told() {
    let s = Scratch::default();
    let limited =
        |delay: &str| Reply::new(429, json!({"error": {"message": "Quota", "details": [{}, {"retryDelay": delay}]}}));
    let ends = |reason: &str, text: &str| {
        events([json!({"candidates": [{"content": {"parts": [{"text": text}]}, "finishReason": reason}]}).to_string()])
    };
    let web = serve([limited("0.01s"), ends("MALFORMED_FUNCTION_CALL", ""), ends("STOP", "Hello")]);
    assert_eq!(run(&s, "gemini", &web.url, &[]).exits(0).out, "Hello\n");
    assert_has!(run(&s, "gemini", &serve([limited("3600s")]).url, &[]).exits(1).err, "try again in 3600 s");
    assert_has!(run(&s, "gemini", &serve([ends("LANGUAGE", "")]).url, &[]).exits(1).err, "declined", "LANGUAGE");
    assert_has!(run(&s, "gemini", &serve([ends("OTHER", "So")]).url, &[]).exits(1).err, "OTHER");
}

/// The real server is driven by `cargo xtask interop ollama`. No model that thinks is small enough for that.
#[test]
fn ollama_gets_its_thinking_back_and_a_context_that_fits() {
    let s = Scratch::default();
    let lines = |messages: &[Value]| {
        let lines: String = messages.iter().map(|message| format!("{}\n", json!({"message": message}))).collect();
        Reply::new(200, lines + r#"{"done":true}"#).header("content-type", "application/x-ndjson")
    };
    let call = json!({"tool_calls": [{"function": {"name": "repeat", "arguments": {"text": "word ", "times": 9000}}}]});
    let web = serve([lines(&[json!({"thinking": "Hmm."}), call]), lines(&[json!({"content": "Hello"})])]);
    assert_eq!(run(s.plugin("kit"), "ollama", &format!("{}/v1", web.url), &[]).exits(0).out, "Hello\n");
    let [first, second] = [0, 1].map(|index| web.seen()[index].json());
    assert_eq!((web.seen()[0].path.as_str(), &first["think"]), ("/api/chat", &json!(true)));
    assert_eq!([&first, &second].map(|body| &body["options"]["num_ctx"]), [16384, 32768]);
    assert_eq!([&second["messages"][2]["thinking"], &second["messages"][3]["tool_name"]], ["Hmm.", "repeat"]);

    let gateway = Web::start(|seen| if seen.path == "/v1/chat/completions" { hello() } else { Reply::new(404, "") });
    assert_eq!(run(&s, "ollama", &format!("{}/v1", gateway.url), &[]).exits(0).out, "Hello\n");
}

/// Relays one SOCKS5 connection to a port on loopback, and returns the name that it was for.
fn relay(listener: &TcpListener) -> String {
    let (mut client, _) = listener.accept().unwrap();
    let mut greeting = [0; 2];
    client.read_exact(&mut greeting).unwrap();
    client.read_exact(&mut vec![0; greeting[1].into()]).unwrap();
    client.write_all(&[5, 0]).unwrap();
    let mut request = [0; 5];
    client.read_exact(&mut request).unwrap();
    let (mut name, mut port) = (vec![0; request[4].into()], [0; 2]);
    client.read_exact(&mut name).and_then(|()| client.read_exact(&mut port)).unwrap();
    let server = TcpStream::connect((Ipv4Addr::LOCALHOST, u16::from_be_bytes(port))).unwrap();
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).unwrap();
    for (mut from, mut to) in [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)] {
        std::thread::spawn(move || std::io::copy(&mut from, &mut to));
    }
    String::from_utf8(name).unwrap()
}

#[test]
fn a_socks_proxy_carries_all_but_requests_to_this_machine() {
    let s = Scratch::default();
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let variable = format!("socks5h://{}", proxy.local_addr().unwrap());
    let relayed = std::thread::spawn(move || relay(&proxy));
    for host in ["127.0.0.1", "model.invalid"] {
        let web = Web::start(|_| hello());
        let url = web.url.replace("127.0.0.1", host);
        let mut command = s.command(&["run", "Go.", "--model", "openai:m", "--base-url", &url]);
        assert_eq!(Ran::of(command.env("ALL_PROXY", &variable), "").exits(0).out, "Hello\n");
    }
    toolbay_tests::eventually("the proxy is used", || relayed.is_finished());
    assert_eq!(relayed.join().unwrap(), "model.invalid");
}
