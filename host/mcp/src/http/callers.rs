//! Finds out who sends a request, and keeps an endpoint for each caller.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use hyper::header::AUTHORIZATION;
use hyper::{HeaderMap, StatusCode};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use toolbay::{CancellationToken, Host};
use toolbay_system::locks::{Mutex, RwLock};

use super::endpoint::Endpoint;
use super::oauth::{Grant, Issuer};
use super::refusal::Refusal;
use super::shares::{SHARES, Share, Totals};
use super::{Access, HttpOptions, MAX_UNWRITTEN_BYTES};
use crate::Server;
use crate::flow::Flow;
use crate::metrics::Metrics;
use crate::state::ServerState;

/// A user of the issuer who has no session is forgotten after this long. By then no call of theirs is suspended.
const FORGOTTEN_AFTER: Duration = Duration::from_secs(900);

/// What every endpoint is made from.
pub(super) struct Parts {
    pub(super) server: Server,
    pub(super) options: HttpOptions,
    pub(super) metrics: Arc<Metrics>,
    pub(super) totals: Arc<Totals>,
    pub(super) stop: CancellationToken,
    pub(super) end_streams: CancellationToken,
}

pub(super) struct Callers {
    pub(super) parts: Parts,
    /// For the server's own token, or for everyone if it has none.
    pub(super) unnamed: Arc<Endpoint>,
    rules: RwLock<Rules>,
    users: Mutex<HashMap<UserKey, User>>,
}

/// A name and the tools of a token's scopes, so that no token has the view of another.
type UserKey = (String, Option<Vec<String>>);

#[derive(Default)]
struct Rules {
    access: Access,
    /// Set until there is any way in but this.
    for_everyone: Option<Arc<Caller>>,
    tokens: Vec<([u8; 32], Arc<Caller>)>,
    clients: HashMap<String, Arc<Endpoint>>,
    issuer: Option<Arc<Issuer>>,
}

struct User {
    endpoint: Arc<Endpoint>,
    last_seen: Instant,
}

/// The holder of one token.
pub(super) struct Caller {
    pub(super) endpoint: Arc<Endpoint>,
    pub(super) withdrawn: CancellationToken,
    pub(super) time_left: Option<Duration>,
    pub(super) has_every_tool: bool,
}

impl Caller {
    fn new(endpoint: &Arc<Endpoint>, withdrawn: CancellationToken, has_every_tool: bool) -> Self {
        Self { endpoint: Arc::clone(endpoint), withdrawn, time_left: None, has_every_tool }
    }
}

impl Parts {
    fn endpoint(&self, view: Host, share: Option<Arc<Share>>) -> Arc<Endpoint> {
        let shares = if share.is_some() { SHARES } else { 1 };
        let flow = Flow::new(MAX_UNWRITTEN_BYTES / shares, self.options.max_calls);
        let mut state = ServerState::new(&self.server, &self.stop, flow, shares);
        state.metrics = Some(Arc::clone(&self.metrics));
        state.view.send_replace(view);
        Arc::new(Endpoint::new(state, Arc::clone(&self.totals), share, self.end_streams.child_token()))
    }

    fn view(&self, user: &str, include: Option<&[String]>, exclude: &[String]) -> Host {
        let view = self.server.host.view().user(user).exclude(exclude);
        match include {
            Some(tools) => view.include(tools).into(),
            None => view.into(),
        }
    }

    fn limit_calls(&self, endpoint: &Endpoint, most: Option<usize>) {
        if let Some(share) = &endpoint.share {
            share.calls.most.store(most.unwrap_or(self.options.max_calls.div_ceil(SHARES)), Ordering::Relaxed);
        }
    }
}

impl Callers {
    pub(super) fn new(parts: Parts) -> Self {
        let unnamed = parts.endpoint(parts.server.host.clone(), None);
        let for_everyone = Some(Arc::new(Caller::new(&unnamed, CancellationToken::new(), true)));
        let rules = RwLock::new(Rules { for_everyone, ..Rules::default() });
        let callers = Self { parts, unnamed, rules, users: Mutex::default() };
        callers.refresh();
        callers
    }

    pub(super) fn issuer(&self) -> Option<Arc<Issuer>> {
        self.rules.read().issuer.clone()
    }

    /// Takes up any change to who may call.
    pub(super) fn refresh(&self) {
        let access = self.parts.options.access();
        if self.rules.read().access != access {
            self.apply(&mut self.rules.write(), access);
        }
        let is_in_use = |user: &User| user.last_seen.elapsed() < FORGOTTEN_AFTER || user.endpoint.has_sessions();
        self.users.lock().retain(|_, user| is_in_use(user) || Arc::strong_count(&user.endpoint) > 1);
    }

