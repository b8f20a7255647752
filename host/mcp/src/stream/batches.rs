//! Gathers the answers to a batch, which go out together, as one list.

use rmcp::model::RequestId;
use toolbay_system::locks::Mutex;

/// Once a batch's answers are this large, they go out, and the rest follow in another list.
const MAX_GATHERED_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(super) struct Batches {
    open: Mutex<Vec<Batch>>,
}

struct Batch {
    awaited: Vec<RequestId>,
    answers: Vec<Vec<u8>>,
}

impl Batches {
    /// `answers` are those that are known already. Returns the line to write, if no other is awaited.
    pub(super) fn open(&self, awaited: Vec<RequestId>, answers: Vec<Vec<u8>>) -> Option<Vec<u8>> {
        if awaited.is_empty() {
            return as_list(&answers);
        }
        self.open.lock().push(Batch { awaited, answers });
        None
    }

    /// Takes a request's answer, or none if it was cancelled. Returns the line to write now, if there is one:
    /// outside a batch, that is the answer itself.
    pub(super) fn settle(&self, id: &RequestId, answer: Option<Vec<u8>>) -> Option<Vec<u8>> {
        let mut open = self.open.lock();
        let Some(at) = open.iter().position(|batch| batch.awaited.contains(id)) else { return answer };
        let batch = &mut open[at];
        batch.awaited.retain(|awaited| awaited != id);
        batch.answers.extend(answer);
        if batch.awaited.is_empty() {
            return as_list(&open.swap_remove(at).answers);
        }
        if batch.answers.iter().map(Vec::len).sum::<usize>() > MAX_GATHERED_BYTES {
            return as_list(&std::mem::take(&mut batch.answers));
        }
        None
    }
}

/// JSON-RPC forbids an empty list.
fn as_list(answers: &[Vec<u8>]) -> Option<Vec<u8>> {
    if answers.is_empty() { None } else { Some([b"[", &answers.join(&b',')[..], b"]"].concat()) }
}
