//! The steps of a call, in order. Every call takes them all; one that is switched off costs a comparison.
//!
//! A step that may wait is boxed, so that a call which does not take it has a small future.

use std::pin::pin;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use toolbay_abi::message::CallContext;
use toolbay_root::{Error, Secrets};
use toolbay_schema::json::LongDecimals;
use tracing::Span;

use super::attempt::{Attempt, CallDefaults};
use super::hook::{AfterHooks, DynHook};
use super::record::Record;
use super::validate::ValidArguments;
use super::{Invocation, Next, RouteTable, confirm, execute, finish, user_input};
use crate::executor::ForkGuard;
use crate::model::{Arguments, CallResult, Options, Pending, Twin};
use crate::service::CallsTools;
use crate::toolkit::{CacheKey, Route};

/// What all of a host's calls share.
pub(crate) struct CallPath {
    pub(crate) routes: Arc<RouteTable>,
    pub(crate) hooks: Vec<Arc<dyn DynHook>>,
    pub(crate) defaults: CallDefaults,
    pub(crate) secrets: Secrets,
    pub(crate) fork_guard: ForkGuard,
}

impl CallPath {
    /// A caller that blocks passes [`Twin::Sync`], and one that awaits [`Twin::Async`]. It takes what is in
    /// `arguments`, which are quicker to lend than to move.
    pub(crate) async fn run(
        &self,
        tool: &str,
        arguments: &mut Arguments,
        options: &Options,
        caller: Twin,
    ) -> CallResult {
        if self.fork_guard.is_inherited() {
            return without_route(CallResult::unavailable(&Error::Forked), tool, options);
        }
        let view = options.view.as_deref();
        let (route, recorders) = self.routes.route_and_recorders(tool, view);
        let route = match route {
            Some(route) => route,
            None => match Box::pin(self.routes.wait_for_route(tool, options)).await {
                Ok(route) => route,
                Err(result) => {
                    Record::begin(tool, None, &options.context, recorders).end(&result);
                    return without_route(result, tool, options);
                }
            },
        };
        let record = Record::begin(tool, Some(route.tool.toolkit()), &options.context, recorders);

        let mut arguments = ValidArguments::from_caller(arguments, &route, options);
        let mut result = match &mut arguments {
            Ok(arguments) => {
                let long_decimals = arguments.long_decimals.take();
                let long_decimals = long_decimals.as_deref();
                let call = Steps { path: self, route: &route, options, caller, record: &record, long_decimals };
                if record.span().is_none() && options.cancel.is_none() {
                    call.run(&self.hooks, arguments, &options.context).await
                } else {
                    Box::pin(call.run_in_span_until_cancelled(arguments)).await
                }
            }
            Err(refusal) => std::mem::take(refusal),
        };

        finish::apply(&mut result, &route, &self.secrets);
        record.end(&result);
        result.set_call(Arc::clone(&route.name), options);
        result
    }

    /// Puts on record that a call which waited for a person will not run.
    pub(crate) fn record_refusal(&self, tool: &str, mut arguments: Arguments, options: &Options) {
        let (Some(route), recorders) = self.routes.route_and_recorders(tool, options.view.as_deref()) else { return };
        let record = Record::begin(tool, Some(route.tool.toolkit()), &options.context, recorders);
        if let Ok(mut arguments) = ValidArguments::from_caller(&mut arguments, &route, options) {
            record.note_arguments(&mut arguments, &route);
        }
        record.end(&CallResult::refused(""));
    }
}

impl CallsTools for CallPath {
    fn call<'a>(&'a self, tool: &'a str, mut arguments: Arguments, options: &'a Options) -> BoxFuture<'a, CallResult> {
        Box::pin(async move { self.run(tool, &mut arguments, options, Twin::Sync).await })
    }
}

fn without_route(mut result: CallResult, tool: &str, options: &Options) -> CallResult {
    result.set_call(tool.into(), options);
    result
}

/// One call, between validating its arguments and finishing its result.
struct Steps<'a> {
    path: &'a CallPath,
    route: &'a Route,
    options: &'a Options,
    caller: Twin,
    record: &'a Record,
    long_decimals: Option<&'a LongDecimals>,
}

