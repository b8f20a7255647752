//! A call, with all that a caller can say of it.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;
use toolbay_abi::message::CallContext;

use super::{
    Answer, Approver, Arguments, Asker, CallScope, Confirmation, Decision, Dialect, Event, Listener, Question, Tag,
    ViewRules,
};

/// A call for [`Host::run`](crate::Host::run).
///
/// ```
/// # use toolbay::Call;
/// let call = Call::new("add", r#"{"a": 1, "b": 2}"#).user("u-17").on_event(|event| eprintln!("{event:?}"));
/// assert_eq!(call.tool(), "add");
/// ```
#[derive(Clone)]
#[must_use]
pub struct Call {
    pub(crate) tool: String,
    pub(crate) arguments: Arguments,
    /// Boxed, so that a plain call is small.
    pub(crate) options: Option<Box<Options>>,
}

/// What the methods of [`Call`] set.
#[derive(Clone, Default)]
pub(crate) struct Options {
    pub(crate) context: CallContext,
    pub(crate) user_input: Option<Map<String, Value>>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) cancel: Option<CancellationToken>,
    pub(crate) listener: Option<Listener>,
    pub(crate) approver: Option<Approver>,
    /// A person has agreed to this very call, though not to those that it makes.
    pub(crate) is_confirmed: bool,
    pub(crate) asker: Option<Asker>,
    pub(crate) confirm_destructive: bool,
    pub(crate) prefer_sync: bool,
    pub(crate) dialect: Option<Dialect>,
    pub(crate) view: Option<Arc<ViewRules>>,
    pub(crate) tag: Option<Tag>,
    /// The call whose tool makes this one.
    pub(crate) parent: Option<Arc<CallScope>>,
}

/// A tool may have a sync and an async function under one name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Twin {
    Sync,
    Async,
}

impl Call {
    /// A call of `tool`, with a JSON value or JSON text.
    pub fn new(tool: impl Into<String>, arguments: impl Into<Arguments>) -> Self {
        Self { tool: tool.into(), arguments: arguments.into(), options: None }
    }

    /// The tool's name.
    pub fn tool(&self) -> &str {
        &self.tool
    }

    /// The arguments, as they were given.
    pub fn arguments(&self) -> &Arguments {
        &self.arguments
    }

    /// What [`id`](Self::id) set.
    pub fn call_id(&self) -> Option<&str> {
        self.options.as_ref()?.context.call_id.as_deref()
    }

    fn set(mut self, set: impl FnOnce(&mut Options)) -> Self {
        set(self.options.get_or_insert_default());
        self
    }

    /// Names the call, for the tool, the logs and the provider's message.
    pub fn id(self, id: impl Into<String>) -> Self {
        self.set(|options| options.context.call_id = Some(id.into()))
    }

    /// Says on whose behalf it runs.
    pub fn user(self, user: impl Into<String>) -> Self {
        self.set(|options| options.context.user = Some(user.into()))
    }

    /// Says which conversation it belongs to.
    pub fn conversation(self, conversation: impl Into<String>) -> Self {
        self.set(|options| options.context.conversation = Some(conversation.into()))
    }

    /// Tells it from the calls of the same user's other clients, whose logs and questions a mounted server must keep apart.
    pub fn client(self, client: impl Into<String>) -> Self {
        self.set(|options| options.context.client = Some(client.into()))
    }

    /// Gives the tool a value that the model neither sees nor sets.
    pub fn value(self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.set(|options| drop(options.context.values.insert(name.into(), value.into())))
    }

    /// Supplies the arguments that the user fills in. See [`Pending::Input`](crate::Pending::Input).
    pub fn user_input(self, fields: Map<String, Value>) -> Self {
        self.set(|options| options.user_input = Some(fields))
    }

    /// Replaces the toolkit's timeout.
    pub fn timeout(self, timeout: Duration) -> Self {
        self.set(|options| options.timeout = Some(timeout))
    }

    /// Cancels the call when `token` is. Dropping the call's future cancels it too.
    pub fn cancel_on(self, token: CancellationToken) -> Self {
        self.set(|options| options.cancel = Some(token))
    }

    /// Receives the call's progress and logs. `listener` runs on the tool's thread, and must not wait.
    pub fn on_event(self, listener: impl Fn(Event) + Send + Sync + 'static) -> Self {
        self.set(|options| options.listener = Some(Arc::new(listener)))
    }

    /// Decides on this call if it needs confirmation, in place of the host's approver. It also decides on the calls
    /// that the tool makes, which have a [`caller`](Confirmation::caller).
    pub fn on_confirm<F: Future<Output = Decision> + Send + 'static>(
        self,
        ask: impl Fn(Confirmation) -> F + Send + Sync + 'static,
    ) -> Self {
        self.set(|options| {
            options.approver = Some(Approver::new(ask));
            options.is_confirmed = false;
        })
    }

    /// Says that a person has agreed to this call. That does not cover the calls that its tool makes.
    pub fn confirmed(self) -> Self {
        self.set(|options| options.is_confirmed = true)
    }

    /// Answers the questions that this call's tool asks, in place of [`HostBuilder::on_ask`](crate::HostBuilder::on_ask).
    pub fn on_ask<F: Future<Output = Answer> + Send + 'static>(
        self,
        ask: impl Fn(Question) -> F + Send + Sync + 'static,
    ) -> Self {
        self.set(|options| options.asker = Some(Asker::new(ask)))
    }

    pub(crate) fn in_view(self, view: &Arc<ViewRules>) -> Self {
        self.set(|options| {
            view.apply_to(&mut options.context);
            options.view = Some(Arc::clone(view));
        })
    }

    /// Also asks for confirmation if the author marked the tool destructive, unless `no_confirm` names it.
    pub fn confirm_destructive(self) -> Self {
        self.set(|options| options.confirm_destructive = true)
    }

    /// Prefers the tool's sync twin even in an async call, as a blocking one does.
    pub fn prefer_sync(self) -> Self {
        self.set(|options| options.prefer_sync = true)
    }

    /// Says which export the arguments were written against, so that its forms are read even with repair off.
    pub fn dialect(self, dialect: Dialect) -> Self {
        self.set(|options| options.dialect = Some(dialect))
    }
}

impl std::fmt::Debug for Call {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Call").field("tool", &self.tool).field("id", &self.call_id()).finish_non_exhaustive()
    }
}
