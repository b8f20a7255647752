//! `http`, which is one request and its response; and `http.open`, `http.read` and `http.close`, for a response
//! that is read as it comes.
//!
//! `serve` takes a request, within the toolkit's `budget`. `exchange` sends it and follows its redirects,
//! through the `clients`. For a sandboxed toolkit, those go only as far as its `net`. `streams` holds what is open.
//! `logged_in` adds the user's token to what goes to the toolkit's own server.

mod budget;
mod clients;
mod error;
mod exchange;
mod logged_in;
mod serve;
mod streams;

pub(super) use self::clients::OpenClients;
pub(super) use self::serve::services;
