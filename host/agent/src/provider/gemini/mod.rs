//! Google's Gemini API.

mod reply;
mod request;

pub(super) use self::reply::PartialReply;
pub(super) use self::request::post;
