//! `call`.

use std::io::Read;
use std::process::ExitCode;

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::{Map, Value, json};
use toolbay::{Arguments, Call, CallResult, Decision, Event, Failure, Host, Pending, ToolDefinition};

use crate::cli::CallArgs;
use crate::streams::Streams;
use crate::terminal::{Person, print, printable};
use crate::{Usage, signals};

pub fn run(host: &Host, args: &CallArgs, streams: &Streams) -> Result<ExitCode> {
    let tool = host.catalog().tool(&args.tool).map(|tool| tool.definition().clone());
    let mut arguments = read_arguments(&args.arguments, tool.as_ref(), streams)?;
    let mut from_user = take_user_fields(&mut arguments, tool.as_ref().map_or(&[], |tool| &tool.user_input));
    let (stop, person, bar) = (signals::stop_token()?, Person::at(&streams.input), progress_bar());

    let mut call = Call::new(&args.tool, arguments).cancel_on(stop.clone()).on_event({
        let bar = bar.clone();
        move |event| show_progress(&bar, event)
    });
    if args.yes {
        call = call.confirmed();
    } else if let Some(person) = person.clone() {
        let stop = stop.clone();
        call = call.on_confirm(move |asked| {
            let agreed = person.confirms(asked.tool.name(), &asked.arguments, &stop);
            std::future::ready(if agreed { Decision::Allow } else { Decision::Deny(String::new()) })
        });
    }
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    let run = |call| {
        if args.prefer_async { runtime.block_on(host.run(call)) } else { host.run_blocking(call) }
    };
    let mut result = run(if person.is_some() { call.clone() } else { call.clone().user_input(from_user.clone()) });
    if let (Some(Pending::Input { schema, .. }), Some(person)) = (result.pending(), &person) {
        person.fill_in(schema, &mut from_user, &stop);
        result = run(call.user_input(from_user));
    }
    bar.finish_and_clear();
    report(result, args.json, streams).map(|code| if stop.is_cancelled() { signals::INTERRUPTED.into() } else { code })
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
            json["_meta"] = json!({"toolbay/artifacts": result.artifacts});
        }
        print(&streams.output, &json.to_string())?;
    } else if result.is_error {
        eprintln!(
            "{}{}",
            if result.failure() == Some(Failure::Cancelled) { "\n" } else { "" },
            printable(&result.to_text())
        );
    } else {
        print(&streams.output, &result.to_text())?;
    }
    Ok(u8::from(result.is_error).into())
}

fn read_arguments(words: &[String], tool: Option<&ToolDefinition>, streams: &Streams) -> Result<Arguments> {
    fn pair(word: &str) -> Option<(&str, &str)> {
        word.split_once('=').filter(|(key, _)| !key.is_empty() && !key.contains(['{', '[', '"', '`', ' ', '\n']))
    }
    match words {
        [dash] if dash == "-" => {
            let mut text = String::new();
            // Reading one byte past the limit is enough for the host to refuse it.
            (&streams.input)
                .take(toolbay::limits::ARGUMENT_BYTES as u64 + 4)
                .read_to_string(&mut text)
                .context("cannot read standard input as UTF-8")?;
            return Ok(text.into());
        }
        [json] if pair(json).is_none() => return Ok(json.as_str().into()),
        _ => {}
    }
    let mut object = Map::new();
    for word in words {
        let (key, text) = pair(word).ok_or_else(|| {
            Usage(format!("`{word}` is not key=value; give such pairs, or one JSON object in quotes"))
        })?;
        let value = match tool {
            Some(tool) if tool.user_input.iter().any(|field| field == key) => text.into(),
            _ => typed(text, tool.map_or(&Value::Null, |tool| &tool.input_schema["properties"][key])),
        };
        if object.insert(key.to_owned(), value).is_some() {
            return Err(Usage(format!("`{key}` is given twice; write a list as {key}='[\"one\", \"two\"]'")).into());
        }
    }
    Ok(object.into())
}

/// The shell has no types: a value is text if `schema` takes text, and else JSON if it reads as that.
pub(super) fn typed(text: &str, schema: &Value) -> Value {
    serde_json::from_str(text).ok().filter(|_| !takes_text(schema)).unwrap_or_else(|| text.into())
}

fn takes_text(schema: &Value) -> bool {
    let listed = |keyword: &str| schema[keyword].as_array().into_iter().flatten();
    schema["type"] == "string"
        || listed("type").any(|kind| kind == "string")
        || listed("anyOf").chain(listed("oneOf")).any(takes_text)
}

/// Here the caller is the user, so fields that a model may not fill in can be on the command line.
fn take_user_fields(arguments: &mut Arguments, fields: &[String]) -> Map<String, Value> {
    if let Arguments::Text(text) = arguments
        && !fields.is_empty()
        && let Ok(object) = serde_json::from_str::<Map<_, _>>(text)
    {
        *arguments = object.into();
    }
    let Arguments::Value(Value::Object(object)) = arguments else { return Map::new() };
    fields.iter().filter_map(|field| object.shift_remove_entry(field)).collect()
}

/// It shows on a terminal only, from the first report on.
fn progress_bar() -> ProgressBar {
    ProgressBar::no_length().with_finish(ProgressFinish::AndClear)
}

fn show_progress(bar: &ProgressBar, event: Event) {
    let Event::Progress { done, total, message, .. } = event else { return };
    let message = printable(&message.unwrap_or_default()).replace('\n', " ");
    let (template, text) = match total.filter(|total| *total > 0.0) {
        Some(total) => {
            bar.update(|state| {
                state.set_len(1000);
                state.set_pos((done / total * 1000.0) as u64);
            });
            ("{spinner} {bar:30} {percent:>3}% {wide_msg}", message)
        }
        None => ("{spinner} {wide_msg}", format!("{done} {message}")),
    };
    ProgressStyle::with_template(template).into_iter().for_each(|style| bar.set_style(style));
    bar.set_message(text);
}
