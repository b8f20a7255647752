//! The process's real input and output, taken out of reach of plugins and their children.

use std::fs::File;
use std::io;

use tokio::io::{AsyncRead, AsyncWrite};

pub struct Streams {
    pub input: File,
    pub output: File,
}

type Reader = Box<dyn AsyncRead + Send + Unpin>;
type Writer = Box<dyn AsyncWrite + Send + Unpin>;

#[cfg(unix)]
mod unix {
    use std::os::fd::{AsFd, AsRawFd, OwnedFd};
    use std::os::unix::fs::FileTypeExt;

    use tokio::net::UnixStream;
    use tokio::net::unix::pipe;

    use super::{File, Reader, Streams, Writer, io};

    impl Streams {
        /// From now on, standard input is empty and standard output leads to standard error. The
        /// copies are closed on `exec`.
        pub fn take() -> io::Result<Self> {
            // It looks at standard output on first use, which must be the real one.
            console::colors_enabled();
            let input = io::stdin().as_fd().try_clone_to_owned()?.into();
            let output = io::stdout().as_fd().try_clone_to_owned()?.into();
            rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
            rustix::stdio::dup2_stdout(io::stderr())?;
            Ok(Self { input, output })
        }

        /// Pipes and sockets are polled, which saves a hop to another thread for every message.
        pub fn into_async(self) -> (Reader, Writer) {
            // Opening a pipe again makes only our end non-blocking, not one that a parent shares.
            let again = |file: &File| format!("/proc/self/fd/{}", file.as_raw_fd());
            let input: Reader = match (pipe::OpenOptions::new().open_receiver(again(&self.input)), socket(&self.input))
            {
                (Ok(pipe), _) if is_anonymous(&again(&self.input)) => Box::new(pipe),
                (_, Some(socket)) => Box::new(socket),
                _ => Box::new(tokio::fs::File::from_std(self.input)),
            };
            let output: Writer = match (pipe::OpenOptions::new().open_sender(again(&self.output)), socket(&self.output))
            {
                (Ok(pipe), _) => Box::new(pipe),
                (_, Some(socket)) => Box::new(socket),
                _ => Box::new(tokio::fs::File::from_std(self.output)),
            };
            (input, output)
        }
    }

    /// A named pipe that is opened after its writer has left never reports its end.
    fn is_anonymous(link: &str) -> bool {
        std::fs::read_link(link).is_ok_and(|target| target.to_string_lossy().starts_with("pipe:"))
    }

    /// Node.js gives its children sockets.
    fn socket(file: &File) -> Option<UnixStream> {
        file.metadata().ok().filter(|metadata| metadata.file_type().is_socket())?;
        let socket = std::os::unix::net::UnixStream::from(OwnedFd::from(file.try_clone().ok()?));
        socket.set_nonblocking(true).and_then(|()| UnixStream::from_std(socket)).ok()
    }
}
