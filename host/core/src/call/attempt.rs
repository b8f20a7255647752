//! One try at running a tool. A call makes one, unless a hook asks for more.

use std::sync::{Arc, OnceLock};

use tokio_util::sync::CancellationToken;
use toolbay_abi::message::CallContext;

use crate::model::{Approver, Asker, CallScope, Deadline, Options, Origin};
use crate::toolkit::Route;

/// What a call takes from its host, unless it brings its own.
#[derive(Default)]
pub(crate) struct CallDefaults {
    pub(crate) approver: Option<Approver>,
    pub(crate) asker: Option<Asker>,
    /// Cancels every running call.
    pub(crate) shutdown: CancellationToken,
}

pub(super) struct Attempt<'a> {
    pub(super) route: &'a Route,
    pub(super) options: &'a Options,
    /// As the hooks left it.
    pub(super) context: &'a CallContext,
    pub(super) defaults: &'a CallDefaults,
    scope: OnceLock<Arc<CallScope>>,
}

impl<'a> Attempt<'a> {
    #[inline]
    pub(super) fn new(
        route: &'a Route,
        options: &'a Options,
        context: &'a CallContext,
        defaults: &'a CallDefaults,
    ) -> Self {
        Self { route, options, context, defaults, scope: OnceLock::new() }
    }

    /// It is made, and its deadline starts, when a step first needs it. A plain inline call never does.
    pub(super) fn scope(&self) -> &Arc<CallScope> {
        self.scope.get_or_init(|| {
            let Self { route, options, defaults, .. } = self;
            let mut timeout = options.timeout.unwrap_or(route.timeout);
            let mut outer_cancellation = &defaults.shutdown;
            if let Some(parent) = &options.parent {
                timeout = timeout.min(parent.deadline.left());
                outer_cancellation = &parent.cancellation;
            }
            let origin = Origin {
                approver: options.approver.clone(),
                asker: options.asker.as_ref().or(defaults.asker.as_ref()).cloned(),
                view: options.view.clone(),
                tag: options.tag.clone(),
                parent: options.parent.clone(),
            };
            Arc::new(CallScope::new(
                self.context.clone(),
                Some(Arc::clone(&route.tool)),
                origin,
                options.listener.clone(),
                outer_cancellation.child_token(),
                Deadline::after(timeout),
            ))
        })
    }
}
