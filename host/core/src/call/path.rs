//! The steps of a call, in order. A step that is switched off costs one comparison.

use std::sync::{Arc, LazyLock};
use std::time::Instant;

use serde_json::Value;
use tokio_util::sync::CancellationToken;
use toolbay_abi::message::CallContext;
use tracing::Instrument;

use super::audit::Record;
use super::cache::Key;
use super::request::Options;
use super::result::texts;
use super::{cap, confirm, execute};
use crate::backend::Twin;
use crate::host::Shared;
use crate::registry::{Route, Target};
use crate::runtime::{RUNTIME, block_on};
use crate::{Arguments, Call, CallResult, Confirmation, Dialect, Failure, Invocation, Next, Pending, Tool};
use toolbay_schema::{Fault, Repair};

static NO_OPTIONS: LazyLock<Options> = LazyLock::new(Options::default);

pub(crate) async fn run(host: &Shared, call: Call) -> CallResult {
    let Call { tool, mut arguments, options } = call;
    let options = options.as_deref().unwrap_or_else(|| &NO_OPTIONS);
    match at_once(host, &tool, &mut arguments, options, Twin::Async) {
        Some(result) => result,
        None => Box::pin(in_steps(host, &tool, arguments, options, Twin::Async)).await,
    }
}

pub(crate) fn run_blocking(
    host: &Shared,
    tool: &str,
    mut arguments: Arguments,
    options: Option<&Options>,
) -> CallResult {
    let options = options.unwrap_or_else(|| &NO_OPTIONS);
    at_once(host, tool, &mut arguments, options, Twin::Sync).unwrap_or_else(|| wait(host, tool, arguments, options))
}

/// Out of line, so that a quick call does not set up this one's stack.
#[inline(never)]
fn wait(host: &Shared, tool: &str, arguments: Arguments, options: &Options) -> CallResult {
    // The app's futures may use tokio's timers, and the caller's runtime is blocked, if there is one.
    let has_futures = !host.hooks.is_empty() || host.approver.is_some() || options.approver.is_some();
    let _inside = has_futures.then(|| RUNTIME.enter());
    block_on(std::pin::pin!(in_steps(host, tool, arguments, options, Twin::Sync)))
}

/// An inline call with valid arguments, for which every other step is switched off, needs no future.
#[inline(always)]
fn at_once(host: &Shared, tool: &str, arguments: &mut Arguments, options: &Options, twin: Twin) -> Option<CallResult> {
    let route = {
        let snapshot = host.snapshot.load();
        match snapshot.routes.get(tool)? {
            Target::Route(route) if route.tool.definition().inline && snapshot.audit.is_none() => Arc::clone(route),
            _ => return None,
        }
    };
    let is_direct = nothing_reads_the_arguments(host, &route, options)
        && !route.counts_inline_calls
        && !options.cancel.as_ref().is_some_and(CancellationToken::is_cancelled)
        && !tracing::span_enabled!(tracing::Level::INFO);
    let native = execute::inline(&route, options, twin).filter(|_| is_direct)?;
    let json = accept(&route, arguments)?;

    let mut result = execute::here(native, &route, &json, &options.context, options);
    finish(host, &route, &mut result);
    (result.id, result.tool) = (options.context.call_id.clone(), Some(Arc::clone(&route.name)));
    Some(result)
}

async fn in_steps(host: &Shared, name: &str, arguments: Arguments, options: &Options, twin: Twin) -> CallResult {
    let context = &options.context;

    let (target, audit) = {
        let snapshot = host.snapshot.load();
        (snapshot.routes.get(name).cloned(), snapshot.audit.clone())
    };
    let route = match target {
        Some(Target::Route(route)) => Ok(route),
        _ => Box::pin(wait_for_route(host, name)).await,
    };
    let toolkit = route.as_ref().ok().map(|route| route.tool.toolkit());
    let record = audit.as_ref().map(|audit| audit.begin(name, toolkit, context));
    let span = tracing::info_span!(
        "call",
        tool = &name[..name.floor_char_boundary(64)],
        toolkit,
        id = context.call_id,
        user = context.user
    );
    let began = (!span.is_disabled()).then(Instant::now);

    let mut result = match route {
        Ok(route) => {
            let steps = Steps { host, route: &route, options, twin, record: record.as_ref() };
            let mut result = steps.until_cancelled(arguments).instrument(span.clone()).await;
            finish(host, &route, &mut result);
            result
        }
        Err(result) => *result,
    };
    if let Some(began) = began {
        let micros = began.elapsed().as_micros() as u64;
        tracing::info!(parent: &span, outcome = result.outcome(), cached = result.is_cached, micros, "call ended");
    }
    record.into_iter().for_each(|record| record.end(&result));
    (result.tool, result.id) = (Some(name.into()), context.call_id.clone());
    result
}

