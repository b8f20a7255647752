//! `login` and `logout`: OAuth for a remote MCP server. The host keeps the tokens, and renews them.

mod callback;

use std::fs::File;

use anyhow::{Context, Result, bail, ensure};
use rmcp::transport::auth::{
    AuthorizationManager, AuthorizationMetadata, AuthorizationRequest, AuthorizationSession, OAuthClientConfig,
};
use toolbay_root::login::{Login, LoginClient, Stored};
use toolbay_store::Store;
use toolbay_system::{is_loopback, is_secure};
use url::Url;

use self::callback::Callback;
use crate::cli::{HostArgs, InstallArgs, LoginArgs};
use crate::streams::Streams;
use crate::terminal::{one_line, print};

const SECRET_VARIABLE: &str = "TOOLBAY_CLIENT_SECRET";

pub fn login(host_args: &HostArgs, args: &LoginArgs, streams: &Streams) -> Result<()> {
    let login = store(host_args, streams)?.login(&args.name)?;
    ensure!(
        is_secure(&login.url),
        "anyone on the network could read a token for an http:// server; use its https:// URL"
    );
    // A damaged file is replaced.
    let before = login.read().unwrap_or_default();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let stored = runtime.block_on(authorize(&login, before, args, streams));
    let stored = stored.with_context(|| format!("cannot log in to `{}`", args.name))?;
    let _alone = login.lock()?;
    login.write(&stored).context("cannot save the login")?;
    toolbay_root::trust::tell_hosts(&host_args.root()?);
    eprintln!("Logged in to `{}`.", args.name);
    Ok(())
}

pub fn logout(host_args: &HostArgs, name: &str, streams: &Streams) -> Result<()> {
    store(host_args, streams)?.log_out(name)?;
    eprintln!("This machine has no login for `{name}` now.");
    Ok(())
}

fn store(host_args: &HostArgs, streams: &Streams) -> Result<Store> {
    super::install::store(host_args, &InstallArgs::default(), streams)
}

async fn authorize(login: &Login, before: Stored, args: &LoginArgs, streams: &Streams) -> Result<Stored> {
    let mut manager = AuthorizationManager::new(login.url.clone()).await?;
    let metadata = manager.resolve_metadata_from_challenge(before.challenge.as_deref()).await?.metadata;
    for endpoint in [&metadata.authorization_endpoint, &metadata.token_endpoint] {
        let url = Url::parse(endpoint)?;
        let is_here = |url: &Url| url.host_str().is_some_and(is_loopback);
        ensure!(
            is_secure(&url) && (is_here(&login.url) || !is_here(&url)),
            "the server names {url}, which is not safe"
        );
    }
    manager.set_metadata(metadata.clone());

    // Nothing of another authorization server's is shown to this one.
    let earlier = before.client.filter(|client| client.token_endpoint == metadata.token_endpoint).unwrap_or_default();
    let mut scopes = if args.scope.is_empty() { manager.select_initial_scopes(&[]).await } else { args.scope.clone() };
    if args.scope.is_empty() {
        scopes.extend(earlier.scopes.iter().filter(|scope| !scopes.contains(scope)).cloned().collect::<Vec<_>>());
    }
    let callback = Callback::listen(args.port.or(earlier.given_port).unwrap_or(0))?;
    let mut client = match &args.client_id {
        Some(id) => LoginClient {
            id: id.clone(),
            secret: std::env::var(SECRET_VARIABLE).ok().filter(|secret| !secret.is_empty()),
            given_port: Some(args.port.unwrap_or(0)),
            ..LoginClient::default()
        },
        None if earlier.given_port.is_some() => earlier,
        None => register(&mut manager, &metadata, &callback.address, &scopes).await?,
    };
    client.sends_secret_in_body = takes_secret_only_in_body(&metadata);
    client.token_endpoint = metadata.token_endpoint;

    let mut request = AuthorizationRequest::new(&callback.address).with_preregistered_client(&client.id);
    request = request.with_scopes(&scopes).with_initial_scope_selection();
    request.client_secret.clone_from(&client.secret);
    let session = AuthorizationSession::new(manager, request).await.map_err(|(_, error)| error)?;
    let address = Url::parse(session.get_authorization_url())?;
    (client.resource, client.scopes) = (parameter(&address, "resource"), scopes);

    show(&address, &login.url, args.no_browser, &streams.output)?;
    let answer = callback.wait(parameter(&address, "state"), &streams.input)?;
    if let Some(error) = parameter(&answer, "error") {
        bail!("the server says: {}", one_line(&parameter(&answer, "error_description").unwrap_or(error)));
    }
    let tokens = session.handle_callback_url(answer.as_str()).await?;
    let mut stored = Stored { client: Some(client), made_at: Some(std::time::SystemTime::now()), ..Stored::default() };
    stored.set_tokens(&serde_json::to_value(tokens)?);
    Ok(stored)
}

async fn register(
    manager: &mut AuthorizationManager,
    metadata: &AuthorizationMetadata,
    redirect: &str,
    scopes: &[String],
) -> Result<LoginClient> {
    ensure!(
        metadata.registration_endpoint.is_some(),
        "the server registers no clients by itself. Register one there with the redirect address \
         http://127.0.0.1:PORT/callback, and pass --client-id and --port; its secret goes in {SECRET_VARIABLE}"
    );
    let scopes: Vec<&str> = scopes.iter().map(String::as_str).collect();
    let OAuthClientConfig { client_id, client_secret, .. } =
        manager.register_client("Toolbay", redirect, &scopes).await?;
    Ok(LoginClient { id: client_id, secret: client_secret, ..LoginClient::default() })
}

fn takes_secret_only_in_body(metadata: &AuthorizationMetadata) -> bool {
    let methods = metadata.additional_fields.get("token_endpoint_auth_methods_supported").and_then(|it| it.as_array());
    let has = |method: &str| methods.is_some_and(|methods| methods.iter().any(|it| it == method));
    has("client_secret_post") && !has("client_secret_basic")
}

fn show(address: &Url, server: &Url, no_browser: bool, output: &File) -> Result<()> {
    eprintln!("To let Toolbay use {}, open this address:", server.origin().ascii_serialization());
    print(output, address.as_str())?;
    eprintln!("If the browser is on another machine, paste the address that it ends on here.");
    if !no_browser && let Err(error) = open::that_detached(address.as_str()) {
        eprintln!("No browser could be started: {error}");
    }
    Ok(())
}

fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}
