//! Answers each MCP method, for one session or one stateless request.
#![allow(deprecated, reason = "logging is deprecated in the newest revision, and older clients use it")]

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};

use futures_util::FutureExt;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult, LoggingLevel, PaginatedRequestParams,
    ServerCapabilities, ServerConfig, SetLevelRequestParams, SubscriptionFilter,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use tokio_util::sync::DropGuard;
use toolbay::{CancellationToken, Catalog, Changes, Dialect, Host};

use crate::metrics::Metrics;
use crate::search::Search;
use crate::{calls, lock};

pub(crate) struct Shared {
    pub(crate) host: Host,
    pub(crate) search: Option<Search>,
    pub(crate) metrics: Metrics,
    /// No more input comes: whatever waits for the client must end.
    pub(crate) closing: CancellationToken,
}

pub(crate) struct Handler {
    shared: Arc<Shared>,
    /// What a handshake session has asked for. No log is sent unasked.
    log_level: Mutex<Option<LoggingLevel>>,
    /// Ends the session's list-changed notices with it.
    notices: Mutex<Option<DropGuard>>,
}

impl Handler {
    pub(crate) fn new(shared: Arc<Shared>) -> Self {
        Self { shared, log_level: Mutex::default(), notices: Mutex::default() }
    }

    fn follow_tools(&self) -> ToolChanges {
        let changes = self.shared.host.subscribe();
        ToolChanges { changes, listed: self.shared.host.catalog(), is_fixed: self.shared.search.is_some() }
    }
}

struct ToolChanges {
    changes: Changes,
    listed: Arc<Catalog>,
    is_fixed: bool,
}

impl ToolChanges {
    /// A new build with the same tools is no news for a client.
    async fn next(&mut self) -> Option<()> {
        loop {
            let now = self.changes.next().await?;
            if std::mem::replace(&mut self.listed, Arc::clone(&now)).tools() != now.tools() && !self.is_fixed {
                return Some(());
            }
        }
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let capabilities =
            ServerCapabilities::builder().enable_logging().enable_tools().enable_tool_list_changed().build();
        let mut info =
            ServerConfig::new(capabilities).with_server_info(Implementation::new("toolbay", env!("CARGO_PKG_VERSION")));
        info.instructions = self.shared.host.catalog().instructions().map(str::to_owned);
        info
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let definitions = match &self.shared.search {
            Some(_) => Search::definitions(),
            None => self.shared.host.definitions(Dialect::Mcp),
        };
        let tools = serde_json::from_value(definitions.into())
            .map_err(|error| ErrorData::internal_error(error.to_string(), None))?;
        Ok(ListToolsResult::with_all_items(tools))
    }

    /// rmcp checks the `Mcp-Param-*` headers against this.
    fn get_tool(&self, name: &str) -> Option<rmcp::model::Tool> {
        let catalog = self.shared.host.catalog();
        let tool = catalog.tool(name).filter(|_| self.shared.search.is_none())?.definition();
        Some(rmcp::model::Tool::new(tool.name.clone(), "", tool.input_schema.as_object()?.clone()))
    }

    /// Boxed, as rmcp copies each request's future several times, whatever its method.
    fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> impl Future<Output = Result<CallToolResponse, ErrorData>> + Send {
        Box::pin(async move {
            let log_level = context.meta.log_level().or(*lock(&self.log_level));
            // An app's hook may panic, and the request must still be answered.
            let answered =
                AssertUnwindSafe(calls::answer(&self.shared, request, &context, log_level)).catch_unwind().await;
            answered.unwrap_or_else(|_| Err(ErrorData::internal_error("The server panicked in this call.", None)))
        })
    }

    async fn set_level(&self, request: SetLevelRequestParams, _: RequestContext<RoleServer>) -> Result<(), ErrorData> {
        *lock(&self.log_level) = Some(request.level);
        Ok(())
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let (mut changes, ended) = (self.follow_tools(), self.shared.closing.child_token());
        *lock(&self.notices) = Some(ended.clone().drop_guard());
        tokio::spawn(ended.run_until_cancelled_owned(async move {
            while changes.next().await.is_some() {
                // An HTTP client may have no stream open just now.
                let _ = context.peer.notify_tool_list_changed().await;
            }
        }));
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        let mut accepted = SubscriptionFilter::new();
        accepted.tools_list_changed = requested.tools_list_changed;
        Some(accepted)
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let (mut changes, wanted) = (self.follow_tools(), context.accepted().tools_list_changed == Some(true));
        let notify = async {
            while changes.next().await.is_some() && (!wanted || context.sink().notify_tool_list_changed().await.is_ok())
            {
            }
        };
        tokio::select! {
            () = Box::pin(notify) => {}
            () = context.cancelled() => {}
            () = self.shared.closing.cancelled() => {}
        }
        Ok(())
    }
}
