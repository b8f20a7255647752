//! The server's part in MCP's authorization: its metadata, its challenge, and checking an access token.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use hyper::StatusCode;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{AlgorithmFamily, Validation};
use reqwest::Url;
use serde_json::{Value, json};

use super::OAuth;
use super::keys::Keys;
use super::refusal::Refusal;

pub(super) const METADATA_PATH: &str = "/.well-known/oauth-protected-resource";
/// In seconds: how long after its end a token still counts, and how far the issuer's clock may be ahead of ours.
const LEEWAY: u64 = 2;
const CLOCK_AHEAD: f64 = 60.0;

pub(super) struct Issuer {
    pub(super) settings: OAuth,
    keys: Keys,
}

/// What a valid token says.
pub(super) struct Grant {
    pub(super) user: String,
    /// `None` for all.
    pub(super) tools: Option<Vec<String>>,
    pub(super) time_left: Duration,
}

impl Issuer {
    pub(super) fn new(settings: OAuth) -> Self {
        Self { keys: Keys::new(settings.issuer.clone()), settings }
    }

    /// RFC 9728's document, if `path` is one of its two places.
    pub(super) fn metadata(&self, path: &str) -> Option<Value> {
        let OAuth { issuer, scopes, .. } = &self.settings;
        if path != METADATA_PATH && path != self.metadata_url()?.path() {
            return None;
        }
        let mut metadata = json!({"resource": self.settings.resource(), "authorization_servers": [issuer], "bearer_methods_supported": ["header"]});
        if !scopes.is_empty() {
            metadata["scopes_supported"] = scopes.keys().cloned().collect();
        }
        Some(metadata)
    }

    fn metadata_url(&self) -> Option<Url> {
        let mut url = Url::parse(self.settings.resource()).ok()?;
        url.set_path(&format!("{METADATA_PATH}{}", url.path().trim_end_matches('/')));
        Some(url)
    }

    /// `error` is one of RFC 6750's codes. A request without a token gets none.
    pub(super) fn refusal(&self, status: StatusCode, error: Option<&str>, message: impl Into<String>) -> Refusal {
        let mut parts: Vec<_> = error.map(|error| format!("error=\"{error}\"")).into_iter().collect();
        parts.extend(self.metadata_url().map(|url| format!("resource_metadata=\"{url}\"")));
        let scopes = self.least_scopes();
        if !scopes.is_empty() {
            parts.push(format!("scope=\"{}\"", scopes.join(" ")));
        }
        Refusal { challenge: Some(format!("Bearer {}", parts.join(", "))), ..Refusal::new(status, "token", message) }
    }

    /// A client asks for all that a challenge names, so naming every scope would give each user the most that they can get.
    fn least_scopes(&self) -> Vec<String> {
        let breadth = |tools: &[String]| {
            let patterns = tools.iter().filter(|tool| tool.contains('*')).count();
            (tools.iter().any(|tool| tool == "*"), patterns, tools.len())
        };
        let with_tools = self.settings.scopes.iter().filter(|(_, tools)| !tools.is_empty());
        let least = with_tools.min_by_key(|(_, tools)| breadth(tools)).map(|(scope, _)| scope.clone());
        self.settings.default_scopes.clone().unwrap_or_else(|| least.into_iter().collect())
    }

    fn invalid(&self, why: &str) -> Refusal {
        self.refusal(StatusCode::UNAUTHORIZED, Some("invalid_token"), format!("The token is refused: {why}."))
    }

    pub(super) async fn check(&self, token: &str) -> Result<Grant, Refusal> {
        let claims = self.verify(token).await?;
        let claim = self.settings.user_claim.as_deref().unwrap_or("sub");
        let Some(user) = claims[claim].as_str().filter(|user| !user.is_empty()) else {
            return Err(self.invalid(&format!("it names no user in `{claim}`")));
        };
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        if claims
            .get("nbf")
            .is_some_and(|start| start.as_f64().is_none_or(|start| start > now.as_secs_f64() + CLOCK_AHEAD))
        {
            return Err(self.invalid("it is not valid yet"));
        }
        let expires = Duration::try_from_secs_f64(claims["exp"].as_f64().unwrap_or(0.0)).unwrap_or_default();
        Ok(Grant { user: user.to_owned(), tools: self.tools_of(&claims)?, time_left: expires.saturating_sub(now) })
    }

    async fn verify(&self, token: &str) -> Result<Value, Refusal> {
        let header = jsonwebtoken::decode_header(token).map_err(|_| self.invalid("it is no client's, and no JWT"))?;
        // With a shared secret, the issuer's public key would do to sign a token.
        if header.alg.family() == AlgorithmFamily::Hmac {
            return Err(self.invalid("it must be signed with one of the issuer's published keys"));
        }
        let keys = self.keys.named(header.kid.as_deref()).await.map_err(|why| {
            tracing::warn!("cannot get the keys of {}: {why}", self.settings.issuer);
            let message = "The server cannot reach its token issuer, so nothing ran. Try again shortly.";
            Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "issuer", message)
        })?;
        let mut rules = Validation::new(header.alg);
        rules.set_issuer(&[&self.settings.issuer]);
        rules.set_audience(&[&self.settings.audience]);
        rules.set_required_spec_claims(&["exp", "iss", "aud"]);
        rules.leeway = LEEWAY;

        let mut why = "none of the issuer's keys has signed it".to_owned();
        for key in keys {
            match jsonwebtoken::decode::<Value>(token, &key, &rules).map_err(jsonwebtoken::errors::Error::into_kind) {
                Ok(decoded) => return Ok(decoded.claims),
                Err(ErrorKind::ExpiredSignature) => why = "it has expired".to_owned(),
                Err(ErrorKind::InvalidIssuer) => why = format!("its issuer is not {}", self.settings.issuer),
                Err(ErrorKind::InvalidAudience) => why = format!("its audience is not {}", self.settings.audience),
                Err(ErrorKind::MissingRequiredClaim(claim)) => why = format!("it has no `{claim}`"),
                Err(_) => {}
            }
        }
        Err(self.invalid(&why))
    }

    fn tools_of(&self, claims: &Value) -> Result<Option<Vec<String>>, Refusal> {
        if self.settings.scopes.is_empty() {
            return Ok(None);
        }
        // Some issuers write `scp`, and some a list. Entra ID gives an app's token `roles` instead.
        let written = [&claims["scope"], &claims["scp"], &claims["roles"]].into_iter();
        let texts = written.flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
        let held: Vec<&str> = texts.filter_map(Value::as_str).flat_map(str::split_whitespace).collect();
        // Of Entra ID a client asks for `api://APP/read`, and its token then has `read`.
        let is_held = |scope: &str| {
            let short = scope.split_once("://").and_then(|(_, rest)| rest.rsplit_once('/')).map(|(_, short)| short);
            held.contains(&scope) || short.is_some_and(|short| held.contains(&short))
        };
        let granted = self.settings.scopes.iter().filter(|(scope, _)| is_held(scope));
        let mut tools: Vec<String> = granted.flat_map(|(_, tools)| tools).cloned().collect();
        if tools.is_empty() {
            let message = "None of the token's scopes gives a tool; ask for those that the challenge names.";
            return Err(self.refusal(StatusCode::FORBIDDEN, Some("insufficient_scope"), message));
        }
        tools.sort();
        tools.dedup();
        Ok(Some(tools))
    }
}