/// Waits while the tool's toolkit restarts, or says that there is no such tool.
async fn wait_for_route(host: &Shared, name: &str) -> Result<Arc<Route>, Box<CallResult>> {
    let (mut changes, began) = (host.published.subscribe(), Instant::now());
    loop {
        let target = host.snapshot.load().routes.get(name).cloned();
        let limit = match target {
            Some(Target::Route(route)) => return Ok(route),
            Some(Target::Restarting(limit)) => limit.saturating_sub(began.elapsed()),
            None => {
                return Err(CallResult::failed(
                    Failure::UnknownTool,
                    host.snapshot.load().catalog.explain_unknown(name),
                )
                .into());
            }
        };
        tokio::select! {
            _ = changes.changed() => {}
            () = execute::deadline(limit) => {
                return Err(CallResult::failed(Failure::Timeout, format!("`{name}` did not run: its toolkit is restarting. Try again.")).into());
            }
        }
    }
}

fn finish(host: &Shared, route: &Route, result: &mut CallResult) {
    if result.failure() == Some(Failure::Tool)
        && let Some(hint) = route.instance.recipe.explain_denial(route.tool.toolkit(), &result.to_text())
    {
        result.content.push(crate::Content::text(hint));
    }
    if result.is_error {
        texts(result).for_each(|text| host.secrets.hide(text));
        result.structured_content.iter_mut().for_each(|value| host.secrets.hide_in(value));
    }
    result.is_cut = cap::apply(result, route.max_output);
    let definition = route.tool.definition();
    (result.return_direct, result.has_output_schema) = (definition.return_direct, definition.output_schema.is_some());
}

/// Whether every step between validation and the tool is switched off, the audit aside.
fn nothing_reads_the_arguments(host: &Shared, route: &Route, options: &Options) -> bool {
    host.hooks.is_empty()
        && route.user_fields.is_none()
        && route.cache.is_none()
        && !route.tool.definition().external
        && !needs_confirmation(route, options)
}

fn needs_confirmation(route: &Route, options: &Options) -> bool {
    route.tool.definition().confirm || (options.confirm_destructive && route.confirm_if_destructive)
}

pub(super) struct Steps<'a> {
    host: &'a Shared,
    route: &'a Arc<Route>,
    options: &'a Options,
    twin: Twin,
    record: Option<&'a Record<'a>>,
}

