//! The loop: ask the model, run its calls, and repeat.
//!
//! Each step is written to the conversation before the next begins, so the loop can stop anywhere.

use std::sync::{Arc, LazyLock};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::runtime::{Builder, Runtime};
use toolbay::{CallResult, ToolResult};

use crate::open_call::State;
use crate::{Agent, AgentEvent, Conversation, Error, Message, OpenCall, Outcome, Reply, Request, Stop, ToolCall};

pub(crate) struct Turn<'a> {
    pub(crate) agent: &'a Agent,
    pub(crate) conversation: &'a mut Conversation,
    pub(crate) prefer_sync: bool,
}

impl Turn<'_> {
    /// Begins a turn with `prompt`, or resumes the last one if there is none.
    pub(crate) async fn run(mut self, prompt: Option<&str>) -> Result<Outcome, Error> {
        if let Some(prompt) = prompt {
            self.begin(prompt);
        } else if !self.can_resume() {
            return Err(Error::NothingToResume);
        }
        match self.agent.cancel.run_until_cancelled(self.repeat()).await {
            Some(outcome) => outcome,
            None => {
                self.conversation.close_calls();
                Err(Error::Cancelled)
            }
        }
    }

    fn can_resume(&self) -> bool {
        let awaits_reply =
            matches!(self.conversation.messages.last(), Some(Message::User { .. } | Message::Tool { .. }));
        awaits_reply || !self.conversation.open.is_empty()
    }

    fn begin(&mut self, prompt: &str) {
        let catalog = self.agent.host.catalog();
        let mut parts = Vec::new();
        parts.extend(self.agent.system.as_deref());
        parts.extend(catalog.instructions());
        parts.retain(|part| !part.is_empty());
        let system = if parts.is_empty() { None } else { Some(parts.join("\n\n")) };
        let tools = catalog.tools().iter().map(|tool| tool.definition().clone()).collect();
        self.conversation.begin_turn(prompt, system, tools);
    }

    async fn repeat(&mut self) -> Result<Outcome, Error> {
        let Agent { max_loops, max_tool_calls, .. } = *self.agent;
        loop {
            self.run_calls().await;
            if self.conversation.waiting().next().is_some() {
                return Ok(Outcome::Paused);
            }
            let direct = self.direct_result();
            self.conversation.close_calls();
            if let Some(result) = direct {
                return Ok(Outcome::Direct(result));
            }
            if self.conversation.tool_calls > max_tool_calls {
                return Err(Error::CallLimit(max_tool_calls));
            }
            if self.conversation.loops >= max_loops {
                return Err(Error::LoopLimit(max_loops));
            }

            let reply = self.ask().await?;
            self.open_calls(&reply);
            match reply.stop {
                Stop::Done if reply.calls.is_empty() => return Ok(Outcome::Answer(reply.text)),
                Stop::Length if reply.calls.is_empty() => return Err(Error::CutOff(reply.text)),
                Stop::Declined => {
                    self.conversation.close_calls();
                    return Err(Error::Declined(reply.text));
                }
                Stop::Done | Stop::Length => {}
            }
        }
    }

    /// Asks the model, and adds its reply to the transcript.
    async fn ask(&mut self) -> Result<Reply, Error> {
        let agent = self.agent;
        let conversation = &mut *self.conversation;
        (agent.listener)(AgentEvent::Asking(conversation.loops + 1));
        let request = Request {
            system: conversation.system.as_deref(),
            messages: &conversation.messages,
            outdated: conversation.outdated,
            tools: &conversation.tools,
            temperature: agent.temperature,
            max_tokens: agent.max_tokens,
        };
        let reply = agent.model.reply(request, &|event| (agent.listener)(AgentEvent::Model(event))).await?;
        (agent.listener)(AgentEvent::Replied(&reply));
        conversation.loops += 1;
        conversation.usage += reply.usage;
        if reply.stop == Stop::Done && reply.calls.is_empty() && reply.text.trim().is_empty() {
            // Providers refuse a history with an empty reply in it.
            return Err(Error::NoAnswer);
        }
        conversation.messages.push(Message::Assistant(reply.clone()));
        Ok(reply)
    }

    /// Adds the calls of `reply` to the conversation. One that must not run gets its error here.
    fn open_calls(&mut self, reply: &Reply) {
        for (index, call) in reply.calls.iter().enumerate() {
            self.conversation.tool_calls += 1;
            let mut open = OpenCall::new(call.clone());
            if let Some(reason) = self.reason_not_to_run(call, reply.stop) {
                let text = format!("`{}` did not run: {reason}.", call.name);
                (self.agent.listener)(AgentEvent::CallStarted(index, call));
                (self.agent.listener)(AgentEvent::CallEnded(index, &CallResult::refused(&text)));
                open.complete(ToolResult::error(text));
            }
            self.conversation.open.push(open);
        }
    }

    fn reason_not_to_run(&self, call: &ToolCall, stop: Stop) -> Option<&'static str> {
        match stop {
            // Even arguments that parse may be incomplete.
            Stop::Length => return Some("the reply was cut off at the token limit. Make fewer or shorter calls"),
            Stop::Declined => return Some("the reply was stopped"),
            Stop::Done => {}
        }
        if self.conversation.tool_calls > self.agent.max_tool_calls {
            return Some("the limit of tool calls for this turn is reached");
        }
        // A tool that does not exist at all is left to the host, which has its own error for that.
        let exists = self.agent.host.catalog().tool(&call.name).is_some();
        let was_offered = self.conversation.tools.iter().any(|tool| tool.name == call.name);
        if exists && !was_offered {
            return Some("it is not among the tools of this turn");
        }
        None
    }

    /// Runs the calls that are ready, concurrently. Each result is stored as soon as it arrives.
    async fn run_calls(&mut self) {
        let agent = self.agent;
        let mut running = FuturesUnordered::new();
        for (index, open) in self.conversation.open.iter_mut().enumerate() {
            if let Some(call) = open.take_refused() {
                toolbay::internal::record_refusal(&agent.host, (agent.prepare)(call));
            }
            if open.state != State::Ready {
                continue;
            }
            (agent.listener)(AgentEvent::CallStarted(index, &open.call));
            let listener = Arc::clone(&agent.listener);
            let mut call = open.start().on_event(move |event| listener(AgentEvent::CallReported(index, &event)));
            call = (agent.prepare)((agent.add_asker)(call));
            if self.prefer_sync {
                call = call.prefer_sync();
            }
            running.push(async move { (index, agent.host.run(call).await) });
        }
        while let Some((index, result)) = running.next().await {
            (agent.listener)(AgentEvent::CallEnded(index, &result));
            self.conversation.open[index].end(result);
        }
    }

    /// The joined results of the last reply's `return_direct` tools. An error goes back to the model instead.
    fn direct_result(&self) -> Option<ToolResult> {
        let is_direct = |name: &str| self.conversation.tools.iter().any(|tool| tool.name == name && tool.return_direct);
        let mut results = self.conversation.open.iter().filter_map(|open| match &open.state {
            State::Done(result) if !result.is_error && is_direct(&open.call.name) => Some(result.clone()),
            _ => None,
        });
        let mut joined = results.next()?;
        for result in results {
            joined.content.extend(result.content);
            joined.artifacts.extend(result.artifacts);
            joined.structured_content = None;
        }
        Some(joined)
    }
}

