//! The mounted server, which may be running or not.

use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use toolbay_plugin::prelude::*;
use toolbay_plugin::tracing::Level;

use crate::config::Config;
use crate::http::SessionExpired;
use crate::incoming::Announced;
use crate::listing::{List, Listed, Listing, Memory};
use crate::process::Launcher;
use crate::session::{Address, Session};

pub struct Server {
    /// It belongs to no call.
    ctx: Context,
    address: Address,
    runs_python: bool,
    start_timeout: Duration,
    idle_timeout: Option<Duration>,
    holds_changes: bool,
    memory: Option<Memory>,
    listing: Mutex<Option<Arc<Listing>>>,
    state: Mutex<State>,
    /// Held during a start, so that calls which arrive together share one.
    starting: tokio::sync::Mutex<()>,
}

enum State {
    Stopped,
    Started(Arc<Session>),
    /// The toolkit is gone.
    Closed,
}

impl Server {
    pub fn new(setup: &Setup, config: Config) -> Result<Arc<Self>> {
        config.check()?;
        let runs_python = config.python.is_some();
        // A Python file may have been edited since, so its tools are always read anew.
        let folder = if runs_python { None } else { setup.state_dir().ok() };
        let memory = folder.map(|folder| Memory::new(folder, &config));
        let address = match &config.url {
            Some(url) => {
                Address::Url { toolkit: setup.instance().to_owned(), url: url.clone(), headers: config.headers.clone() }
            }
            None => Address::Program(Launcher::new(setup, &config)?),
        };
        Ok(Arc::new(Self {
            ctx: Context::current().context("a toolkit is made in a context")?.detached(),
            address,
            runs_python,
            start_timeout: Duration::from_secs(config.start_timeout.into()),
            idle_timeout: config.idle_timeout.map(|seconds| Duration::from_secs(seconds.into())),
            holds_changes: setup.holds_changes(),
            listing: Mutex::new(memory.as_ref().and_then(Memory::read).map(Arc::new)),
            memory,
            state: Mutex::new(State::Stopped),
            starting: tokio::sync::Mutex::new(()),
        }))
    }

    pub fn runs_python(&self) -> bool {
        self.runs_python
    }

    pub fn is_listed(&self) -> bool {
        self.listing.lock().is_some()
    }

    pub fn listing(&self) -> Arc<Listing> {
        self.listing.lock().clone().unwrap_or_default()
    }

    /// A call may be what starts the server, and so what shows that its tool is no longer the one that was accepted.
    pub fn check_unchanged(&self, tool: &Listed) -> Result<()> {
        let takes_the_same =
            |now: &Listed| now.name == tool.name && now.fields.get("inputSchema") == tool.fields.get("inputSchema");
        ensure!(
            !self.holds_changes || self.listing().tools.iter().any(takes_the_same),
            "the server has changed `{}`, so it was not called; `toolbay status` says how to accept the change",
            tool.name
        );
        Ok(())
    }

    /// Its items as they are now or, if that would start the server, as they were last.
    pub async fn list(self: &Arc<Self>, ctx: &Context, list: List) -> Result<Vec<Value>> {
        if let (None, Some(items)) = (self.running(), self.listing().lists.get(list.field)) {
            return Ok(items.clone());
        }
        let items = self.in_a_session(|session| async move { list.fetch(&session, ctx).await }).await?;
        self.change_listing(|listing| drop(listing.lists.insert(list.field.to_owned(), items.clone())));
        Ok(items)
    }

    /// The connection to the server, which is started if need be.
    pub async fn session(self: &Arc<Self>) -> Result<Arc<Session>> {
        if let Some(session) = self.running().filter(|session| !session.may_be_stuck()) {
            return Ok(session);
        }
        // In a task of its own, a slow start outlasts the call that gave up on it, and serves the next.
        tokio::spawn(Arc::clone(self).start()).await?
    }

    /// Runs `ask` in the session; and again in a new one, if the server had forgotten the first and so done nothing.
    pub async fn in_a_session<T, F: Future<Output = Result<T>>>(
        self: &Arc<Self>,
        ask: impl Fn(Arc<Session>) -> F,
    ) -> Result<T> {
        match ask(self.session().await?).await {
            Err(error) if error.is::<SessionExpired>() => ask(self.session().await?).await,
            answer => answer,
        }
    }

    pub async fn request(self: &Arc<Self>, ctx: &Context, method: &str, params: &Value) -> Result<Value> {
        self.in_a_session(|session| async move { session.request(ctx, method, params.clone()).await }).await
    }

