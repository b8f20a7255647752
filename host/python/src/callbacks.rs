//! The host's hooks, services, confirmations, questions and progress, as requests in a mailbox.

use std::sync::Arc;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use toolbay::internal::{Tag, tag_of_caller, tag_of_invocation};
use toolbay::{
    Answer, CallResult, Caller, Confirmation, Decision, Event, Hook, Invocation, Next, Question, ToolResult,
};

use crate::describe;
use crate::mailbox::{Mailbox, Reply, Request};

fn mailbox_in(tag: Option<Tag>) -> Option<Arc<Mailbox>> {
    tag?.downcast().ok()
}

/// Stands for the hook at this place in Python's list.
pub struct PythonHook(pub usize);

impl Hook for PythonHook {
    async fn call(&self, mut call: Invocation, next: Next<'_>) -> CallResult {
        let Some(mailbox) = mailbox_in(tag_of_invocation(&call)) else {
            return CallResult::refused("The app's hooks cannot see this call.");
        };
        let tool = describe::tool(call.tool());
        let payload =
            json!({"index": self.0, "tool": tool, "arguments": call.arguments.take(), "context": call.context});
        let (request, mut replies) = Request::new("hook", &payload);
        mailbox.post(request);
        // A hook may start several, or give up on one. Those that still run when it returns are cancelled.
        let mut running = FuturesUnordered::new();
        loop {
            let reply = tokio::select! {
                Some(()) = running.next() => continue,
                reply = replies.recv() => reply,
            };
            match reply {
                Some(Reply::Next(run, arguments, context)) => {
                    let mut changed = call.clone();
                    changed.arguments = arguments;
                    changed.context = *context;
                    running.push(next.run(changed).map(move |result| run.end(result)));
                }
                Some(Reply::Result(result)) => return *result,
                Some(Reply::Error(text)) => return ToolResult::error(text).into(),
                _ => return ToolResult::error("The app's hook gave no result.").into(),
            }
        }
    }
}

/// `outside_calls` takes the request if it belongs to no call.
pub async fn service(
    name: String,
    caller: Caller,
    input: Box<RawValue>,
    outside_calls: Arc<Mailbox>,
) -> Result<Box<RawValue>, String> {
    let mailbox = mailbox_in(tag_of_caller(&caller)).unwrap_or(outside_calls);
    let who = json!({
        "toolkit": caller.toolkit(),
        "tool": caller.tool().map(|tool| tool.name()),
        "user": caller.user(),
        "conversation": caller.conversation(),
        "values": caller.values(),
    });
    // The input stays text, so that Python reads each number with all its digits.
    let output = mailbox.ask("service", json!({"name": name, "caller": who, "input": input.get()})).await?;
    RawValue::from_string(output).map_err(|error| error.to_string())
}

/// Python answers with `true`, `false`, or the text of a reason to refuse.
pub async fn confirm(mailbox: Arc<Mailbox>, asked: Confirmation) -> Decision {
    let payload = json!({
        "tool": describe::tool(&asked.tool),
        "arguments": asked.arguments,
        "id": asked.id,
        "user": asked.user,
        "caller": asked.caller.as_deref().map(describe::tool),
    });
    match mailbox.ask("confirm", payload).await.map(|json| serde_json::from_str(&json).unwrap_or_default()) {
        Ok(Value::Bool(true)) => Decision::Allow,
        Ok(Value::String(reason)) | Err(reason) => Decision::Deny(reason),
        Ok(_) => Decision::Deny(String::new()),
    }
}

/// Python answers with the fields, or with `null` to decline.
pub async fn ask(mailbox: Arc<Mailbox>, question: Question) -> Answer {
    let Question { tool, message, schema, id, user, .. } = question;
    let payload = json!({"tool": describe::tool(&tool), "message": message, "schema": schema, "id": id, "user": user});
    let answered = mailbox.ask("ask", payload).await;
    let read = |json: String| serde_json::from_str::<Value>(&json).map_err(|error| error.to_string());
    match answered.and_then(read) {
        Ok(Value::Null) => Answer::Decline,
        Ok(fields) => Answer::Accept(fields),
        Err(why) => Answer::Unavailable(why),
    }
}

pub fn report(mailbox: &Arc<Mailbox>, event: Event) {
    if let Event::Progress { done, total, message, .. } = event {
        mailbox.post(Request::new("progress", &json!({"done": done, "total": total, "message": message})).0);
    }
}
