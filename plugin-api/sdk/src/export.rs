//! What `#[toolkit]` and `export!` expand to.
#![allow(unsafe_code, reason = "the bodies of the exported functions")]
#![allow(missing_docs, reason = "hidden from the docs")]

use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;
use toolbay_abi::tables::{Bytes, HostTable, Reply, Toolkit};
use toolbay_abi::{Builtin, Manifest};

use crate::tool_source::MakeTools;
use crate::{Setup, Tools, instance};

/// A toolkit type, as `#[toolkit]` or `export!` declares it.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a toolkit", note = "put #[toolkit] on its impl block")]
pub trait Declared: Send + Sync + 'static {
    /// The plugin's manifest, as JSON.
    const MANIFEST: &'static str;

    fn tools(self: Arc<Self>) -> Tools;
}

/// A toolkit type that a host can make from its settings.
#[diagnostic::on_unimplemented(
    message = "a host cannot make a `{Self}`",
    note = "its `fn new` may take only the root (`&Path`), a `&Setup`, and settings in a parameter named `config`"
)]
pub trait Construct: Sized {
    fn settings_schema() -> Option<Value> {
        Some(crate::schema_for::<NoConfig>())
    }

    fn construct(setup: &Setup) -> Result<Self>;
}

// The settings of a toolkit that takes none. A doc comment would end up in the schema.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub struct NoConfig {}

/// Calls a closure from a macro's options, such as `when`. Passing it here lets the compiler infer
/// the type of its parameter.
pub fn apply<T, R>(toolkit: &T, function: impl FnOnce(&T) -> R) -> R {
    function(toolkit)
}

/// A toolkit with no `#[tool]` method, but with listeners, resources or prompts. `(&MaybeByHand(…)).tools()`
/// finds [`WrittenByHand`] if the type implements [`Toolkit`](crate::Toolkit), and else [`WithoutTools`].
pub struct MaybeByHand<T>(pub Arc<T>);

pub trait WrittenByHand {
    fn tools(&self) -> Tools;
}

impl<T: crate::Toolkit> WrittenByHand for MaybeByHand<T> {
    fn tools(&self) -> Tools {
        Tools::from_toolkit::<T>(Arc::clone(&self.0))
    }
}

pub trait WithoutTools {
    fn tools(&self) -> Tools {
        Tools::new()
    }
}

impl<T> WithoutTools for &MaybeByHand<T> {}

pub const fn to_array<const N: usize>(text: &str) -> [u8; N] {
    *text.as_bytes().first_chunk().expect("N is the text's length")
}

fn manifest<T: Declared>() -> Manifest {
    serde_json::from_str(T::MANIFEST).expect("the macro writes a valid manifest")
}

fn make<T: Declared + Construct>(setup: &Setup) -> Result<MakeTools> {
    Ok(tools_of(Arc::new(T::construct(setup)?)))
}

fn tools_of<T: Declared>(toolkit: Arc<T>) -> MakeTools {
    Box::new(move || Arc::new(Arc::clone(&toolkit).tools()))
}

fn builtin_from(
    manifest: Manifest,
    schema: Option<Value>,
    make: impl Fn(&Setup) -> Result<MakeTools> + Send + Sync + 'static,
) -> Builtin {
    // SAFETY: `instance::create` keeps the contract, and gets the reply that came with the set-up.
    unsafe { Builtin::new(manifest, schema, move |host, setup, failure| instance::create(host, setup, failure, &make)) }
}

/// A built-in that the host makes from its settings.
pub fn builtin<T: Declared + Construct>() -> Builtin {
    builtin_from(manifest::<T>(), T::settings_schema(), make::<T>)
}

/// A built-in that the app has made.
pub fn builtin_value<T: Declared>(toolkit: T) -> Builtin {
    let toolkit = Arc::new(toolkit);
    builtin_from(manifest::<T>(), Some(crate::schema_for::<NoConfig>()), move |_| Ok(tools_of(Arc::clone(&toolkit))))
}