impl Agent {
    /// Adds `prompt` to the conversation, and loops until there is an answer or a pause. It blocks, and
    /// may be called in or outside a runtime. A tool that has a sync and an async version runs as the sync one.
    pub fn run(&self, conversation: &mut Conversation, prompt: &str) -> Result<Outcome, Error> {
        block_on(Turn { agent: self, conversation, prefer_sync: true }.run(Some(prompt)))
    }

    /// Continues after a pause, or after an error. No tool runs twice.
    pub fn resume(&self, conversation: &mut Conversation) -> Result<Outcome, Error> {
        block_on(Turn { agent: self, conversation, prefer_sync: true }.run(None))
    }

    /// [`run`](Self::run) on the caller's tokio runtime. A tool that has both versions runs as the async one.
    pub async fn run_async(&self, conversation: &mut Conversation, prompt: &str) -> Result<Outcome, Error> {
        Turn { agent: self, conversation, prefer_sync: false }.run(Some(prompt)).await
    }

    /// [`resume`](Self::resume) on the caller's tokio runtime.
    pub async fn resume_async(&self, conversation: &mut Conversation) -> Result<Outcome, Error> {
        Turn { agent: self, conversation, prefer_sync: false }.run(None).await
    }
}

impl std::fmt::Debug for Agent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Agent").field("host", &self.host).field("max_loops", &self.max_loops).finish_non_exhaustive()
    }
}

fn block_on(turn: impl Future<Output = Result<Outcome, Error>> + Send) -> Result<Outcome, Error> {
    /// One runtime serves all blocking runs, because pooled HTTP connections outlive a run.
    static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
        Builder::new_multi_thread().worker_threads(1).thread_name("toolbay-agent").enable_all().build()
    });
    let runtime = RUNTIME.as_ref().map_err(|error| Error::Other(format!("cannot start a runtime: {error}").into()))?;
    // tokio's `block_on` panics on a thread that already drives a runtime, as the caller's thread may.
    std::thread::scope(|scope| scope.spawn(|| runtime.block_on(turn)).join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
