//! `call`: runs one tool with arguments from the command line, and prints its result.

use std::collections::{BTreeMap, HashSet};
use std::io::Read;
use std::process::ExitCode;

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use toolbay::{Call, CallResult, Decision, Event, Failure, Host, Pending, ToolDefinition};
use toolbay_schema::json::parse_exactly;

use crate::cli::CallArgs;
use crate::streams::Streams;
use crate::terminal::{Person, print, printable};
use crate::{Usage, signals};

pub fn run(host: &Host, args: &CallArgs, streams: &Streams) -> Result<ExitCode> {
    let tool = host.catalog_with(&args.tool).tool(&args.tool).map(|tool| tool.definition().clone());
    let mut arguments = read_arguments(&args.arguments, tool.as_ref(), streams)?;
    let mut from_user = take_user_fields(&mut arguments, tool.as_ref().map_or(&[], |tool| &tool.user_input));
    let stop = signals::stop_token()?;
    let person = Person::at(&streams.input);
    // It shows on a terminal only, from the first report on.
    let bar = ProgressBar::no_length().with_finish(ProgressFinish::AndClear);

    // A question holds the bar, and must let go of it if its tool ends first.
    let call_is_over = stop.child_token();

    let mut call = Call::new(&args.tool, arguments).cancel_on(stop.clone()).on_event({
        let bar = bar.clone();
        move |event| show_progress(&bar, event)
    });
    if let Some(person) = person.clone() {
        let stop = call_is_over.clone();
        let bar = bar.clone();
        call = call.on_ask(move |question| std::future::ready(bar.suspend(|| person.answer(&question, &stop))));
    }
    if args.yes {
        // It speaks for the call that was typed, and not for those that the tool makes.
        call = call
            .on_confirm(|asked| async move { if asked.caller.is_none() { Decision::Allow } else { Decision::Later } });
    } else if let Some(person) = person.clone() {
        let stop = stop.clone();
        call = call.on_confirm(move |asked| {
            // The host puts a tool's own calls to the person as questions, one at a time.
            if asked.caller.is_some() {
                return std::future::ready(Decision::Later);
            }
            let agreed = person.confirms(asked.tool.name(), &asked.arguments, &stop);
            std::future::ready(if agreed { Decision::Allow } else { Decision::Deny(String::new()) })
        });
    }
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    let run = |call| {
        if args.prefer_async { runtime.block_on(host.run(call)) } else { host.run_blocking(call) }
    };
    // Without the user's fields, a tool that has some answers with its form. A person then fills in the rest of it.
    let mut result = if person.is_some() { run(call.clone()) } else { run(call.clone().user_input(from_user.clone())) };
    if let Some(person) = &person
        && let Some(Pending::Input { schema, .. }) = result.pending()
    {
        person.fill_in(schema, &mut from_user, &stop);
        result = run(call.user_input(from_user));
    }
    call_is_over.cancel();
    bar.finish_and_clear();
    let code = report(result, args.json, streams)?;
    Ok(if stop.is_cancelled() { signals::INTERRUPTED.into() } else { code })
}

