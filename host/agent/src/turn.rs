//! The loop: ask the model, run its calls, and again.
//!
//! Each step is written to the conversation before the next begins, so the loop can stop anywhere.

use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use toolbay::{CallResult, ToolResult};

use crate::open_call::State;
use crate::{Agent, AgentEvent, Conversation, Error, Message, OpenCall, Outcome, Reply, Request, Stop};

pub(crate) struct Turn<'a> {
    pub(crate) agent: &'a Agent,
    pub(crate) conversation: &'a mut Conversation,
    pub(crate) prefer_sync: bool,
}

impl Turn<'_> {
    pub(crate) async fn run(mut self, prompt: Option<&str>) -> Result<Outcome, Error> {
        match prompt {
            Some(prompt) => self.begin(prompt),
            None if self.conversation.open.is_empty()
                && matches!(self.conversation.messages.last(), None | Some(Message::Assistant(_))) =>
            {
                return Err(Error::NothingToResume);
            }
            None => {}
        }
        let ended = self.agent.cancel.run_until_cancelled(self.repeat()).await;
        ended.unwrap_or_else(|| {
            self.conversation.close_calls();
            Err(Error::Cancelled)
        })
    }

    fn begin(&mut self, prompt: &str) {
        let catalog = self.agent.host.catalog();
        let parts: Vec<_> = self
            .agent
            .system
            .as_deref()
            .into_iter()
            .chain(catalog.instructions())
            .filter(|part| !part.is_empty())
            .collect();
        let tools = catalog.tools().iter().map(|tool| tool.definition().clone()).collect();
        self.conversation.begin_turn(prompt, (!parts.is_empty()).then(|| parts.join("\n\n")), tools);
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
            } else if self.conversation.tool_calls > max_tool_calls {
                return Err(Error::CallLimit(max_tool_calls));
            } else if self.conversation.loops >= max_loops {
                return Err(Error::LoopLimit(max_loops));
            }
            let reply = self.ask().await?;
            match (reply.stop, reply.calls.is_empty()) {
                (Stop::Done, true) => return Ok(Outcome::Answer(reply.text)),
                (Stop::Length, true) => return Err(Error::CutOff(reply.text)),
                (Stop::Declined, _) => {
                    self.conversation.close_calls();
                    return Err(Error::Declined(reply.text));
                }
                _ => {}
            }
        }
    }

    async fn ask(&mut self) -> Result<Reply, Error> {
        let (agent, conversation) = (self.agent, &mut *self.conversation);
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
        conversation.messages.push(Message::Assistant(reply.clone()));
        for (index, call) in reply.calls.iter().enumerate() {
            conversation.tool_calls += 1;
            let is_new = || {
                agent.host.catalog().tool(&call.name).is_some()
                    && !conversation.tools.iter().any(|tool| tool.name == call.name)
            };
            let not_run = match reply.stop {
                // Even arguments that parse may lack their end.
                Stop::Length => Some("the reply was cut off at the token limit. Make fewer or shorter calls"),
                Stop::Declined => Some("the reply was stopped"),
                _ if conversation.tool_calls > agent.max_tool_calls => {
                    Some("the limit of tool calls for this turn is reached")
                }
                _ if is_new() => Some("it is not among the tools of this turn"),
                _ => None,
            };
            let not_run = not_run.map(|why| format!("`{}` did not run: {why}.", call.name));
            if let Some(text) = &not_run {
                (agent.listener)(AgentEvent::CallStarted(index, call));
                (agent.listener)(AgentEvent::CallEnded(index, &CallResult::refused(text)));
            }
            conversation.open.push(OpenCall::new(call.clone(), not_run));
        }
        Ok(reply)
    }

    /// Runs all that are ready at once. Each result is kept as it comes, in its call's place.
    async fn run_calls(&mut self) {
        let (agent, mut running) = (self.agent, FuturesUnordered::new());
        for (index, open) in
            self.conversation.open.iter_mut().enumerate().filter(|(_, open)| open.state == State::Ready)
        {
            (agent.listener)(AgentEvent::CallStarted(index, &open.call));
            let listener = Arc::clone(&agent.listener);
            let call =
                (agent.prepare)(open.start().on_event(move |event| listener(AgentEvent::CallReported(index, &event))));
            let call = if self.prefer_sync { call.prefer_sync() } else { call };
            running.push(async move { (index, agent.host.run(call).await) });
        }
        while let Some((index, result)) = running.next().await {
            (agent.listener)(AgentEvent::CallEnded(index, &result));
            self.conversation.open[index].end(result);
        }
    }

    /// What the `return_direct` tools of the last reply gave. An error goes back to the model instead.
    fn direct_result(&self) -> Option<ToolResult> {
        let is_direct = |name: &str| self.conversation.tools.iter().any(|tool| tool.name == name && tool.return_direct);
        let results = self.conversation.open.iter().filter_map(|open| match &open.state {
            State::Done(result) if !result.is_error && is_direct(&open.call.name) => Some(result.clone()),
            _ => None,
        });
        results.reduce(|mut all, next| {
            all.content.extend(next.content);
            all.artifacts.extend(next.artifacts);
            all.structured_content = None;
            all
        })
    }
}
