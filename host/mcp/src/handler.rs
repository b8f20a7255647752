//! Answers each MCP method, for one session or one stateless request.
#![allow(deprecated, reason = "logging is deprecated in the newest revision, and older clients use it")]

use std::sync::Arc;

use hyper::http::request::Parts;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CompleteRequestParams, CompleteResult, GetPromptRequestParams,
    GetPromptResponse, Implementation, ListPromptsResult, ListResourceTemplatesResult, ListResourcesResult,
    ListToolsResult, LoggingLevel, PaginatedRequestParams, ReadResourceRequestParams, ReadResourceResponse,
    ResourceUpdatedNotificationParam, ServerCapabilities, ServerConfig, SetLevelRequestParams, SubscribeRequestParams,
    SubscriptionFilter, UnsubscribeRequestParams,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use tokio_util::sync::DropGuard;
use toolbay::Dialect;
use toolbay_system::locks::Mutex;

use crate::calls;
use crate::notices::{Notice, Notices, Subscribed};
use crate::offers::Offers;
use crate::protocol::incoming::ArgumentsText;
use crate::request::Request;
use crate::search::Search;
use crate::state::ServerState;

/// The bytes of the addresses that one session may follow.
const MAX_SUBSCRIBED_BYTES: usize = 256 << 10;

pub(crate) struct Handler {
    server: Arc<ServerState>,
    /// The level that the session has set with `logging/setLevel`. Without one, no log is sent.
    log_level: Mutex<Option<LoggingLevel>>,
    subscribed: Subscribed,
    /// Stops the task that tells of changes when the session ends.
    notifier: Mutex<Option<DropGuard>>,
}

impl Handler {
    pub(crate) fn new(server: Arc<ServerState>) -> Self {
        Self { server, log_level: Mutex::default(), subscribed: Subscribed::default(), notifier: Mutex::default() }
    }

    pub(crate) fn log_level(&self) -> Option<LoggingLevel> {
        *self.log_level.lock()
    }

    fn offers(&self, context: RequestContext<RoleServer>) -> Offers<'_> {
        Offers { server: &self.server, context }
    }
}

/// The text that a transport has taken out of the request. Over HTTP, it comes with the request's parts.
fn take_arguments(params: &mut CallToolRequestParams, context: &RequestContext<RoleServer>) -> String {
    let extensions = &context.extensions;
    let in_parts = || extensions.get::<Parts>()?.extensions.get::<ArgumentsText>();
    match extensions.get::<ArgumentsText>().or_else(in_parts) {
        Some(text) => text.take(),
        None => serde_json::Value::Object(params.arguments.take().unwrap_or_default()).to_string(),
    }
}

