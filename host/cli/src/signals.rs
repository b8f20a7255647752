//! Ctrl-C and SIGTERM.

use std::io;

use toolbay::CancellationToken;

pub use crate::os::on_signal;

/// What shells report for a command that Ctrl-C ended.
pub const INTERRUPTED: u8 = 130;

/// A token that the first signal cancels. The second ends the process at once.
pub fn stop_token() -> io::Result<CancellationToken> {
    let token = CancellationToken::new();
    let stop = token.clone();
    on_signal(move |_| {
        if stop.is_cancelled() {
            std::process::exit(INTERRUPTED.into());
        }
        stop.cancel();
    })?;
    Ok(token)
}