    fn apply(&self, rules: &mut Rules, access: Access) {
        if let Some(everyone) = rules.for_everyone.take_if(|_| !access.is_open()) {
            everyone.withdrawn.cancel();
        }
        let mut old_clients = std::mem::take(&mut rules.clients);
        let mut tokens: Vec<_> = access.token.iter().map(|token| (token, Arc::clone(&self.unnamed), true)).collect();
        for (name, client) in &access.clients {
            let view = self.parts.view(name, client.include.as_deref(), &client.exclude);
            let endpoint = match old_clients.remove(name) {
                Some(endpoint) => endpoint,
                None => self.parts.endpoint(view.clone(), Some(Arc::new(Share::new(&self.parts.options)))),
            };
            endpoint.server.view.send_replace(view);
            self.parts.limit_calls(&endpoint, client.max_calls.or(access.max_calls_per_client));
            tokens.push((&client.token, Arc::clone(&endpoint), client.include.is_none() && client.exclude.is_empty()));
            rules.clients.insert(name.clone(), endpoint);
        }

        let mut old_tokens = std::mem::take(&mut rules.tokens);
        for (token, endpoint, has_every_tool) in tokens.into_iter().filter(|(token, ..)| !token.trim().is_empty()) {
            let digest = digest(token.trim());
            let kept =
                old_tokens.iter().position(|(old, caller)| *old == digest && Arc::ptr_eq(&caller.endpoint, &endpoint));
            let withdrawn = kept.map(|at| old_tokens.swap_remove(at).1.withdrawn.clone()).unwrap_or_default();
            rules.tokens.push((digest, Arc::new(Caller::new(&endpoint, withdrawn, has_every_tool))));
        }
        for (_, caller) in old_tokens {
            caller.withdrawn.cancel();
        }
        for endpoint in old_clients.values() {
            endpoint.close();
        }

        if rules.access.oauth != access.oauth {
            rules.issuer = access.oauth.clone().map(|settings| Arc::new(Issuer::new(settings)));
            for (_, user) in self.users.lock().drain() {
                user.endpoint.close();
            }
        }
        rules.access = access;
    }

    pub(super) async fn identify(&self, headers: &HeaderMap) -> Result<Arc<Caller>, Refusal> {
        let token = bearer_token(headers);
        let issuer = {
            let rules = self.rules.read();
            if let Some(everyone) = &rules.for_everyone {
                return Ok(Arc::clone(everyone));
            }
            // Digests all have one length, so the time taken reveals nothing of a token.
            let sent = token.map(digest);
            let is_sent = |known: &[u8; 32]| sent.is_some_and(|sent| known.ct_eq(&sent).into());
            if let Some((_, caller)) = rules.tokens.iter().find(|(known, _)| is_sent(known)) {
                return Ok(Arc::clone(caller));
            }
            rules.issuer.clone()
        };
        match (issuer, token) {
            (Some(issuer), Some(token)) => self.user(Box::pin(issuer.check(token)).await?, &issuer),
            _ => Err(self.without_a_token()),
        }
    }

    pub(super) fn without_a_token(&self) -> Refusal {
        let message = "Send a valid token as `Authorization: Bearer TOKEN`.";
        match self.issuer() {
            Some(issuer) => issuer.refusal(StatusCode::UNAUTHORIZED, None, "Sign in at the server's issuer first."),
            None => {
                Refusal { challenge: Some("Bearer".into()), ..Refusal::new(StatusCode::UNAUTHORIZED, "token", message) }
            }
        }
    }

    fn user(&self, Grant { user, tools, time_left }: Grant, checked_by: &Arc<Issuer>) -> Result<Arc<Caller>, Refusal> {
        let rules = self.rules.read();
        if !rules.issuer.as_ref().is_some_and(|issuer| Arc::ptr_eq(issuer, checked_by)) {
            return Err(checked_by.refusal(StatusCode::UNAUTHORIZED, None, "The server's issuer has just changed."));
        }
        // Tools, the cache and the audit file would take the two for one.
        if rules.clients.contains_key(&user) {
            let message = "The token's user has the name of one of the server's clients; rename that client.";
            return Err(Refusal::new(StatusCode::FORBIDDEN, "token", message));
        }
        let mut users = self.users.lock();
        let key = (user, tools);
        let endpoint = match users.get(&key) {
            Some(known) => Arc::clone(&known.endpoint),
            None => {
                let theirs =
                    users.iter().find(|((name, _), _)| *name == key.0).and_then(|(_, it)| it.endpoint.share.clone());
                let share = theirs.unwrap_or_else(|| Arc::new(Share::new(&self.parts.options)));
                self.parts.endpoint(self.parts.view(&key.0, key.1.as_deref(), &[]), Some(share))
            }
        };
        self.parts.limit_calls(&endpoint, rules.access.max_calls_per_client);
        let caller = Caller { time_left: Some(time_left), ..Caller::new(&endpoint, CancellationToken::new(), false) };
        users.insert(key, User { endpoint, last_seen: Instant::now() });
        Ok(Arc::new(caller))
    }
}

fn digest(token: &str) -> [u8; 32] {
    Sha256::digest(token).into()
}

fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("bearer") { Some(token.trim()) } else { None }
}
