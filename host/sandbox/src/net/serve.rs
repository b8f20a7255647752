//! Accepts the connections of a sandbox's programs, in the keeper.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{Purpose, Routes, proxy};

/// Further connections wait. `max_memory` does not count the keeper, so this is its bound.
const MOST_CONNECTIONS: usize = 256;

/// A socket that a sandbox's connections come to.
pub(crate) struct Listener {
    pub(crate) socket: std::net::TcpListener,
    pub(crate) purpose: Purpose,
}

/// Serves until the process ends. Programs that do not ask for names over TCP send their `questions` as datagrams.
pub(crate) fn serve(
    listeners: Vec<Listener>,
    questions: Option<std::net::UdpSocket>,
    routes: Arc<Routes>,
) -> io::Result<()> {
    let slots = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        for Listener { socket, purpose } in listeners {
            socket.set_nonblocking(true)?;
            rustix::net::listen(&socket, 4096)?;
            tokio::spawn(accept(TcpListener::from_std(socket)?, purpose, Arc::clone(&routes), Arc::clone(&slots)));
        }
        let Some(questions) = questions else { return std::future::pending().await };
        questions.set_nonblocking(true)?;
        let questions = UdpSocket::from_std(questions)?;
        let mut buffer = [0; 1500];
        loop {
            if let Ok((length, from)) = questions.recv_from(&mut buffer).await
                && let Some(answer) = routes.answer(&buffer[..length])
            {
                let _ = questions.send_to(&answer, from).await;
            }
        }
    })
}

async fn accept(listener: TcpListener, purpose: Purpose, routes: Arc<Routes>, slots: Arc<Semaphore>) {
    loop {
        let Ok((program, from)) = listener.accept().await else {
            // The keeper may be out of descriptors.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let purpose = match &purpose {
            Purpose::Brokered => routes.take_expected(from),
            other => Some(other.clone()),
        };
        let Some(purpose) = purpose else { continue };
        let Ok(slot) = Arc::clone(&slots).acquire_owned().await else { return };
        let _ = program.set_nodelay(true);
        tokio::spawn(pass_on(program, purpose, Arc::clone(&routes), slot));
    }
}

async fn pass_on(mut program: TcpStream, purpose: Purpose, routes: Arc<Routes>, slot: OwnedSemaphorePermit) {
    let exit = &routes.exit;
    match purpose {
        Purpose::Proxy => proxy::serve(program, exit, None, slot).await,
        Purpose::Requests(host, port) => proxy::serve(program, exit, Some(format!("http://{host}:{port}")), slot).await,
        Purpose::Server(host, port) => {
            if let Ok(mut server) = exit.tunnel(&host, port).await {
                let _ = tokio::io::copy_bidirectional(&mut program, &mut server).await;
            }
        }
        Purpose::Names => _ = answer_questions(program, &routes).await,
        Purpose::Brokered => {}
    }
}

async fn answer_questions(mut program: TcpStream, routes: &Routes) -> io::Result<()> {
    loop {
        let mut question = vec![0; program.read_u16().await?.into()];
        program.read_exact(&mut question).await?;
        let answer = routes.answer(&question).ok_or(io::ErrorKind::InvalidData)?;
        program.write_all(&[&(answer.len() as u16).to_be_bytes()[..], &answer].concat()).await?;
    }
}
