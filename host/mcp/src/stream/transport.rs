//! rmcp's end of the queues from the reader and to the writer.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, ServerJsonRpcMessage};
use tokio::sync::{Mutex, mpsc};

use super::Requests;

/// rmcp consumes its transport even if the handshake fails, so each attempt gets a clone.
#[derive(Clone)]
pub(super) struct Transport {
    pub(super) requests: Arc<Requests>,
    pub(super) from_reader: Arc<Mutex<mpsc::Receiver<ClientJsonRpcMessage>>>,
    pub(super) to_writer: mpsc::Sender<Vec<u8>>,
}

impl Transport {
    /// Whether the reader has ended, and rmcp has received all that it read.
    pub(super) async fn is_exhausted(&self) -> bool {
        let from_reader = self.from_reader.lock().await;
        from_reader.is_closed() && from_reader.is_empty()
    }
}

impl rmcp::transport::Transport<RoleServer> for Transport {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let requests = Arc::clone(&self.requests);
        let to_writer = self.to_writer.clone();
        async move {
            let permit = to_writer.reserve().await.map_err(|_| io::ErrorKind::BrokenPipe)?;
            match &message {
                JsonRpcMessage::Response(response) => requests.unanswered.remove(&response.id),
                JsonRpcMessage::Error(error) => {
                    if let Some(id) = &error.id {
                        requests.unanswered.remove(id);
                    }
                }
                JsonRpcMessage::Request(_) => requests.server_has_sent_one.store(true, Ordering::Relaxed),
                JsonRpcMessage::Notification(_) => {}
            }
            permit.send(serde_json::to_vec(&message)?);
            Ok(())
        }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        self.from_reader.lock().await.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
