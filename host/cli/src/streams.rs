//! The process's real input and output, taken out of reach of plugins and their children.

use std::fs::File;
use std::io;

use tokio::io::{AsyncRead, AsyncWrite};

use crate::os;

pub struct Streams {
    pub input: File,
    pub output: File,
}

pub type Reader = Box<dyn AsyncRead + Send + Unpin>;
pub type Writer = Box<dyn AsyncWrite + Send + Unpin>;

impl Streams {
    /// From now on, standard input is empty and standard output leads to standard error.
    pub fn take() -> io::Result<Self> {
        // `console` decides on colours at its first use, so it must see the real standard output.
        console::colors_enabled();
        toolbay::internal::take_streams().map(|(input, output)| Self { input, output })
    }

    /// Polling, where the system can, saves a hop to another thread for every message.
    pub fn into_async(self) -> (Reader, Writer) {
        let input = os::polled_reader(&self.input).unwrap_or_else(|| Box::new(tokio::fs::File::from_std(self.input)));
        let output =
            os::polled_writer(&self.output).unwrap_or_else(|| Box::new(tokio::fs::File::from_std(self.output)));
        (input, output)
    }
}
