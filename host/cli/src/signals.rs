//! Ctrl-C and SIGTERM.

use std::io;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use toolbay::CancellationToken;

/// What shells report for a command that Ctrl-C ended.
pub const INTERRUPTED: u8 = 130;

/// A token that the first signal cancels. The second ends the process at once.
pub fn stop_token() -> io::Result<CancellationToken> {
    let token = CancellationToken::new();
    let stop = token.clone();
    on_signal(move |_| match stop.is_cancelled() {
        true => std::process::exit(INTERRUPTED.into()),
        false => stop.cancel(),
    })?;
    Ok(token)
}

/// Runs `handle` for each signal, with whether it is Ctrl-C. It has its own thread, as an inline
/// tool or a question on the terminal can block any other.
pub fn on_signal(mut handle: impl FnMut(bool) + Send + 'static) -> io::Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    let thread = std::thread::Builder::new().name("toolbay-signals".to_owned());
    thread.spawn(move || signals.forever().for_each(|signal| handle(signal == SIGINT))).map(drop)
}
