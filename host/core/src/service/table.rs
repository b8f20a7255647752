//! The services, by the name of the message that each answers.

use std::sync::{Arc, Weak};

use toolbay_abi::host::{BorrowedReply, Inbox, Message, OnAnswer};
use toolbay_abi::{Permissions, message};
use toolbay_root::Secrets;
use toolbay_root::log::ToolkitLog;
use toolbay_root::login::Login;
use toolbay_sandbox::InvalidNetGrant;

use super::app::AppService;
use super::app_function::AppFunctions;
use super::ask::AskService;
use super::changes::{DefinitionsChanged, ResourceUpdateSender};
use super::http::{self, OpenClients};
use super::log::LogService;
use super::nested::{CallsTools, NestedCallService};
use super::progress::ProgressService;
use super::request::{Responder, Service};
use super::sender::Sender;
use crate::executor::Executor;

/// What the services of all of a host's toolkits share.
pub(crate) struct HostServices {
    pub(crate) secrets: Secrets,
    pub(crate) executor: Executor,
    app: AppFunctions,
    path: Weak<dyn CallsTools>,
    resource_updates: ResourceUpdateSender,
    http_clients: Arc<OpenClients>,
}

/// What one toolkit may ask for.
pub(crate) struct ToolkitGrants<'a> {
    /// These limit the HTTP of a sandboxed toolkit. Any other has all the user's rights anyway.
    pub(crate) sandbox: Option<&'a Permissions>,
    /// These hold wherever it runs.
    pub(crate) host: &'a Permissions,
    /// Where the user adds one.
    pub(crate) place: String,
    /// Its requests to one server carry the user's token.
    pub(crate) login: Option<Login>,
    pub(crate) root: &'a std::path::Path,
    pub(crate) paths: &'a message::PathRules,
}

/// One toolkit's services.
pub(crate) struct Services {
    pub(crate) sender: Sender,
    pub(crate) definitions_changed: Arc<DefinitionsChanged>,
    /// The names of the app's services.
    pub(crate) on_offer: Vec<String>,
    /// For every name that starts with `app.`.
    app: AppService,
    by_name: foldhash::HashMap<&'static str, Box<dyn Service>>,
}

impl HostServices {
    pub(crate) fn new(
        secrets: Secrets,
        executor: Executor,
        app: AppFunctions,
        path: Weak<dyn CallsTools>,
        resource_updates: ResourceUpdateSender,
    ) -> Self {
        Self { secrets, executor, app, path, resource_updates, http_clients: Arc::default() }
    }

    pub(crate) fn for_toolkit(
        &self,
        toolkit: &str,
        grants: ToolkitGrants<'_>,
        log: &ToolkitLog,
    ) -> Result<Services, InvalidNetGrant> {
        let definitions_changed = Arc::new(DefinitionsChanged::default());
        let app = AppService::new(&self.app, &grants.host.services);
        let nested = NestedCallService { path: self.path.clone(), granted: grants.host.tools.clone() };

        let mut by_name: foldhash::HashMap<&str, Box<dyn Service>> = foldhash::HashMap::default();
        by_name.insert(message::LOG, Box::new(LogService(log.clone())));
        by_name.insert(message::PROGRESS, Box::new(ProgressService));
        by_name.extend(http::services(toolkit, grants.sandbox, grants.login, &self.http_clients, log)?);
        let paths = super::paths::PathService {
            toolkit: toolkit.to_owned(),
            names: toolbay_abi::names::Names::new(grants.root, grants.paths),
            only_inside: grants.sandbox.map(|_| [&grants.paths.read[..], &grants.paths.write].concat()),
        };
        by_name.insert(message::PATH_READ, Box::new(paths));
        by_name.insert(message::ASK, Box::new(AskService));
        by_name.insert(message::CALL, Box::new(nested));
        by_name.insert(message::DEFINITIONS_CHANGED, Box::new(Arc::clone(&definitions_changed)));
        by_name.insert(message::RESOURCES_UPDATED, Box::new(self.resource_updates.clone()));

        let sender = Sender::new(toolkit, grants.place, self.secrets.clone(), self.executor.clone());
        Ok(Services { sender, definitions_changed, on_offer: self.app.keys().cloned().collect(), app, by_name })
    }
}

impl Services {
    fn serve(&self, message: Message<'_>, responder: Responder<'_>) {
        if message.name.starts_with(message::APP.as_bytes()) {
            return self.app.serve(&self.sender, message, responder);
        }
        match self.by_name.get(str::from_utf8(message.name).unwrap_or_default()) {
            Some(service) => service.serve(&self.sender, message, responder),
            None => responder.unknown(),
        }
    }
}

impl Inbox for Services {
    fn receive(&self, message: Message<'_>, on_answer: Option<OnAnswer>) {
        self.serve(message, Responder::Kept(on_answer));
    }

    fn receive_directly(&self, message: Message<'_>, reply: BorrowedReply<'_>) {
        self.serve(message, Responder::Borrowed(reply));
    }

    fn close(&self) {
        self.sender.stopped.cancel();
    }
}
