//! A toolkit behind the ABI's vtable. Panics stop here.
#![allow(unsafe_code, reason = "implements the vtable")]

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use toolbay_abi::message::Level;
use toolbay_abi::tables::{Bytes, Call, HostTable, Reply, Toolkit, Vtable};
use toolbay_abi::{Answer, ToolResult};

use crate::host::Host;
use crate::{Context, Setup, Tools, lock};

struct Instance {
    setup: Arc<Setup>,
    /// Of work outside any call.
    outside: Context,
    tools: Arc<Tools>,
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
    make: &dyn Fn(&Setup) -> Result<Arc<Tools>>,
) -> Toolkit {
    match Instance::new(Host(host), setup, make) {
        Ok(instance) => Toolkit { state: Box::into_raw(Box::new(instance)).cast(), vtable: &VTABLE },
        Err(cause) => {
            // SAFETY: answered before `create_tools` returns, on its thread.
            unsafe { failure.answer(Answer::error(&cause)) };
            Toolkit { state: std::ptr::null_mut(), vtable: std::ptr::null() }
        }
    }
}

impl Instance {
    fn new(host: Host, setup: &[u8], make: &dyn Fn(&Setup) -> Result<Arc<Tools>>) -> Result<Self, String> {
        let given = serde_json::from_slice(setup).map_err(|error| format!("the host's set-up is invalid: {error}"))?;
        let setup = Arc::new(Setup { host, given });
        #[cfg(feature = "async")]
        let _runtime = crate::runtime::Lease::new();
        let outside = Context::new(Arc::clone(&setup), 0, &[]);
        let made = outside.enter(|| make(&setup));
        let tools = made.map_err(|panic| format!("it panicked: {panic}"))?.map_err(|error| format!("{error:#}"))?;
        if let Some(fault) = &tools.fault {
            return Err(fault.clone());
        }
        Ok(Self {
            setup,
            outside,
            tools,
            running: Arc::default(),
            #[cfg(feature = "async")]
            _runtime,
        })
    }

    fn begin(&self, handle: u64, context: &[u8]) -> Context {
        // Empty bytes are no JSON, and would stand for a call that cannot be cancelled.
        let context = Context::new(Arc::clone(&self.setup), handle, if context.is_empty() { b"{}" } else { context });
        lock(&self.running).insert(handle, context.clone());
        context
    }
}

pub(crate) fn panicked(message: &str) -> ToolResult {
    ToolResult::error(format!("{}: {message}", toolbay_abi::PANICKED))
}

/// # Safety
/// `state` must come from [`create`], and not have been destroyed.
unsafe fn instance<'a>(state: *mut c_void) -> &'a Instance {
    // SAFETY: as the caller says; only `destroy` takes more than a shared reference.
    unsafe { &*state.cast() }
}

/// The call's handle, tool, arguments and context.
///
/// # Safety
/// `call` must be what the host lent to a slot that has not returned yet.
unsafe fn open<'a>(call: *const Call) -> (u64, &'a [u8], &'a [u8], &'a [u8]) {
    // SAFETY: as the caller says.
    unsafe { ((*call).handle, (*call).tool.as_slice(), (*call).arguments.as_slice(), (*call).context.as_slice()) }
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

fn missing(kind: &str, name: &[u8]) -> ToolResult {
    ToolResult::error(format!("This toolkit has no {kind} tool `{}`.", String::from_utf8_lossy(name)))
}

unsafe extern "C" fn definitions(state: *mut c_void, reply: Reply) {
    // SAFETY: the host passes our state, and this answers before it returns.
    unsafe { answer(reply, serde_json::to_vec(&instance(state).tools.definitions())) }
}

unsafe extern "C" fn execute(state: *mut c_void, call: *const Call, reply: Reply) {
    // SAFETY: the host passes our state, and lends the call until this returns.
    let (instance, (handle, name, arguments, context)) = unsafe { (instance(state), open(call)) };
    let ran = match instance.tools.find(name).and_then(|tool| tool.run.as_ref()) {
        // Without a context it has no deadline, so it is inline, and nothing can cancel it.
        Some(run) if context == b"{}" => {
            let context = instance.outside.for_call(handle);
            context.enter(|| run(&context, arguments))
        }
        Some(run) => {
            let context = instance.begin(handle, context);
            let ran = context.enter(|| run(&context, arguments));
            lock(&instance.running).remove(&handle);
            ran
        }
        None => Ok(missing("sync", name).to_wire()),
    };
    // SAFETY: answered before this returns, on its thread.
    unsafe { answer(reply, ran.unwrap_or_else(|panic| panicked(&panic).to_wire())) }
}

unsafe extern "C" fn execute_async(state: *mut c_void, call: *const Call, reply: Reply) {
    // SAFETY: the host passes our state, and lends the call until this returns.
    let (instance, (handle, name, arguments, context)) = unsafe { (instance(state), open(call)) };
    let running = Arc::clone(&instance.running);
    let done: crate::tool::Done = Box::new(move |result| {
        lock(&running).remove(&handle);
        // SAFETY: this slot's reply may be answered later, from any thread.
        unsafe { answer(reply, result.to_wire()) }
    });
    match instance.tools.find(name).and_then(|tool| tool.start.as_ref()) {
        Some(start) => start(instance.begin(handle, context), arguments, done),
        None => done(missing("async", name)),
    }
}

unsafe extern "C" fn cancel(state: *mut c_void, handle: u64) {
    // SAFETY: the host passes our state.
    let context = lock(&unsafe { instance(state) }.running).get(&handle).cloned();
    if let Some(context) = context {
        context.cancel();
    }
}

unsafe extern "C" fn request(_: *mut c_void, _: Bytes, _: Bytes, _: Bytes, reply: Reply) {
    // SAFETY: this slot's reply may be answered at any time.
    unsafe { reply.answer(Answer::unknown()) }
}

unsafe extern "C" fn destroy(state: *mut c_void) {
    // SAFETY: the host passes our state once, when no other slot is running.
    let instance = unsafe { Box::from_raw(state.cast::<Instance>()) };
    let context = instance.outside.clone();
    if let Err(panic) = context.enter(|| drop(instance)) {
        context.log_at(Level::Error, format!("the toolkit panicked while it was dropped: {panic}"));
    }
}