fn report(mut result: CallResult, as_json: bool, streams: &Streams) -> Result<ExitCode> {
    if let Some(Pending::Confirmation { .. }) = result.pending() {
        let text =
            format!("`{}` did not run: it needs confirmation. Run it on a terminal, or pass --yes.", result.tool());
        result.content = vec![toolbay::Content::text(text)];
    }
    if as_json {
        let mut json = result.to_mcp();
        if !result.artifacts.is_empty() {
            json["_meta"]["toolbay/artifacts"] = json!(result.artifacts);
        }
        print(&streams.output, &json.to_string())?;
    } else if result.is_error {
        if result.failure() == Some(Failure::Cancelled) {
            // Ends the line on which the terminal shows `^C`.
            eprintln!();
        }
        eprintln!("{}", printable(&result.to_text()));
    } else {
        print(&streams.output, &result.to_text())?;
    }
    Ok(if result.is_error { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn read_arguments(words: &[String], tool: Option<&ToolDefinition>, streams: &Streams) -> Result<String> {
    match words {
        [dash] if dash == "-" => read_standard_input(streams),
        [json] if split_pair(json).is_none() => Ok(json.clone()),
        pairs => parse_pairs(pairs, tool),
    }
}

fn read_standard_input(streams: &Streams) -> Result<String> {
    // Reading a little past the limit is enough for the host to refuse it.
    let limit = toolbay::limits::ARGUMENT_BYTES as u64 + 4;
    let mut text = String::new();
    (&streams.input).take(limit).read_to_string(&mut text).context("cannot read standard input as UTF-8")?;
    Ok(text)
}

/// Splits `key=value`. `None` for JSON that happens to hold a `=`.
fn split_pair(word: &str) -> Option<(&str, &str)> {
    word.split_once('=').filter(|(key, _)| !key.is_empty() && !key.contains(['{', '[', '"', '`', ' ', '\n']))
}

/// The JSON of an object. It stays text, so that a number keeps all its digits.
fn parse_pairs(words: &[String], tool: Option<&ToolDefinition>) -> Result<String> {
    let mut keys = HashSet::new();
    let mut members = Vec::new();
    for word in words {
        let (key, text) = split_pair(word).ok_or_else(|| {
            Usage(format!("`{word}` is not key=value; give such pairs, or one JSON object in quotes"))
        })?;
        if !keys.insert(key) {
            return Err(Usage(format!("`{key}` is given twice; write a list as {key}='[\"one\", \"two\"]'")).into());
        }
        let is_text = tool.is_some_and(|tool| {
            tool.user_input.iter().any(|field| field == key) || takes_text(&tool.input_schema["properties"][key])
        });
        let is_json = !is_text && serde_json::from_str::<&RawValue>(text).is_ok();
        members.push(member(key, &if is_json { text.to_owned() } else { json!(text).to_string() }));
    }
    Ok(format!("{{{}}}", members.join(",")))
}

fn member(key: &str, json: &str) -> String {
    format!("{}:{json}", json!(key))
}

/// The shell has no types: a value is text if `schema` takes text, and else JSON if it reads as that.
pub(super) fn typed(text: &str, schema: &Value) -> Value {
    if takes_text(schema) {
        return text.into();
    }
    parse_exactly(text).unwrap_or_else(|| text.into())
}

fn takes_text(schema: &Value) -> bool {
    let listed = |keyword: &str| schema[keyword].as_array().into_iter().flatten();
    schema["type"] == "string"
        || listed("type").any(|kind| kind == "string")
        || listed("anyOf").chain(listed("oneOf")).any(takes_text)
}

/// Here the caller is the user, so fields that a model may not fill in can be on the command line.
fn take_user_fields(arguments: &mut String, fields: &[String]) -> Map<String, Value> {
    let mut from_user = Map::new();
    if fields.is_empty() {
        return from_user;
    }
    let Ok(object) = serde_json::from_str::<BTreeMap<String, &RawValue>>(arguments) else { return from_user };
    let mut others = Vec::new();
    for (key, value) in object {
        if fields.contains(&key) {
            from_user.insert(key, typed(value.get(), &Value::Null));
        } else {
            others.push(member(&key, value.get()));
        }
    }
    *arguments = format!("{{{}}}", others.join(","));
    from_user
}

fn show_progress(bar: &ProgressBar, event: Event) {
    const STEPS: u64 = 1000;
    let Event::Progress { done, total, message, .. } = event else { return };
    let message = printable(&message.unwrap_or_default()).replace('\n', " ");
    match total {
        Some(total) if total > 0.0 => {
            bar.update(|state| {
                state.set_len(STEPS);
                state.set_pos((done / total * STEPS as f64) as u64);
            });
            set_template(bar, "{spinner} {bar:30} {percent:>3}% {wide_msg}");
            bar.set_message(message);
        }
        _ => {
            set_template(bar, "{spinner} {wide_msg}");
            bar.set_message(format!("{done} {message}"));
        }
    }
}

fn set_template(bar: &ProgressBar, template: &str) {
    if let Ok(style) = ProgressStyle::with_template(template) {
        bar.set_style(style);
    }
}
