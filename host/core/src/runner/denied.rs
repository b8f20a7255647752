//! What the sandbox refused during one piece of work, and how that is told.
//!
//! While several calls run in one worker, each is told only the denials that its own output names; the log has the
//! others.

use std::sync::{Arc, OnceLock};

use toolbay_abi::Permissions;
use toolbay_root::log::ToolkitLog;
use toolbay_sandbox::{Denial, Weight, how_to_allow};
use toolbay_schema::suggest::shorten;

const MOST_NAMED: usize = 5;

/// Filled before the work's outcome is given, if anything was refused.
pub(crate) type DeniedSlot = Arc<OnceLock<Denied>>;

#[derive(Clone, Debug)]
pub(crate) struct Denied {
    pub(super) denials: Vec<Denial>,
    /// Other calls ran in the worker meanwhile, so a denial may be another caller's.
    pub(super) is_shared: bool,
}

impl Denied {
    /// Words to add to what the toolkit has `said`; `None` if no denial is likely to matter. The keeper has logged
    /// those that always do, and this adds the others that it tells of.
    pub(crate) fn explain(&self, toolkit: &str, said: &str, has_failed: bool, log: &ToolkitLog) -> Option<String> {
        let is_named = |denial: &Denial| {
            let subject = denial.subject.trim_start_matches('~');
            let name =
                if denial.weight == Weight::IfNamed { subject } else { subject.rsplit('/').next().unwrap_or(subject) };
            let name = name.rsplit_once(':').map_or(name, |(host, _port)| host);
            let goes_on = |at: usize| said[at + name.len()..].starts_with(|c: char| c == '/' || c.is_alphanumeric());
            name.len() > 2 && said.match_indices(name).any(|(at, _)| !goes_on(at))
        };
        let may_matter =
            |denial: &Denial| denial.weight == Weight::Always || (has_failed && denial.weight == Weight::OnFailure);
        let is_told = |denial: &&Denial| {
            (has_failed && is_named(denial)) || (may_matter(denial) && (!self.is_shared || is_named(denial)))
        };
        let mut told: Vec<&Denial> = self.denials.iter().filter(is_told).collect();
        if told.is_empty() {
            let is_unexplained = has_failed && self.denials.iter().any(may_matter);
            return is_unexplained.then(|| {
                self.denials
                    .iter()
                    .filter(|denial| denial.weight == Weight::OnFailure)
                    .for_each(|it| log.add_denial(it));
                format!("The sandbox refused something to this call or to another; `toolbay log {toolkit}` shows what.")
            });
        }
        // What the program complains of is the likeliest cause, and the system's files seldom are.
        if told.iter().any(|denial| is_named(denial) || denial.weight == Weight::Always) {
            told.retain(|denial| is_named(denial) || denial.weight == Weight::Always);
        }
        told.sort_by_key(|denial| !is_named(denial));
        told.iter().filter(|denial| denial.weight != Weight::Always).for_each(|denial| log.add_denial(denial));
        let more = told.len().saturating_sub(MOST_NAMED);
        told.truncate(MOST_NAMED);

        let mut needs = Permissions::default();
        let mut sentences = Vec::new();
        for denial in told {
            needs.add(&denial.needs);
            sentences.push(format!("The sandbox {}.", shorten(&denial.to_string(), 400)));
        }
        needs.read.retain(|path| !needs.write.contains(path));
        sentences.extend(how_to_allow(toolkit, &needs));
        if more > 0 {
            sentences.push(format!("`toolbay log {toolkit}` shows {more} more."));
        }
        Some(sentences.join(" ").replace(char::is_control, " "))
    }
}
