//! What the other Toolbay crates need beyond the API, of which this is no part.

use toolbay_abi::host::{Message, OwnedAnswer};
use toolbay_root::Root;
use toolbay_root::lockfile::Proposal;
use toolbay_root::plugin::LoadError;

use crate::builder::HostBuilder;
use crate::call::Invocation;
use crate::host::Host;
use crate::model::{Call, CallResult, Failure, Status, next_handle};
pub use crate::model::{Findings, HostActivity, Tag, ToolkitActivity};
pub use crate::os::{log_line, take_streams};
use crate::runner::Outcome;
pub use crate::runner::{confined_command, continue_confined};
pub use crate::running::running_hosts;
use crate::service::Caller;

/// Opens the library of the plugin `name` as a host does in its own process. This runs its initialisers.
pub fn open_plugin(path: &std::path::Path, name: &str) -> Result<toolbay_abi::host::Plugin, LoadError> {
    crate::load::open_plugin(path, name, crate::load::Symbols::Private)
}

/// Has the host run the root as an install would leave it.
pub fn propose(mut builder: HostBuilder, proposal: Proposal) -> HostBuilder {
    builder.proposal = Some(proposal);
    builder
}

/// Adds first-party plugins by their names, and sets an isolation that no file lowers.
pub fn confine(mut builder: HostBuilder, first_party: &[String], least: Option<crate::Isolation>) -> HostBuilder {
    builder.first_party = first_party.to_vec();
    builder.least_isolation = least;
    builder
}

/// What [`HostBuilder::max_permissions`] has set.
pub fn ceiling_of(builder: HostBuilder) -> Option<crate::Permissions> {
    builder.max_permissions
}

/// The schema of the settings of the plugin in `folder`. For this its library is loaded, in a sandbox that grants
/// nothing, and what it prints is dropped.
pub fn peek_at_settings(builder: HostBuilder, root: &Root, folder: &std::path::Path) -> Option<serde_json::Value> {
    let copies = crate::load::Copies::new(builder.cache_dir);
    crate::registry::peek_at_settings(root, folder, &copies, builder.worker_program)
}

/// Puts on record that a call which waited for a person will not run.
pub fn record_refusal(host: &Host, call: Call) {
    let call = host.in_view(call);
    host.parts.calls.record_refusal(&call.tool, call.arguments, &call.options.unwrap_or_default());
}

/// Ties `tag` to a call, and to those that its tool makes.
pub fn tagged(mut call: Call, tag: Tag) -> Call {
    call.options.get_or_insert_default().tag = Some(tag);
    call
}

/// The tag of the call that a hook has.
pub fn tag_of_invocation(call: &Invocation) -> Option<Tag> {
    call.tag.clone()
}

/// The tag of the call for which a service is asked.
pub fn tag_of_caller(caller: &Caller) -> Option<Tag> {
    caller.call.as_ref()?.origin.tag.clone()
}

/// The result of a call whose future was dropped.
pub fn cancelled() -> CallResult {
    CallResult::failed(Failure::Cancelled, "The call was cancelled.")
}

/// The schema of the arguments of `tool` that the user fills in, if it has any.
pub fn user_form(host: &Host, tool: &str) -> Option<serde_json::Value> {
    Some(host.parts.calls.routes.route(tool)?.user_fields.as_ref()?.form.clone())
}

/// What an install needs to know of a toolkit.
pub fn findings(status: &Status) -> &Findings {
    &status.findings
}

/// Sends a message to the toolkit that offers `tool`, wherever it runs. `None` if no toolkit does, or if its
/// worker ends before it answers.
pub async fn send_message(host: &Host, tool: &str, message: Message<'_>) -> Option<OwnedAnswer> {
    let route = host.parts.calls.routes.route(tool)?;
    let (sender, answered) = tokio::sync::oneshot::channel();
    let on_outcome = Box::new(move |outcome: Outcome<'_>| drop(sender.send(outcome.map(OwnedAnswer::new))));
    std::sync::Arc::clone(&route.instance.runner).send(next_handle(), message, on_outcome);
    answered.await.ok()?.ok()
}