impl ServerHandler for Handler {
    /// It offers resources and prompts even while there are none, as a plugin may bring some at any time.
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder()
            .enable_logging()
            .enable_completions()
            .enable_prompts()
            .enable_prompts_list_changed()
            .enable_resources()
            .enable_resources_list_changed()
            .enable_resources_subscribe()
            .enable_tools()
            .enable_tool_list_changed()
            .build();
        let mut info =
            ServerConfig::new(capabilities).with_server_info(Implementation::new("toolbay", env!("CARGO_PKG_VERSION")));
        info.instructions = self.server.host().catalog().instructions().map(str::to_owned);
        info
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        // A list may be as large as any result.
        self.server.flow.wait_for_the_client().await;
        let definitions = match &self.server.search {
            Some(_) => Search::definitions(),
            None => self.server.host().definitions(Dialect::Mcp),
        };
        let tools = serde_json::from_value(definitions.into())
            .map_err(|error| ErrorData::internal_error(error.to_string(), None))?;
        Ok(ListToolsResult::with_all_items(tools))
    }

    /// rmcp checks the `Mcp-Param-*` headers against this.
    fn get_tool(&self, name: &str) -> Option<rmcp::model::Tool> {
        if self.server.search.is_some() {
            return None;
        }
        let catalog = self.server.host().catalog();
        let tool = catalog.tool(name)?.definition();
        Some(rmcp::model::Tool::new(tool.name.clone(), "", tool.input_schema.as_object()?.clone()))
    }

    /// Boxed, as rmcp copies each request's future several times, whatever its method.
    fn call_tool(
        &self,
        mut params: CallToolRequestParams,
        mut context: RequestContext<RoleServer>,
    ) -> impl Future<Output = Result<CallToolResponse, ErrorData>> + Send {
        Box::pin(async move {
            let arguments = take_arguments(&mut params, &context);
            // Over HTTP, these hold the call's permit.
            let _held = context.extensions.get_mut::<Parts>().map(|parts| std::mem::take(&mut parts.extensions));
            let request = Request::from_rmcp(context, self.log_level());
            calls::answer(&self.server, params, arguments, &request).await
        })
    }

    fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> impl Future<Output = Result<ListResourcesResult, ErrorData>> + Send {
        Box::pin(async move { self.offers(context).resources().await })
    }

    fn list_resource_templates(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> impl Future<Output = Result<ListResourceTemplatesResult, ErrorData>> + Send {
        Box::pin(async move { self.offers(context).templates().await })
    }

    fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: RequestContext<RoleServer>,
    ) -> impl Future<Output = Result<ReadResourceResponse, ErrorData>> + Send {
        Box::pin(async move { self.offers(context).read(&request.uri).await.map(ReadResourceResponse::Complete) })
    }

    fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> impl Future<Output = Result<ListPromptsResult, ErrorData>> + Send {
        Box::pin(async move { self.offers(context).prompts().await })
    }

    fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        context: RequestContext<RoleServer>,
    ) -> impl Future<Output = Result<GetPromptResponse, ErrorData>> + Send {
        Box::pin(async move { self.offers(context).get_prompt(request).await.map(GetPromptResponse::Complete) })
    }

    fn complete(
        &self,
        request: CompleteRequestParams,
        context: RequestContext<RoleServer>,
    ) -> impl Future<Output = Result<CompleteResult, ErrorData>> + Send {
        Box::pin(async move { self.offers(context).complete(request).await })
    }

    async fn subscribe(&self, request: SubscribeRequestParams, _: RequestContext<RoleServer>) -> Result<(), ErrorData> {
        let mut subscribed = self.subscribed.lock();
        if subscribed.iter().map(String::len).sum::<usize>() + request.uri.len() > MAX_SUBSCRIBED_BYTES {
            let why =
                format!("A session may follow {} KiB of addresses; unsubscribe from some.", MAX_SUBSCRIBED_BYTES >> 10);
            return Err(ErrorData::invalid_params(why, None));
        }
        subscribed.insert(request.uri);
        Ok(())
    }

    async fn unsubscribe(
        &self,
        request: UnsubscribeRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        self.subscribed.lock().remove(&request.uri);
        Ok(())
    }

    async fn set_level(&self, request: SetLevelRequestParams, _: RequestContext<RoleServer>) -> Result<(), ErrorData> {
        *self.log_level.lock() = Some(request.level);
        Ok(())
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let mut notices = Notices::new(&self.server, Arc::clone(&self.subscribed));
        let ended = self.server.closing.child_token();
        *self.notifier.lock() = Some(ended.clone().drop_guard());
        tokio::spawn(ended.run_until_cancelled_owned(async move {
            let peer = context.peer;
            while let Some(notice) = notices.next().await {
                // An HTTP client may have no stream open just now.
                let _ = match notice {
                    Notice::Tools => peer.notify_tool_list_changed().await,
                    Notice::Resources => peer.notify_resource_list_changed().await,
                    Notice::Prompts => peer.notify_prompt_list_changed().await,
                    Notice::Updated(uri) => {
                        peer.notify_resource_updated(ResourceUpdatedNotificationParam::new(uri)).await
                    }
                };
            }
        }));
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let notify = async {
            let wanted = context.accepted();
            let sink = context.sink();
            let subscribed = wanted.resource_subscriptions.iter().flatten().cloned().collect();
            let mut notices = Notices::new(&self.server, Arc::new(Mutex::new(subscribed)));
            while let Some(notice) = notices.next().await {
                let sent = match notice {
                    Notice::Tools if wanted.tools_list_changed == Some(true) => sink.notify_tool_list_changed().await,
                    Notice::Resources if wanted.resources_list_changed == Some(true) => {
                        sink.notify_resource_list_changed().await
                    }
                    Notice::Prompts if wanted.prompts_list_changed == Some(true) => {
                        sink.notify_prompt_list_changed().await
                    }
                    Notice::Updated(uri) => sink.notify_resource_updated(uri).await,
                    _ => Ok(()),
                };
                if sent.is_err() {
                    break;
                }
            }
        };
        tokio::select! {
            () = Box::pin(notify) => {}
            () = context.cancelled() => {}
            () = self.server.closing.cancelled() => {}
        }
        Ok(())
    }
}
