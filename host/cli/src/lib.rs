//! Empty. The Python module depends on it, so that cargo gives the crates that it shares with the command the same
//! features for both. An install from source then compiles them once.
