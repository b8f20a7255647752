//! The limits of a worker's job object. Windows ends the job when the host does, in any way.
#![allow(unsafe_code, reason = "calls the Windows API")]

use std::any::Any;
use std::io;
use std::os::windows::io::{AsHandle, AsRawHandle};

use process_wrap::std::{ChildWrapper, JobObjectChild};
use windows_sys::Win32::System::JobObjects::{
    JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION, JOB_OBJECT_LIMIT_JOB_MEMORY, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectExtendedLimitInformation, SetInformationJobObject,
};

pub(super) fn set(child: &dyn ChildWrapper, max_memory: Option<usize>) -> io::Result<()> {
    let child: &JobObjectChild = (child as &dyn Any).downcast_ref().ok_or(io::ErrorKind::Unsupported)?;
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    let flags = &mut limits.BasicLimitInformation.LimitFlags;
    *flags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;
    if let Some(max_memory) = max_memory {
        *flags |= JOB_OBJECT_LIMIT_JOB_MEMORY;
        limits.JobMemoryLimit = max_memory;
    }
    let job = child.job_handle().as_handle().as_raw_handle();
    let size = size_of_val(&limits) as u32;
    // SAFETY: the handle is open, and `limits` is the structure that this class takes.
    match unsafe { SetInformationJobObject(job, JobObjectExtendedLimitInformation, (&raw const limits).cast(), size) } {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}