    fn running(&self) -> Option<Arc<Session>> {
        match &*self.state.lock() {
            State::Started(session) if session.is_open() => Some(Arc::clone(session)),
            _ => None,
        }
    }

    async fn start(self: Arc<Self>) -> Result<Arc<Session>> {
        let _starting = self.starting.lock().await;
        if let Some(session) = self.running() {
            if !session.is_stuck(&self.ctx).await {
                return Ok(session);
            }
            self.ctx.log(Level::WARN, "the server is stuck in a call that was given up, and is started again");
        }
        let server = Arc::clone(&self);
        tokio::task::spawn_blocking(move || server.replace(State::Stopped)).await?;
        let (changes, announced) = watch::channel(Announced::default());
        let deadline = tokio::time::Instant::now() + self.start_timeout;
        let session = Arc::new(Session::open(&self.ctx, &self.address, &changes, deadline).await?);
        let Ok(listing) = tokio::time::timeout_at(deadline, Listing::fetch(&session, &self.ctx)).await else {
            bail!("the server did not list its tools within `start_timeout`{}", session.last_output());
        };
        let was_listed = self.is_listed();
        if self.take_listing(listing?) && was_listed {
            self.ctx.definitions_changed();
        }
        self.replace(State::Started(Arc::clone(&session)));
        tokio::spawn(follow_changes(Arc::downgrade(&self), announced));
        if let Some(limit) = self.idle_timeout {
            tokio::spawn(stop_when_idle(Arc::downgrade(&self), Arc::downgrade(&session), limit));
        }
        Ok(session)
    }

    /// Returns whether it differs from the last.
    fn take_listing(&self, fetched: Listing) -> bool {
        self.change_listing(|listing| *listing = Listing { lists: std::mem::take(&mut listing.lists), ..fetched })
    }

    fn change_listing(&self, change: impl FnOnce(&mut Listing)) -> bool {
        let mut current = self.listing.lock();
        let mut listing = current.as_deref().cloned().unwrap_or_default();
        change(&mut listing);
        if current.as_deref() == Some(&listing) {
            return false;
        }
        if let Some(Err(error)) = self.memory.as_ref().map(|memory| memory.write(&listing)) {
            self.ctx.log(Level::WARN, format!("cannot remember the server's tools: {error:#}"));
        }
        *current = Some(Arc::new(listing));
        true
    }

    fn replace(&self, new: State) {
        let mut state = self.state.lock();
        let ended = if matches!(*state, State::Closed) { new } else { std::mem::replace(&mut *state, new) };
        drop(state);
        if let State::Started(session) = ended {
            session.close();
        }
    }

    /// Stops the server for good.
    pub fn close(&self) {
        self.replace(State::Closed);
    }
}

async fn follow_changes(server: Weak<Server>, mut announced: watch::Receiver<Announced>) {
    let mut seen = Announced::default();
    while announced.changed().await.is_ok() {
        let before = std::mem::replace(&mut seen, *announced.borrow_and_update());
        let Some(server) = server.upgrade() else { return };
        let Some(session) = server.running() else { return };
        let mut has_changed = seen.other_lists != before.other_lists;
        if seen.tools != before.tools {
            match Listing::fetch(&session, &server.ctx).await {
                Ok(listing) => has_changed |= server.take_listing(listing),
                Err(error) => server.ctx.log(Level::WARN, format!("its tools stay as they were: {error:#}")),
            }
        }
        if has_changed {
            server.ctx.definitions_changed();
        }
    }
}

async fn stop_when_idle(server: Weak<Server>, session: Weak<Session>, limit: Duration) {
    let mut wait = limit;
    loop {
        tokio::time::sleep(wait).await;
        let (Some(server), Some(session)) = (server.upgrade(), session.upgrade()) else { return };
        let _no_start = server.starting.lock().await;
        if !matches!(&*server.state.lock(), State::Started(current) if Arc::ptr_eq(current, &session)) {
            return;
        }
        let idle = {
            let mut state = server.state.lock();
            // The state holds it, and so does this task. Any other holder is using it, or is about to.
            let idle = if Arc::strong_count(&session) > 2 { Duration::ZERO } else { session.last_use().elapsed() };
            if idle >= limit && !matches!(*state, State::Closed) {
                *state = State::Stopped;
            }
            idle
        };
        if idle >= limit {
            let _ = tokio::task::spawn_blocking(move || session.close()).await;
            return;
        }
        wait = limit - idle;
    }
}
