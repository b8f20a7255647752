//! Asking a person before a tool runs.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::Value;

use crate::{CallResult, Pending, Tool};

/// A call that waits for a person's consent.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Confirmation {
    /// The tool.
    pub tool: Arc<Tool>,
    /// Exactly what it would be given, but for the fields that the user filled in.
    pub arguments: Value,
    /// The call's id.
    pub id: Option<String>,
    /// On whose behalf it runs.
    pub user: Option<String>,
}

/// The answer to a [`Confirmation`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Decision {
    /// Run it.
    Allow,
    /// Do not run it; the model is told this reason.
    Deny(String),
    /// Nobody can answer now: end the call with [`Pending::Confirmation`].
    Later,
}

#[derive(Clone)]
pub(crate) struct Approver(Arc<dyn Fn(Confirmation) -> BoxFuture<'static, Decision> + Send + Sync>);

impl Approver {
    pub(crate) fn new<F: Future<Output = Decision> + Send + 'static>(
        ask: impl Fn(Confirmation) -> F + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(move |confirmation| Box::pin(ask(confirmation))))
    }
}

/// `None` if the tool may run.
pub(super) async fn ask(approver: Option<&Approver>, confirmation: Confirmation) -> Option<CallResult> {
    let decision = match approver {
        Some(approver) => approver.0(confirmation.clone()).await,
        None => Decision::Later,
    };
    let (tool, name) = (&confirmation.tool, confirmation.tool.name());
    match decision {
        Decision::Allow => None,
        Decision::Deny(reason) => {
            Some(CallResult::refused(format!("`{name}` was not confirmed, and did not run. {reason}").trim_end()))
        }
        Decision::Later => {
            let text = format!(
                "`{name}` did not run: it needs the user's confirmation, and there is no way to ask for it here. \
                 To run it without asking, the user can set no_confirm = [\"{}\"] under [toolkits.{}] in .toolbay/config.toml.",
                tool.own_name(),
                tool.toolkit()
            );
            Some(CallResult::waiting(Pending::Confirmation { arguments: confirmation.arguments }, text))
        }
    }
}
