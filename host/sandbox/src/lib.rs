//! Confines a process to what it was granted.