impl Steps<'_> {
    async fn until_cancelled(&self, arguments: Arguments) -> CallResult {
        let all = std::pin::pin!(self.all(arguments));
        let Some(token) = &self.options.cancel else { return all.await };
        let cancelled = || {
            CallResult::failed(Failure::Cancelled, format!("The call of `{}` was cancelled.", self.route.tool.name()))
        };
        token.run_until_cancelled(all).await.unwrap_or_else(cancelled)
    }

    async fn all(&self, mut arguments: Arguments) -> CallResult {
        let is_direct = self.record.is_none() && nothing_reads_the_arguments(self.host, self.route, self.options);
        match is_direct.then(|| accept(self.route, &mut arguments)).flatten() {
            Some(json) => execute::run(self.route, json, &self.options.context, self.options, self.twin).await,
            None => Box::pin(self.one_by_one(arguments)).await,
        }
    }

    async fn one_by_one(&self, arguments: Arguments) -> CallResult {
        let tool = &self.route.tool;
        let mend = match self.options.dialect {
            _ if self.route.repair => Repair::All,
            Some(Dialect::OpenAiStrict) => Repair::Nulls,
            _ => Repair::Integers,
        };
        let arguments = match match arguments {
            Arguments::Text(text) => self.route.checker.read_text(text, mend, tool.definition().text_input),
            Arguments::Value(value) => self.route.checker.read_value(value, mend, tool.definition().text_input),
        } {
            Ok(arguments) => arguments,
            Err(faults) => return invalid("arguments", tool, &faults),
        };
        self.record.inspect(|record| record.arguments(&arguments));
        if self.host.hooks.is_empty() {
            return self.guarded(&arguments, &self.options.context).await;
        }
        let call = Invocation { arguments, context: self.options.context.clone(), tool: Arc::clone(tool) };
        Box::pin(Next { hooks: &self.host.hooks, steps: self }.run(call)).await
    }

    pub(super) async fn after_hooks(&self, call: Invocation) -> CallResult {
        match self.route.checker.check(call.arguments, Repair::Integers) {
            Ok(arguments) => {
                self.record.inspect(|record| record.arguments(&arguments));
                self.guarded(&arguments, &call.context).await
            }
            Err(faults) => invalid("arguments, as a hook changed them,", &self.route.tool, &faults),
        }
    }

    /// All that may stand between valid arguments and the tool.
    async fn guarded(&self, from_model: &Value, context: &CallContext) -> CallResult {
        let (route, options, tool) = (self.route, self.options, &self.route.tool);
        let completed = match self.with_user_input(from_model) {
            Ok(completed) => completed,
            Err(result) => return *result,
        };
        let arguments = completed.as_ref().unwrap_or(from_model);

        if needs_confirmation(route, options) {
            let confirmation = Confirmation {
                tool: Arc::clone(tool),
                arguments: from_model.clone(),
                id: context.call_id.clone(),
                user: context.user.clone(),
            };
            if let Some(refusal) =
                Box::pin(confirm::ask(options.approver.as_ref().or(self.host.approver.as_ref()), confirmation)).await
            {
                return refusal;
            }
        }
        if tool.definition().external {
            let text = format!("`{}` did not run: only an app that implements it can run it.", tool.name());
            return CallResult::waiting(Pending::External { arguments: arguments.clone() }, text);
        }

        let cache =
            route.cache.as_ref().map(|(cache, lifetime)| (cache, *lifetime, Key::new(tool.name(), arguments, context)));
        if let Some(kept) = cache.and_then(|(cache, lifetime, key)| cache.get(key, lifetime)) {
            let mut result = CallResult::from(kept);
            result.is_cached = true;
            return result;
        }
        // The text that was sent is not passed on: with a repeated key, a plugin might read another value than was validated.
        let json = serde_json::to_vec(arguments).unwrap_or_default();
        let result = execute::run(route, json, context, options, self.twin).await;
        if let Some((cache, _, key)) = cache.filter(|_| !result.is_error) {
            cache.put(key, &result);
        }
        result
    }

    /// The model's arguments joined with the user's; `None` if the tool takes none from the user.
    fn with_user_input(&self, from_model: &Value) -> Result<Option<Value>, Box<CallResult>> {
        let (Some(fields), tool) = (&self.route.user_fields, &self.route.tool) else {
            return Ok(None);
        };
        let names = &tool.definition().user_input;
        let Some(given) = &self.options.user_input else {
            let text = format!(
                "`{}` did not run: the user must fill in `{}`, and there is no way to ask here.",
                tool.name(),
                names.join("`, `")
            );
            return Err(CallResult::waiting(
                Pending::Input { arguments: from_model.clone(), schema: fields.form.clone() },
                text,
            )
            .into());
        };
        let mut all = from_model.as_object().cloned().unwrap_or_default();
        // An open schema would let the model's guess at such a field through.
        all.retain(|name, _| !names.contains(name));
        all.extend(names.iter().filter_map(|name| Some((name.clone(), given.get(name)?.clone()))));
        let mend = if self.route.repair { Repair::All } else { Repair::Integers };
        fields
            .whole
            .check(all.into(), mend)
            .map(Some)
            .map_err(|faults| invalid("input from the user", tool, &faults).into())
    }
}

fn accept(route: &Route, arguments: &mut Arguments) -> Option<Vec<u8>> {
    match arguments {
        Arguments::Text(text) => route.checker.accept_text(text),
        Arguments::Value(value) => route.checker.accept_value(value),
    }
}

fn invalid(what: &str, tool: &Tool, faults: &[Fault]) -> CallResult {
    let list = match faults {
        [only] => format!(" {}", only.text),
        _ => faults.iter().map(|fault| format!("\n- {}", fault.text)).collect(),
    };
    CallResult::failed(Failure::InvalidArguments, format!("Invalid {what} for `{}`:{list}", tool.name()))
}
