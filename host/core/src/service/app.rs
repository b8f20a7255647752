//! `app.NAME`: one of the app's own services.
//!
//! A blocking service runs on the thread of the sync tool that calls it, if that is in this process. In every other
//! case a service runs on the pool.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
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
use crate::executor::may_block;
use crate::model::limits::ARGUMENT_BYTES;

const PANICKED: &str = "the app's service panicked";

pub(super) struct AppService {
    /// Those that the app offers and the toolkit may call, by the name of their message.
    allowed: foldhash::HashMap<Vec<u8>, AppFunction>,
    granted: Vec<String>,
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
    service: &'a AppFunction,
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
        if let AppFunction::Blocking(run) = service
            && may_block()
        {
            return give(responder, without_panic(|| run(caller, input)));
        }
        let (service, input) = (service.clone(), input.to_owned());
        let work = Box::pin(async move {
            match service {
                AppFunction::Blocking(run) => run(caller, &input),
                AppFunction::Async(start) => start(caller, &input).await,
            }
        });
        run_on_the_pool(sender, message, handle, work, responder);
    }
}

impl AppService {
    pub(super) fn new(functions: &AppFunctions, granted: &[String]) -> Self {
        let mut allowed = foldhash::HashMap::default();
        for (name, function) in functions {
            if any_matches(granted, name) {
                allowed.insert(format!("{APP}{name}").into_bytes(), function.clone());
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
        let request: CallService<&RawValue> = parse(message)?;
        let call = request.call.map(|handle| sender.waiting_call(handle)).transpose()?;
        let caller = Caller { toolkit: Arc::clone(&sender.toolkit), call };
        Ok(Admitted {
            service,
            caller,
            handle: request.call,
            input: request.input.map_or("null", RawValue::get).as_bytes(),
        })
    }
}

/// `work` is dropped if its call is cancelled, or its toolkit stops.
fn run_on_the_pool(
    sender: &Sender,
    message: Message<'_>,
    handle: Option<u64>,
    work: BoxFuture<'static, Output>,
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
            output = AssertUnwindSafe(work).catch_unwind() => output.unwrap_or_else(|_| Err(PANICKED.to_owned())),
            () = stopped.cancelled() => Err("the toolkit has stopped".to_owned()),
        };
        drop(share_of_budget);
        give(responder, output);
    };
    sender.executor.spawn_apart(task);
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
