//! Every way to define a tool, called through a host.

use serde_json::json;
use toolbay::Host;
use toolbay_plugin::prelude::*;
use toolbay_tests::{Scratch, assert_has};

use crate::{cause, err, ok, wait};

/// Search the notes.
///
/// # Arguments
///
/// * `query` - What to find.
#[tool("search", return_direct, title = "Search", read_only, open_world = false)]
fn search_api(
    query: &str,
    /// How many.
    #[arg(default = 10, min = 1, max = 99)]
    limit: u32,
    r#type: Option<&str>,
    #[arg(default)] tags: &[String],
) -> String {
    format!("{query} {limit} {type:?} {tags:?}")
}

#[derive(Deserialize, JsonSchema)]
struct Range {
    /// Where it starts.
    from: i64,
    #[serde(default)]
    to: i64,
}

/// Takes the fields.
#[tool(args_schema = Range)]
fn fields(to: i64, from: i64) -> i64 {
    to - from
}

#[tool(args_schema = Range, description = "Takes the whole.")]
async fn whole(range: Range) -> i64 {
    range.to - range.from
}

/// Shouts.
#[tool(infer_schema = false)]
fn shout(text: &str) -> String {
    text.to_uppercase()
}

/// Borrows.
#[tool]
async fn trim(#[arg(max = 3)] text: &str, numbered: Option<std::collections::BTreeMap<u8, bool>>) -> Result<&str> {
    Ok(if numbered.is_some_and(|flags| flags[&1]) { text.trim() } else { text })
}

#[test]
fn a_result_may_borrow_and_a_bound_on_text_is_its_length() {
    let host = Host::builder().toolkit(tools![trim].into_builtin("t")).build().unwrap();
    assert_eq!(ok(&host, "trim", json!({"text": " a ", "numbered": {"1": "true"}})), "a");
    assert_has!(err(&host, "trim", json!({"text": "long"})), "longer than 3");
}

/// The async twin.
#[tool("shout", infer_schema = false)]
async fn ashout(text: String) -> String {
    text + "!"
}

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Shape {
    Square { side: u8 },
    Dot,
}

/// Flattens.
#[tool]
fn area(scale: u8, #[serde(flatten)] shape: Shape) -> u8 {
    if let Shape::Square { side } = shape { scale * side * side } else { 0 }
}

struct Scale(i64);

impl Runnable for Scale {
    type Input = Range;
    type Output = i64;

    fn name(&self) -> &str {
        "scale"
    }

    fn description(&self) -> &str {
        "Scales."
    }

    fn invoke(&self, _: &Context, range: Range) -> Result<i64> {
        Ok(range.from * self.0)
    }

    async fn ainvoke(&self, _: &Context, range: Range) -> Result<i64> {
        Ok(-range.from * self.0)
    }
}

fn functions() -> Host {
    Host::builder()
        .toolkit(tools![search_api, fields, whole, shout, ashout, area, Scale(3)].into_builtin("all"))
        .build()
        .unwrap()
}

#[test]
fn a_signature_and_its_docs_become_the_definition() {
    let host = functions();
    let expected = json!({
        "name": "search", "title": "Search", "description": "Search the notes.",
        "inputSchema": {
            "type": "object",
            "properties": {
                "query": {"type": "string", "description": "What to find."},
                "limit": {"type": "integer", "description": "How many.", "default": 10, "minimum": 1, "maximum": 99},
                "type": {"type": ["string", "null"]},
                "tags": {"type": "array", "items": {"type": "string"}, "default": []},
            },
            "required": ["query"], "additionalProperties": false,
        },
        "annotations": {"readOnlyHint": true, "openWorldHint": false}, "sync": true, "returnDirect": true,
    });
    assert_eq!(json!(host.catalog().tool("search").unwrap().definition()), expected);
    let result = host.call_blocking("search", json!({"query": "q", "type": "t"}));
    assert_eq!((result.to_text().as_str(), result.return_direct()), ("q 10 Some(\"t\") []", true));
    assert_eq!(search_api("plain", 1, None, &[]), "plain 1 None []");
}

#[test]
fn a_schema_can_be_given_or_switched_off() {
    let host = functions();
    assert_eq!([ok(&host, "fields", json!({"from": 2})), ok(&host, "whole", json!({"from": 2, "to": 7}))], ["-2", "5"]);
    assert_eq!(
        host.catalog().tool("fields").unwrap().definition().input_schema["properties"]["from"]["description"],
        "Where it starts."
    );
    for sent in [r#"{"input": "hi"}"#, r#""hi""#, "hi"] {
        assert_eq!(host.call_blocking("shout", sent).to_text(), "HI");
    }
    assert_eq!(wait(host.call("shout", "hi")).to_text(), "hi!");
}

#[test]
fn a_flattened_enum_is_closed_as_a_whole() {
    let host = functions();
    assert_eq!(ok(&host, "area", json!({"scale": 2, "kind": "Square", "side": "3"})), "18");
    assert_has!(
        err(&host, "area", json!({"scale": 2, "kind": "dot", "sied": 1})),
        "`sied` is not known; did you mean `side`?"
    );
}