impl Tools {
    /// Makes a toolkit named `name`, for an app to hand to its own host.
    pub fn into_builtin(self, name: &str) -> Builtin {
        let mut manifest = Manifest::new(name, "0.0.0");
        manifest.permissions.events = self.definitions().features.events;
        builtin_tools(manifest, self)
    }
}

/// A built-in that takes no settings, and whose instances all use the same `tools`.
pub(crate) fn builtin_tools(manifest: Manifest, tools: Tools) -> Builtin {
    let tools = Arc::new(tools);
    builtin_from(manifest, Some(crate::schema_for::<NoConfig>()), move |_| {
        let tools = Arc::clone(&tools);
        Ok(Box::new(move || Arc::clone(&tools)))
    })
}

/// # Safety
/// The arguments must be those of `create_tools`.
pub unsafe fn create_tools<T: Declared + Construct>(host: *const HostTable, setup: Bytes, failure: Reply) -> Toolkit {
    let make = |setup: &Setup| {
        crate::logs::forward(setup);
        make::<T>(setup)
    };
    // SAFETY: the host's table lives for ever, and it lends the set-up until this returns.
    unsafe { instance::create(&*host, setup.as_slice(), failure, &make) }
}

/// # Safety
/// The argument must be that of `toolbay_settings_schema`.
pub unsafe fn settings_schema<T: Construct>(reply: Reply) {
    // SAFETY: answered before the export returns, on its thread.
    unsafe {
        match std::panic::catch_unwind(T::settings_schema) {
            Ok(schema) => instance::answer(reply, serde_json::to_vec(&schema)),
            Err(_) => reply.answer(toolbay_abi::Answer::error("it panicked while it described its settings")),
        }
    }
}

#[doc(hidden)]
#[macro_export]
macro_rules! __export {
    ($toolkit:ty) => {
        /// This plugin, for an app that compiles it in.
        #[allow(dead_code, reason = "only an app calls it")]
        pub fn plugin() -> $crate::Builtin {
            $crate::__private::builtin::<$toolkit>()
        }

        #[allow(unexpected_cfgs, unsafe_code, non_upper_case_globals, reason = "the ABI's symbols")]
        const _: () = {
            #[cfg(not(feature = "builtin"))]
            const _: () = {
                use $crate::__private::abi::tables::{Bytes as __Bytes, Reply as __Reply};
                const __TEXT: &str = <$toolkit as $crate::__private::Declared>::MANIFEST;

                // Older compilers drop a static that is only `used`.
                #[used]
                #[unsafe(no_mangle)]
                #[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__toolbay"))]
                #[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".toolbay"))]
                static toolbay_manifest: [u8; __TEXT.len()] = $crate::__private::to_array(__TEXT);

                #[unsafe(no_mangle)]
                unsafe extern "C" fn create_tools(
                    host: *const $crate::__private::abi::tables::HostTable,
                    setup: __Bytes,
                    failure: __Reply,
                ) -> $crate::__private::abi::tables::Toolkit {
                    // SAFETY: these are the arguments of `create_tools`.
                    unsafe { $crate::__private::create_tools::<$toolkit>(host, setup, failure) }
                }

                #[unsafe(no_mangle)]
                unsafe extern "C" fn toolbay_settings_schema(reply: __Reply) {
                    // SAFETY: this is the argument of `toolbay_settings_schema`.
                    unsafe { $crate::__private::settings_schema::<$toolkit>(reply) }
                }

                $crate::__export_layout!();
            };
        };
    };
}

#[cfg(feature = "layout")]
#[doc(hidden)]
#[macro_export]
macro_rules! __export_layout {
    () => {
        #[unsafe(no_mangle)]
        extern "C" fn toolbay_layout_abi_stable_0_11_3() -> *const ::core::ffi::c_void {
            $crate::__private::abi::layout::layout()
        }
    };
}

#[cfg(not(feature = "layout"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __export_layout {
    () => {};
}
