//! Anthropic's Messages API.
//!
//! Anthropic signs a model's thinking blocks for the tools that the model saw, so after a change of tools the earlier
//! blocks are no longer sent. Its current API version refuses a temperature, so setting one selects version 2023-06-01.

mod reply;
mod request;

pub(super) use self::reply::PartialReply;
pub(super) use self::request::post;
