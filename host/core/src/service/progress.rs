//! `progress`: how far a call has come, for its caller.

use toolbay_abi::host::Message;
use toolbay_abi::message::Progress;

use super::Sender;
use super::request::{Responder, Service, parse};
use crate::model::Event;

pub(super) struct ProgressService;

impl Service for ProgressService {
    fn serve(&self, sender: &Sender, message: Message<'_>, responder: Responder<'_>) {
        let report: Progress = match parse(message) {
            Ok(report) => report,
            Err(error) => return responder.fail(&error),
        };
        if let Some(call) = sender.call(Some(report.call)) {
            call.report(|| Event::Progress {
                done: report.progress,
                total: report.total,
                message: report.message.map(|text| sender.clean(text)),
            });
        }
        responder.done();
    }
}
