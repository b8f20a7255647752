//! A toolkit behind the ABI's vtable. Panics stop here.
#![allow(unsafe_code, reason = "implements the vtable")]

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use toolbay_abi::message::Level;
use toolbay_abi::tables::{Bytes, Call, HostTable, Reply, Toolkit, Vtable};
use toolbay_abi::{Answer, ToolResult};

use crate::context::Panic;
use crate::host::Host;
use crate::messages::{self, Outcome};
use crate::tool_source::{MakeTools, ToolSource};
use crate::tools::TwinError;
use crate::{Context, Setup, lock};

struct Instance {
    setup: Arc<Setup>,
    /// The context of the constructor and of `Drop`. Inline calls use its state too.
    base_context: Context,
    tools: ToolSource,
    /// The calls that can be cancelled, by their handles.
    running: Arc<Mutex<BTreeMap<u64, Context>>>,
    #[cfg(feature = "async")]
    _runtime: crate::runtime::Lease,
}

static VTABLE: Vtable = Vtable {
    definitions: Some(definitions),
    execute: Some(execute),
    execute_async: Some(execute_async),
    cancel: Some(cancel),
    request: Some(request),
    destroy: Some(destroy),
};

/// The body of `create_tools`.
///
/// # Safety
/// `failure` must be the reply that came with `setup`.
pub(crate) unsafe fn create(
    host: &'static HostTable,
    setup: &[u8],
    failure: Reply,
    make: &dyn Fn(&Setup) -> Result<MakeTools>,
) -> Toolkit {
    match Instance::new(Host(host), setup, make) {
        Ok(instance) => Toolkit { state: Box::into_raw(Box::new(instance)).cast(), vtable: &VTABLE },
        Err(cause) => {
            // SAFETY: answered before `create_tools` returns, on its thread.
            unsafe { failure.answer(Answer::error(&cause.to_string())) };
            Toolkit { state: std::ptr::null_mut(), vtable: std::ptr::null() }
        }
    }
}

/// Why a toolkit could not be made.
enum CreateError {
    InvalidSetup(serde_json::Error),
    Panicked(Panic),
    Constructor(anyhow::Error),
    Twins(TwinError),
}

impl fmt::Display for CreateError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::InvalidSetup(error) => write!(f, "the host's set-up is invalid: {error}"),
            Self::Panicked(panic) => write!(f, "it panicked: {panic}"),
            Self::Constructor(error) => write!(f, "{error:#}"),
            Self::Twins(error) => write!(f, "{error}"),
        }
    }
}

impl Instance {
    fn new(host: Host, setup: &[u8], make: &dyn Fn(&Setup) -> Result<MakeTools>) -> Result<Self, CreateError> {
        let from_host = serde_json::from_slice(setup).map_err(CreateError::InvalidSetup)?;
        let rules = crate::paths::Rules::new(&from_host);
        let setup = Arc::new(Setup { host, from_host, rules, definitions_changed: AtomicBool::new(false) });
        #[cfg(feature = "async")]
        let _runtime = crate::runtime::Lease::new();
        let base_context = Context::without_call(Arc::clone(&setup));
        let made = base_context.enter(|| make(&setup).map(ToolSource::new)).map_err(CreateError::Panicked)?;
        let tools = made.map_err(CreateError::Constructor)?;
        if let Some(error) = tools.with(|tools| tools.error.clone()) {
            return Err(CreateError::Twins(error));
        }
        Ok(Self {
            setup,
            base_context,
            tools,
            running: Arc::default(),
            #[cfg(feature = "async")]
            _runtime,
        })
    }

    /// Makes the context of a call, and lists it in `running` so that it can be cancelled.
    fn begin(&self, handle: u64, json: &[u8]) -> Context {
        // `Context` takes empty JSON to mean that it belongs to no call.
        let json = if json.is_empty() { b"{}" } else { json };
        let context = Context::new(Arc::clone(&self.setup), handle, json);
        lock(&self.running).insert(handle, context.clone());
        context
    }
}

/// # Safety
/// `state` must come from [`create`], and not have been destroyed.
unsafe fn instance<'a>(state: *mut c_void) -> &'a Instance {
    // SAFETY: as the caller says; only `destroy` takes more than a shared reference.
    unsafe { &*state.cast() }
}

/// A [`Call`] with its bytes as slices.
struct BorrowedCall<'a> {
    handle: u64,
    tool: &'a [u8],
    arguments: &'a [u8],
    context: &'a [u8],
}

/// # Safety
/// `call` must be what the host passed to a slot that has not returned yet.
unsafe fn borrow_call<'a>(call: *const Call) -> BorrowedCall<'a> {
    // SAFETY: as the caller says.
    unsafe {
        BorrowedCall {
            handle: (*call).handle,
            tool: (*call).tool.as_slice(),
            arguments: (*call).arguments.as_slice(),
            context: (*call).context.as_slice(),
        }
    }
}

/// # Safety
/// As for [`Reply::answer`].
pub(crate) unsafe fn answer(reply: Reply, json: serde_json::Result<Vec<u8>>) {
    // SAFETY: the caller's duty.
    unsafe {
        match json {
            Ok(json) => reply.answer(Answer::ok(&json)),
            Err(error) => reply.answer(Answer::error(&error.to_string())),
        }
    }
}

