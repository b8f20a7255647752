//! An app's code around every call.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::Value;
use toolbay_abi::message::CallContext;

use crate::model::{CallResult, Tag, Tool};
use crate::toolkit::Route;

/// Wraps every call whose arguments are valid. The first hook added is the outermost.
///
/// ```
/// use toolbay::{CallResult, Hook, Invocation, Next};
///
/// struct NoGuests;
///
/// impl Hook for NoGuests {
///     async fn call(&self, call: Invocation, next: Next<'_>) -> CallResult {
///         match call.context.user.as_deref() {
///             Some("guest") => CallResult::refused("Guests cannot use tools."),
///             _ => next.run(call).await,
///         }
///     }
/// }
/// ```
pub trait Hook: Send + Sync + 'static {
    /// Changes the call or its result, runs `next` any number of times, or answers by itself.
    fn call(&self, call: Invocation, next: Next<'_>) -> impl Future<Output = CallResult> + Send;
}

/// A [`Hook`] behind a pointer.
pub(crate) trait DynHook: Send + Sync {
    fn call<'a>(&'a self, call: Invocation, next: Next<'a>) -> BoxFuture<'a, CallResult>;
}

impl<H: Hook> DynHook for H {
    fn call<'a>(&'a self, call: Invocation, next: Next<'a>) -> BoxFuture<'a, CallResult> {
        Box::pin(Hook::call(self, call, next))
    }
}

/// A call as a [`Hook`] sees it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Invocation {
    /// Repaired and valid. They are validated again after the last hook.
    pub arguments: Value,
    /// What the tool is told of its caller.
    pub context: CallContext,
    tool: Arc<Tool>,
    pub(crate) tag: Option<Tag>,
}

impl Invocation {
    pub(super) fn new(route: &Route, arguments: Value, context: CallContext, tag: Option<Tag>) -> Self {
        Self { arguments, context, tool: Arc::clone(&route.tool), tag }
    }

    /// The tool that is called.
    pub fn tool(&self) -> &Tool {
        &self.tool
    }
}

/// The steps that follow the last hook.
pub(super) trait AfterHooks: Sync {
    fn after_hooks(&self, call: Invocation) -> BoxFuture<'_, CallResult>;
}

/// The rest of the call path: later hooks, confirmation, the cache and the tool.
#[derive(Clone, Copy)]
pub struct Next<'a> {
    hooks: &'a [Arc<dyn DynHook>],
    rest: &'a dyn AfterHooks,
}

impl<'a> Next<'a> {
    pub(super) fn new(hooks: &'a [Arc<dyn DynHook>], rest: &'a dyn AfterHooks) -> Self {
        Self { hooks, rest }
    }

    /// Runs it.
    pub async fn run(self, call: Invocation) -> CallResult {
        match self.hooks.split_first() {
            Some((hook, hooks)) => hook.call(call, Next { hooks, ..self }).await,
            None => self.rest.after_hooks(call).await,
        }
    }
}

impl std::fmt::Debug for Next<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Next").field("hooks", &self.hooks.len()).finish_non_exhaustive()
    }
}