#[test]
fn a_runnable_has_both_twins() {
    let host = functions();
    assert_eq!(
        [ok(&host, "scale", json!({"from": 2})), wait(host.call("scale", json!({"from": 2}))).to_text()],
        ["6", "-6"]
    );
}

#[derive(Deserialize, JsonSchema)]
struct Names {
    names: Vec<String>,
}

struct ByHand(PathBuf, Vec<String>);

impl Toolkit for ByHand {
    fn definitions(&self) -> Vec<ToolDefinition> {
        self.1.iter().map(|name| ToolDefinition::new(name, "Made at run time.", json!({"type": "object"}))).collect()
    }

    fn execute(&self, name: &str, input: Value) -> ToolResult {
        ToolResult::text(format!("{name} {input} {}", Context::current().unwrap().root() == self.0))
    }
}

#[toolkit(instructions = |this| format!("There are {}.", this.1.len()), permissions(read = ["a\"b"], run), version = "2.0", renamed_settings(tools = "names"))]
impl ByHand {
    fn new(root: &Path, config: Names) -> Result<Self> {
        ensure!(!config.names.is_empty(), "give some names");
        Ok(Self(root.to_owned(), config.names))
    }
}

export!(ByHand);

#[test]
fn a_hand_written_toolkit_makes_its_tools_from_its_settings() {
    let s = Scratch::default();
    let with = |names: &str| {
        s.settings(format!("[toolkits.by_hand]\nconfig.names = {names}")).builder().toolkit(plugin()).build().unwrap()
    };
    let host = with("['one', 'two']");
    assert_eq!(ok(&host, "two", json!({"x": 1})), r#"two {"x":1} true"#);
    assert_eq!(host.catalog().instructions(), Some("by_hand: There are 2."));
    assert_has!(cause(&with("[]"), "by_hand"), "give some names");
    assert_has!(cause(&with("['one', 'one']"), "by_hand"), "two tools are named `one`");
    let with_the_old_key = s.settings("toolkits.by_hand.config.tools = ['old']").builder().toolkit(plugin());
    assert_eq!(ok(&with_the_old_key.build().unwrap(), "old", json!({})), "old {} true");
    let manifest = plugin().manifest().clone();
    assert_eq!(
        (manifest.version.as_str(), manifest.permissions.read[0].as_str(), manifest.permissions.run),
        ("2.0", "a\"b", true)
    );
}

struct Counter(u8);

#[toolkit]
impl Counter {
    fn new(start: u8) -> Self {
        Self(start)
    }

    /// Marked.
    #[tool]
    fn marked(&self) -> u8 {
        self.unmarked()
    }

    /// Switched off.
    #[tool(when = |counter| counter.0 == 0)]
    fn only_at_zero() {}

    /// Not marked.
    pub fn unmarked(&self) -> u8 {
        self.0
    }
}

#[test]
fn only_marked_methods_are_tools() {
    let host = Host::builder().toolkit(Counter::new(7)).build().unwrap();
    assert_eq!(crate::status(&host, "counter").tools, ["marked"]);
    assert_eq!(ok(&host, "marked", json!({})), "7");
}

struct Twins;

#[toolkit]
impl Twins {
    /// Pays.
    #[tool]
    fn pay(&self, sum: u8, pin: u8) -> u8 {
        sum + pin
    }

    #[tool("pay")]
    async fn apay(&self, sum: u8, #[arg(user)] pin: u8) -> u8 {
        sum + pin
    }

    /// Fetches.
    #[cfg(not(test))]
    #[tool]
    fn fetch(&self) {}

    #[tool("fetch")]
    async fn afetch(&self) -> &'static str {
        "async"
    }
}

#[test]
fn either_twin_can_keep_an_argument_for_the_user_or_be_compiled_out() {
    let host = Host::builder().toolkit(Twins).build().unwrap();
    assert_eq!(host.catalog().tool("pay").unwrap().definition().user_input, ["pin"]);
    assert_eq!(ok(&host, "fetch", json!({})), "async");
}

/// Reports, and names its call.
#[tool(inline)]
fn report(ctx: &Context) -> String {
    ctx.progress(1.0, None, "");
    ctx.call_id()
}

#[test]
fn each_inline_call_has_its_own_id_and_progress() {
    let host = Host::builder().toolkit(tools![report].into_builtin("r")).build().unwrap();
    let call = || {
        let (sender, events) = std::sync::mpsc::channel();
        let call = toolbay::Call::new("report", "{}").on_event(move |event| sender.send(event).unwrap());
        let id = host.run_blocking(call).to_text();
        assert!(matches!(events.try_iter().collect::<Vec<_>>()[..], [toolbay::Event::Progress { done: 1.0, .. }]));
        id
    };
    assert_ne!(call(), call());
}
