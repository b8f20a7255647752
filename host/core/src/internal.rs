//! What the other Toolbay crates need beyond the API, of which this is no part.

use toolbay_abi::host::{Message, OwnedAnswer};

use crate::builder::HostBuilder;
pub use crate::executor::spin_wait;
use crate::host::Host;
pub use crate::load::{LoadError, TreeHash, any_plugin as inspect, hash_folder, list_folder, open_plugin, plugin_at};
pub use crate::lockfile::{FORMAT, Lock, Locked, Paths, Proposal, Texts, consent, consent_file, platform};
use crate::model::Status;
pub use crate::model::{Findings, looks_secret, read_text, sha256};
pub use crate::os::take_streams;
use crate::runner::Outcome;
pub use crate::settings::expand;

/// Has the host run the root as an install would leave it.
pub fn propose(mut builder: HostBuilder, proposal: Proposal) -> HostBuilder {
    builder.proposal = Some(proposal);
    builder
}

/// What an install needs to know of a toolkit.
pub fn findings(status: &Status) -> &Findings {
    &status.findings
}

/// Sends a message to the toolkit that offers `tool`, wherever it runs. `None` if no toolkit does, or if its
/// worker ends before it answers.
pub async fn send_message(host: &Host, tool: &str, message: Message<'_>) -> Option<OwnedAnswer> {
    let route = host.0.calls.routes.route(tool)?;
    let (sender, answered) = tokio::sync::oneshot::channel();
    let on_outcome = Box::new(move |outcome: Outcome<'_>| drop(sender.send(outcome.map(OwnedAnswer::new))));
    std::sync::Arc::clone(&route.instance.runner).send(message, on_outcome);
    answered.await.ok()?.ok()
}
