//! An Extism plugin, called through the C API of the library in Extism's own Python package.
#![allow(unsafe_code, reason = "calls libextism")]

use std::ffi::{c_char, c_void};
use std::process::Command;
use std::ptr::{null, null_mut};

use anyhow::{Result, ensure};
use libloading::Library;

use crate::place::{source, variable};

type New = unsafe extern "C" fn(*const u8, u64, *const c_void, u64, bool, *mut *mut c_char) -> *mut c_void;
type Call = unsafe extern "C" fn(*mut c_void, *const c_char, *const u8, u64) -> i32;
type Length = unsafe extern "C" fn(*mut c_void) -> u64;
type Data = unsafe extern "C" fn(*mut c_void) -> *const u8;

/// A function that has the plugin echo `text`, and checks the answer.
pub fn echo(text: &'static str) -> Result<impl Fn() -> Result<()>> {
    let find = "import extism_sys, pathlib; print(*pathlib.Path(extism_sys.__file__).parent.glob('*.so'), end='')";
    let path = String::from_utf8(Command::new(variable("PYTHON")?).args(["-c", find]).output()?.stdout)?;
    let module = std::fs::read(source("peers/echo.wat"))?;
    // SAFETY: the types are those of extism.h, and neither the library nor the plugin is ever freed.
    let (plugin, call, length, data) = unsafe {
        let library = Box::leak(Box::new(Library::new(path)?));
        let new = library.get::<New>("extism_plugin_new")?;
        (
            new(module.as_ptr(), module.len() as u64, null(), 0, false, &mut null_mut()),
            *library.get::<Call>("extism_plugin_call")?,
            *library.get::<Length>("extism_plugin_output_length")?,
            *library.get::<Data>("extism_plugin_output_data")?,
        )
    };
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
