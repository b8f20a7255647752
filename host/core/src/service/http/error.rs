//! Why a request got no response. The toolkit is given the text.

use std::time::Duration;

use toolbay_sandbox::{Denial, how_to_allow};
use toolbay_system::with_causes;

use crate::model::limits::HTTP_BODY_BYTES;

pub(super) const MOST_REDIRECTS: usize = 10;
pub(super) const MOST_STREAMS: usize = 64;

#[derive(Debug, thiserror::Error)]
pub(super) enum HttpError {
    #[error("the request's URL and headers are larger than 128 KiB")]
    HeadTooLarge,
    #[error("the toolkit has too many HTTP requests under way: the limit is 1,024, or 128 MiB of them")]
    TooManyRequests,
    #[error("the toolkit has stopped")]
    Stopped,
    #[error("the request was cancelled")]
    Cancelled,
    #[error("the server did not answer within {}", humantime::format_duration(*.0))]
    Timeout(Duration),
    #[error("the URL is invalid: {0}")]
    InvalidUrl(#[from] url::ParseError),
    #[error("the URL must start with http:// or https://")]
    NotHttp,
    #[error("`{0}` is no HTTP method")]
    InvalidMethod(String),
    #[error("the header `{0}` holds a character that HTTP does not allow")]
    InvalidHeader(String),
    #[error("a sandboxed toolkit cannot set the header `{0}`")]
    ForbiddenHeader(String),
    #[error("there are too many headers")]
    TooManyHeaders,
    #[error("the path leads outside the base URL; give one under it")]
    OutsideBase,
    #[error("the server redirected to {0}, outside the base URL; that was not followed")]
    RedirectOutsideBase(String),
    #[error(
        "the server answered the POST with a redirect (302) to {0}, which was not followed; it does not say whether \
         the request had its effect, so check that before you repeat it"
    )]
    PostRedirected(String),
    #[error("the server redirected more than {MOST_REDIRECTS} times")]
    TooManyRedirects,
    #[error("the sandbox {denial}. {}", how_to_allow(toolkit, &denial.needs).unwrap_or_default())]
    NotGranted { denial: Box<Denial>, toolkit: String },
    #[error("cannot reach {0}: {1}")]
    Private(String, std::io::Error),
    #[error("{host} is not among this toolkit's `hosts`; add \"{host}:{port}\" to that setting")]
    NotAmongHosts { host: String, port: u16 },
    #[error("in `hosts`, {0}")]
    InvalidHosts(#[from] toolbay_sandbox::InvalidNetGrant),
    #[error("cannot set up HTTP: {}", with_causes(.0))]
    Client(reqwest::Error),
    #[error("cannot reach {origin}: {}", with_causes(cause))]
    Unreachable { origin: String, cause: reqwest::Error },
    #[error("cannot use the login: {0}; if that lasts, run `toolbay login` again")]
    Login(#[from] std::io::Error),
    #[error("the response broke off: {}", with_causes(.0))]
    BrokeOff(reqwest::Error),
    #[error("the response is larger than the limit of {} MiB; ask for less", HTTP_BODY_BYTES >> 20)]
    BodyTooLarge,
    #[error("the toolkit has {MOST_STREAMS} responses open; close one first")]
    TooManyStreams,
    #[error("there is no such stream: it has ended, was closed, was left unread for five minutes, or its call is over")]
    NoSuchStream,
    #[error("the stream is being read already; wait for that answer")]
    ReadTwice,
}
