//! `http`, which is one request and its response; and `http.open`, `http.read` and `http.close`, for a response
//! that is read as it comes.
//!
//! `serve` takes a request, within the toolkit's `budget`. `exchange` sends it and follows its redirects,
//! through the `clients`. For a sandboxed toolkit, those go only as far as its `net`. `streams` holds what is open.
//! `logged_in` adds the user's token to what goes to the toolkit's own server.
//!
//! For `http`, the host follows up to 10 redirects. On a redirect to another origin it drops every header but
//! `Content-Type`. If you give a base URL as `within`, it refuses a request or a redirect that leads outside that URL.
//! `hosts`, written as a `net` grant is, does the same for a toolkit that has no sandbox. It drops a request when its
//! call is cancelled. A 301 keeps the method, and a 302 to a POST is an error. A request with `atStop` is sent even
//! during `destroy`, has two seconds, and gets no answer.
//!
//! A toolkit may have 64 streams open. Send one `http.read` at a time. A stream closes at its end, when its `call` is
//! over, and after five minutes without a read; leave `call` out for one that must last longer.

mod budget;
mod clients;
mod error;
mod exchange;
mod logged_in;
mod serve;
mod streams;
mod tokens;

pub(super) use self::clients::OpenClients;
pub(super) use self::serve::services;
