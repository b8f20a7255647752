//! A call that may ask questions. It belongs to no request, as a stateless client answers in a new one.

use futures_util::future::BoxFuture;
use rmcp::model::{ElicitRequestParams, ElicitResult, ElicitationAction};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use toolbay::{Answer, Call, CallResult, CancellationToken, Host, Question};

use crate::reports::Reports;
use crate::request::Request;

/// Dropping it cancels the call.
pub(crate) struct RunningCall {
    result: BoxFuture<'static, CallResult>,
    cancel: CancellationToken,
    reports: Reports,
    questions: mpsc::Receiver<OpenQuestion>,
}

pub(crate) struct OpenQuestion {
    pub(crate) question: Question,
    answer: oneshot::Sender<Answer>,
}

/// A call that waits for a stateless client's answer.
pub(crate) struct Waiting {
    pub(crate) call: RunningCall,
    pub(crate) open: OpenQuestion,
    pub(crate) form: ElicitRequestParams,
}

pub(crate) enum Step<T> {
    Ended(Box<CallResult>),
    Asks(OpenQuestion),
    /// What was waited for beside the call is done.
    Other(T),
}

impl RunningCall {
    /// It runs only while [`next`](Self::next) is awaited.
    pub(crate) fn new(host: &Host, call: Call, client: &Request) -> Self {
        let cancel = CancellationToken::new();
        let (call, reports) = Reports::of(call.cancel_on(cancel.clone()), client);
        let (sender, questions) = mpsc::channel(1);
        let call = call.on_ask(move |question| {
            let sender = sender.clone();
            async move {
                let (answer, answered) = oneshot::channel();
                let _ = sender.send(OpenQuestion { question, answer }).await;
                answered.await.unwrap_or_else(|_| Answer::Unavailable("the client has gone".to_owned()))
            }
        });
        let host = host.clone();
        Self { result: Box::pin(async move { host.run(call).await }), cancel, reports, questions }
    }

    /// Runs it, with its reports, until it ends or asks, or until `other` is done.
    pub(crate) async fn next<T>(&mut self, client: &Request, other: impl Future<Output = T>) -> Step<T> {
        let mut other = std::pin::pin!(other);
        let step = loop {
            tokio::select! {
                biased;
                result = &mut self.result => break Step::Ended(Box::new(result)),
                () = client.cancelled.cancelled(), if !self.cancel.is_cancelled() => self.cancel.cancel(),
                Some(open) = self.questions.recv() => break Step::Asks(open),
                done = &mut other => break Step::Other(done),
                Some(event) = self.reports.next() => self.reports.send(event, client).await,
            }
        };
        self.reports.flush(client).await;
        step
    }
}

impl OpenQuestion {
    /// The error says why the user could not be asked.
    pub(crate) fn close(self, reply: Result<ElicitResult, String>) {
        let answer = match reply {
            Ok(reply) if matches!(reply.action, ElicitationAction::Accept) => {
                Answer::Accept(with_defaults(reply.content.unwrap_or_else(|| json!({})), &self.question.schema))
            }
            Ok(reply) if matches!(reply.action, ElicitationAction::Decline) => Answer::Decline,
            Ok(_) => Answer::Cancel,
            Err(why) => Answer::Unavailable(why),
        };
        // The tool may have ended meanwhile.
        let _ = self.answer.send(answer);
    }
}

/// Some clients leave out a field that the user did not touch.
fn with_defaults(mut content: Value, schema: &Value) -> Value {
    let Some(fields) = content.as_object_mut() else { return content };
    for name in schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str) {
        if let Some(default) = schema["properties"][name].get("default") {
            fields.entry(name).or_insert_with(|| default.clone());
        }
    }
    content
}
