//! An Extism plugin, called through the C API of the library in Extism's own Python package.
#![allow(unsafe_code, reason = "calls libextism")]

use std::ffi::{c_char, c_void};
use std::process::Command;
use std::ptr::{null, null_mut};

use anyhow::{Result, ensure};
use libloading::Library;

use crate::scratch::{source, variable};

type New = unsafe extern "C" fn(*const u8, u64, *const c_void, u64, bool, *mut *mut c_char) -> *mut c_void;
type Call = unsafe extern "C" fn(*mut c_void, *const c_char, *const u8, u64) -> i32;
type Length = unsafe extern "C" fn(*mut c_void) -> u64;
type Data = unsafe extern "C" fn(*mut c_void) -> *const u8;

/// A function that has the plugin echo `text`, and checks the answer.
pub fn echo(text: &'static str) -> Result<impl Fn() -> Result<()>> {
    let find = "import extism_sys, pathlib; print(*pathlib.Path(extism_sys.__file__).parent.glob('*.so'), end='')";
    let found = Command::new(variable("PYTHON")?).args(["-c", find]).output()?;
    let path = String::from_utf8_lossy(&found.stdout).into_owned();
    let module = std::fs::read(source("peers/echo.wat"))?;
    // SAFETY: the library is never unloaded.
    let library = Box::leak(Box::new(unsafe { Library::new(path)? }));
    // SAFETY: the type is that in extism.h.
    let new = unsafe { *library.get::<New>("extism_plugin_new")? };
    // SAFETY: the type is that in extism.h.
    let call = unsafe { *library.get::<Call>("extism_plugin_call")? };
    // SAFETY: the type is that in extism.h.
    let length = unsafe { *library.get::<Length>("extism_plugin_output_length")? };
    // SAFETY: the type is that in extism.h.
    let data = unsafe { *library.get::<Data>("extism_plugin_output_data")? };
    // SAFETY: the module outlives the call, and the plugin is never freed.
    let plugin = unsafe { new(module.as_ptr(), module.len() as u64, null(), 0, false, &mut null_mut()) };
    ensure!(!plugin.is_null(), "Extism refused the module");
    Ok(move || {
        // SAFETY: the plugin is alive, and its output stays until the next call.
        let is_right = unsafe {
            call(plugin, c"echo".as_ptr(), text.as_ptr(), text.len() as u64) == 0
                && std::slice::from_raw_parts(data(plugin), length(plugin) as usize) == text.as_bytes()
        };
        ensure!(is_right, "Extism gave a wrong answer");
        Ok(())
    })
}
