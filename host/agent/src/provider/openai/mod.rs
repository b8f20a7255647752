//! OpenAI's chat completions, and the many servers that imitate them.
//!
//! If a server refuses an optional field, such as `stream_options`, the request is sent again without it.

mod calls;
mod reply;
mod request;

pub(super) use self::reply::PartialReply;
pub(super) use self::request::post;