impl Steps<'_> {
    /// If there are `hooks`, it runs those. The last one comes back here with none, any number of times.
    async fn run(
        &self,
        hooks: &[Arc<dyn DynHook>],
        arguments: &mut ValidArguments,
        context: &CallContext,
    ) -> CallResult {
        let route = self.route;
        self.record.note_arguments(arguments, route);
        if !hooks.is_empty() {
            let call = match arguments.value(route) {
                Ok(value) => Invocation::new(route, value.take(), context.clone(), self.options.tag.clone()),
                Err(refusal) => return refusal,
            };
            return Box::pin(self.with_timers(Next::new(hooks, self).run(call))).await;
        }

        let attempt = Attempt::new(route, self.options, context, &self.path.defaults);

        if route.is_external && self.options.parent.is_some() {
            return CallResult::refused(format!(
                "`{}` did not run: the app runs it, so no tool can call it.",
                route.name
            ));
        }
        if let Some(fields) = &route.user_fields
            && let Err(refusal) = user_input::add(arguments, fields, route, self.options)
        {
            return refusal;
        }
        if confirm::is_needed(route, self.options)
            && let Err(refusal) = Box::pin(self.with_timers(confirm::ask(&attempt, arguments))).await
        {
            return refusal;
        }
        if route.is_external {
            let text = format!("`{}` did not run: only an app that implements it can run it.", route.name);
            return match arguments.value(route) {
                Ok(value) => CallResult::waiting(Pending::External { arguments: value.take() }, text),
                Err(refusal) => refusal,
            };
        }
        let mut cache_key = None;
        if let Some(long_decimals) = self.long_decimals {
            // A cache key would not tell these arguments from those that round to the same value.
            arguments.restore(long_decimals);
        } else if let Some(cache) = &route.cache
            && let Ok(value) = arguments.value(route)
        {
            let key = CacheKey::new(&route.name, value, context, self.options.view.as_deref());
            if let Some(kept) = cache.get(key) {
                return CallResult::cached(kept);
            }
            cache_key = Some(key);
        }

        let twin = execute::twin(route, self.options, self.caller);
        let result = match execute::inline_toolkit(route, twin) {
            Some(toolkit) if route.inline_takes_slot => {
                Box::pin(execute::inline_in_slot(&attempt, toolkit, arguments.json())).await
            }
            Some(toolkit) => execute::inline(&attempt, toolkit, arguments.json()),
            None => {
                Box::pin(execute::elsewhere(&attempt, arguments.take_json(), twin, self.record.audit_entry())).await
            }
        };

        if let Some(cache) = &route.cache
            && let Some(key) = cache_key
            && !result.is_error
        {
            cache.put(key, &result);
        }
        result
    }

    async fn run_in_span_until_cancelled(&self, arguments: &mut ValidArguments) -> CallResult {
        let mut steps = pin!(self.run(&self.path.hooks, arguments, &self.options.context));
        let in_span = std::future::poll_fn(|task| {
            let _entered = self.record.span().map(Span::enter);
            steps.as_mut().poll(task)
        });
        match &self.options.cancel {
            Some(token) => token.run_until_cancelled(in_span).await.unwrap_or_else(|| execute::cancelled(self.route)),
            None => in_span.await,
        }
    }

    /// The app's futures may use tokio's timers. A blocking caller has no runtime for them, or is blocking it.
    async fn with_timers<F: Future>(&self, future: F) -> F::Output {
        match self.caller {
            Twin::Sync => self.route.executor.enter(future).await,
            Twin::Async => future.await,
        }
    }
}

impl AfterHooks for Steps<'_> {
    fn after_hooks(&self, call: Invocation) -> BoxFuture<'_, CallResult> {
        Box::pin(async move {
            let mut arguments = match ValidArguments::from_hooks(call.arguments, self.route) {
                Ok(arguments) => arguments,
                Err(refusal) => return refusal,
            };
            self.run(&[], &mut arguments, &call.context).await
        })
    }
}
