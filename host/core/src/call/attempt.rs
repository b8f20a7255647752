//! One try at running a tool. A call makes one, unless a hook asks for more.

use std::sync::{Arc, OnceLock};

use tokio_util::sync::CancellationToken;
use toolbay_abi::message::CallContext;

use crate::model::{Approver, CallScope, Deadline, Options};
use crate::toolkit::Route;

pub(super) struct Attempt<'a> {
    pub(super) route: &'a Route,
    pub(super) options: &'a Options,
    /// As the hooks left it.
    pub(super) context: &'a CallContext,
    host_approver: Option<&'a Approver>,
    shutdown: &'a CancellationToken,
    scope: OnceLock<Arc<CallScope>>,
}

impl<'a> Attempt<'a> {
    #[inline]
    pub(super) fn new(
        route: &'a Route,
        options: &'a Options,
        context: &'a CallContext,
        host_approver: Option<&'a Approver>,
        shutdown: &'a CancellationToken,
    ) -> Self {
        Self { route, options, context, host_approver, shutdown, scope: OnceLock::new() }
    }

    /// It is made, and its deadline starts, when a step first needs it. A plain inline call never does.
    pub(super) fn scope(&self) -> &Arc<CallScope> {
        self.scope.get_or_init(|| {
            let asker = self.options.approver.as_ref().or(self.host_approver).cloned();
            let deadline = Deadline::after(self.options.timeout.unwrap_or(self.route.timeout));
            Arc::new(CallScope::new(self.context.clone(), self.options, asker, self.shutdown.child_token(), deadline))
        })
    }
}
