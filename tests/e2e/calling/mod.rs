//! The call path: arguments, deadlines, consent to a call, and results.

pub mod arguments;
mod calls;
mod confirming;
mod dialects;
mod exactness;
mod timeouts;
mod views;