fn no_such_tool(kind: &str, name: &[u8]) -> ToolResult {
    ToolResult::error(format!("This toolkit has no {kind} tool `{}`.", String::from_utf8_lossy(name)))
}

unsafe extern "C" fn definitions(state: *mut c_void, reply: Reply) {
    // SAFETY: the host passes our state.
    let instance = unsafe { instance(state) };
    if instance.setup.definitions_changed.swap(false, Ordering::AcqRel) {
        let made = instance.base_context.enter(|| instance.tools.make_again());
        if let Err(cause) = made.unwrap_or_else(|panic| Err(format!("it panicked: {panic}"))) {
            // SAFETY: answered before this returns, on its thread.
            return unsafe { reply.answer(Answer::error(&cause)) };
        }
    }
    // SAFETY: answered before this returns, on its thread.
    unsafe { answer(reply, serde_json::to_vec(&instance.tools.with(|tools| tools.definitions()))) }
}

unsafe extern "C" fn execute(state: *mut c_void, call: *const Call, reply: Reply) {
    // SAFETY: the host passes our state.
    let instance = unsafe { instance(state) };
    // SAFETY: the host keeps the call valid until this returns.
    let call = unsafe { borrow_call(call) };
    let ran = instance.tools.with(|tools| match tools.find(call.tool).and_then(|tool| tool.run.as_ref()) {
        // An empty context has no deadline, which only an inline call lacks. Nothing can cancel it.
        Some(run) if call.context == b"{}" => {
            let context = instance.base_context.with_handle(call.handle);
            context.enter(|| run(&context, call.arguments))
        }
        Some(run) => {
            let context = instance.begin(call.handle, call.context);
            let ran = context.enter(|| run(&context, call.arguments));
            lock(&instance.running).remove(&call.handle);
            ran
        }
        None => Ok(no_such_tool("sync", call.tool)),
    });
    let result = ran.unwrap_or_else(|panic| panic.to_result());
    // SAFETY: answered before this returns, on its thread.
    unsafe { answer(reply, serde_json::to_vec(&result)) }
}

unsafe extern "C" fn execute_async(state: *mut c_void, call: *const Call, reply: Reply) {
    // SAFETY: the host passes our state.
    let instance = unsafe { instance(state) };
    // SAFETY: the host keeps the call valid until this returns.
    let call = unsafe { borrow_call(call) };
    let handle = call.handle;
    let running = Arc::clone(&instance.running);
    let done: crate::tool::Done = Box::new(move |result| {
        lock(&running).remove(&handle);
        // SAFETY: this slot's reply may be answered later, from any thread.
        unsafe { answer(reply, serde_json::to_vec(&result)) }
    });
    instance.tools.with(|tools| match tools.find(call.tool).and_then(|tool| tool.start.as_ref()) {
        Some(start) => start(instance.begin(call.handle, call.context), call.arguments, done),
        None => done(no_such_tool("async", call.tool)),
    });
}

unsafe extern "C" fn cancel(state: *mut c_void, handle: u64) {
    // SAFETY: the host passes our state.
    let instance = unsafe { instance(state) };
    let context = lock(&instance.running).get(&handle).cloned();
    if let Some(context) = context {
        context.cancel();
    }
}

unsafe extern "C" fn request(state: *mut c_void, name: Bytes, json: Bytes, _: Bytes, reply: Reply) {
    // SAFETY: the host passes our state, and lends the slices until this returns.
    let (instance, name, json) = unsafe { (instance(state), name.as_slice(), json.as_slice()) };
    let give = move |outcome: Outcome| {
        // SAFETY: this slot's reply may be answered at any time, from any thread.
        unsafe {
            match outcome {
                Outcome::Json(json) => answer(reply, serde_json::to_vec(&json)),
                Outcome::Error(text) => reply.answer(Answer::error(&text)),
                Outcome::Unknown => reply.answer(Answer::unknown()),
            }
        }
    };
    instance.tools.with(|tools| {
        let Some(offers) = &tools.offers else { return give(Outcome::Unknown) };
        let request = match (offers.read)(name, json) {
            Ok(request) => request,
            Err(outcome) => return give(outcome),
        };
        let context = match (&request.call, request.event()) {
            (Some((handle, context)), _) => instance.begin(*handle, context),
            (None, Some(event)) => Context::for_event(Arc::clone(&instance.setup), event),
            (None, None) => instance.base_context.clone(),
        };
        let handle = context.handle();
        let running = Arc::clone(&instance.running);
        let done: messages::Done = Box::new(move |outcome| {
            if let Some(handle) = handle {
                lock(&running).remove(&handle);
            }
            give(outcome);
        });
        (offers.answer)(offers, &request, context, done);
    });
}

unsafe extern "C" fn destroy(state: *mut c_void) {
    // SAFETY: the host passes our state once, when no other slot is running.
    let instance = unsafe { Box::from_raw(state.cast::<Instance>()) };
    let context = instance.base_context.clone();
    if let Err(panic) = context.enter(|| drop(instance)) {
        context.log_at(Level::Error, format!("the toolkit panicked while it was dropped: {panic}"));
    }
}
