//! `app.NAME`: one of the app's own services.
//!
//! A service starts on the thread that brought the message, if that does no harm, as most end at once and a
//! change of threads would cost several times what they do.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Instant;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::value::RawValue;
use tokio_util::sync::CancellationToken;
use toolbay_abi::host::Message;
use toolbay_abi::message::{APP, CallService};
use toolbay_abi::pattern::any_matches;
use toolbay_schema::suggest::shorten;

use super::Sender;
use super::app_function::{AppFunction, AppFunctions, Caller, Output};
use super::request::{InvalidMessage, Responder, Service, parse};
use super::sender::Refusal;
use crate::executor::{Habit, may_block};
use crate::model::limits::ARGUMENT_BYTES;

const PANICKED: &str = "the app's service panicked";

pub(super) struct AppService {
    /// Those that the app offers and the toolkit may call, by the name of their message.
    allowed: foldhash::HashMap<Vec<u8>, Allowed>,
    granted: Vec<String>,
}

struct Allowed {
    function: AppFunction,
    /// How a blocking service's calls have gone when they could not run on the plugin's thread.
    habit: Arc<Mutex<Habit>>,
}

#[derive(Debug, thiserror::Error)]
enum AppError {
    #[error(transparent)]
    Invalid(#[from] InvalidMessage),
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("this app offers no service `{0}`; the toolkit works only in one that does")]
    NotOffered(String),
}

struct Admitted<'a> {
    service: &'a Allowed,
    caller: Caller,
    /// That of the call which it serves.
    handle: Option<u64>,
    input: &'a [u8],
}

impl Service for AppService {
    fn serve(&self, sender: &Sender, message: Message<'_>, responder: Responder<'_>) {
        let Admitted { service, caller, handle, input } = match self.admit(sender, message) {
            Ok(admitted) => admitted,
            Err(error) => return responder.fail(&error),
        };
        match &service.function {
            AppFunction::Blocking(run) if may_block() => give(responder, without_panic(|| run(caller, input))),
            AppFunction::Blocking(run) => {
                let run = Arc::clone(run);
                let input = input.to_owned();
                let habit = Arc::clone(&service.habit);
                // A plugin in this process may wait on this very thread, which could then never run the task.
                let is_quick = matches!(responder, Responder::Kept(_)) && habit.lock().take();
                let work = Box::pin(async move {
                    let began = Instant::now();
                    let output = run(caller, &input);
                    habit.lock().note_time(began.elapsed(), is_quick);
                    output
                });
                finish(sender, message, handle, work, is_quick, responder);
            }
            AppFunction::Async(start) => {
                let first_step = catch_unwind(AssertUnwindSafe(|| {
                    sender.executor.within(|| {
                        let mut running = start(caller, input);
                        (running.poll_unpin(&mut Context::from_waker(Waker::noop())), running)
                    })
                }));
                match first_step {
                    Ok((Poll::Ready(output), _)) => give(responder, output),
                    Ok((Poll::Pending, rest)) => finish(sender, message, handle, rest, false, responder),
                    Err(_) => responder.fail(&PANICKED),
                }
            }
        }
    }
}

impl AppService {
    pub(super) fn new(functions: &AppFunctions, granted: &[String]) -> Self {
        let mut allowed = foldhash::HashMap::default();
        for (name, function) in functions {
            if any_matches(granted, name) {
                let service = Allowed { function: function.clone(), habit: Arc::default() };
                allowed.insert(format!("{APP}{name}").into_bytes(), service);
            }
        }
        Self { allowed, granted: granted.to_vec() }
    }

    fn admit<'a>(&'a self, sender: &Sender, message: Message<'a>) -> Result<Admitted<'a>, AppError> {
        let Some(service) = self.allowed.get(message.name) else {
            let name = String::from_utf8_lossy(&message.name[APP.len()..]);
            sender.require("services", &self.granted, &name)?;
            return Err(AppError::NotOffered(shorten(&name, 80)));
        };
        if message.json.len() > ARGUMENT_BYTES {
            return Err(Refusal::TooLarge.into());
        }
        let request = read_request(message)?;
        let call = request.call.map(|handle| sender.waiting_call(handle)).transpose()?;
        let caller = Caller { toolkit: Arc::clone(&sender.toolkit), call };
        Ok(Admitted { service, caller, handle: request.call, input: request.input.unwrap_or(b"null") })
    }
}

fn read_request(message: Message<'_>) -> Result<CallService<&[u8]>, InvalidMessage> {
    if let Some(usual) = CallService::read_usual_form(message.json) {
        return Ok(usual);
    }
    let request: CallService<&RawValue> = parse(message)?;
    Ok(CallService::new(request.call, request.input.map_or("null", RawValue::get).as_bytes()))
}

/// Runs `rest` on a thread of the host's, which may be a worker's reader if it `is_quick`. It is dropped if its call
/// is cancelled, or its toolkit stops.
fn finish(
    sender: &Sender,
    message: Message<'_>,
    handle: Option<u64>,
    rest: BoxFuture<'static, Output>,
    is_quick: bool,
    responder: Responder<'_>,
) {
    let share_of_budget = match sender.share_of_budget(message) {
        Ok(share) => share,
        Err(refusal) => return responder.fail(&refusal),
    };
    let cancelled = match sender.call(handle) {
        Some(call) => call.cancellation.clone(),
        None if handle.is_some() => return responder.fail(&Refusal::CallIsOver),
        None => CancellationToken::new(),
    };
    let responder = responder.keep();
    let stopped = sender.stopped.clone();
    let task = async move {
        let output = tokio::select! {
            biased;
            () = cancelled.cancelled() => Err(Refusal::CallIsOver.to_string()),
            output = AssertUnwindSafe(rest).catch_unwind() => output.unwrap_or_else(|_| Err(PANICKED.to_owned())),
            () = stopped.cancelled() => Err("the toolkit has stopped".to_owned()),
        };
        drop(share_of_budget);
        give(responder, output);
    };
    if is_quick {
        sender.executor.spawn_quick(task);
    } else {
        sender.executor.spawn_apart(task);
    }
}

fn without_panic(run: impl FnOnce() -> Output) -> Output {
    catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|_| Err(PANICKED.to_owned()))
}

fn give(responder: Responder<'_>, output: Output) {
    match output {
        Ok(json) => responder.answer_json(&json),
        Err(text) => responder.fail(&text),
    }
}
