//! `http`: one request and its response.
//!
//! `serve` takes the message and bounds the memory that it costs. `exchange` sends the request and follows
//! its redirects, through the `clients`. For a sandboxed toolkit, those go only as far as its `reach`.

mod clients;
mod error;
mod exchange;
mod reach;
mod serve;

pub(super) use self::clients::OpenClients;
pub(crate) use self::reach::InvalidNetGrant;
pub(super) use self::serve::HttpService;
