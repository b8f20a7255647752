//! Repairs and validates a call's arguments.
//!
//! For arguments of over 256 KiB, an error gives only the first problem.

use std::mem::take;

use serde_json::Value;
use toolbay_schema::json::LongDecimals;
use toolbay_schema::{Checker, Fault, Parsed, Repair};

use crate::model::{Arguments, CallResult, Dialect, Failure, Options};
use crate::toolkit::Route;

/// Arguments that the tool's schema accepts.
///
/// The tool takes them as JSON text, and the other steps as a value. Each form is made only when it is asked
/// for, so valid text reaches the tool without being parsed into a tree.
pub(super) struct ValidArguments {
    json: Option<Vec<u8>>,
    value: Option<Value>,
    /// The digits that the value lacks. They outlast a hook's changes, so the call's steps take them from here.
    pub(super) long_decimals: Option<Box<LongDecimals>>,
}

impl ValidArguments {
    #[inline]
    pub(super) fn from_caller(arguments: &mut Arguments, route: &Route, options: &Options) -> Result<Self, CallResult> {
        let checker = &route.checker;
        let text_input = route.tool.definition().text_input;
        let repair = match options.dialect {
            _ if route.repair => Repair::All,
            Some(Dialect::OpenAiStrict) => Repair::Nulls,
            _ => Repair::Integers,
        };
        let checked = match arguments {
            Arguments::Text(text) => match checker.accept_text(text) {
                Some(json) => return Ok(Self { json: Some(json), value: None, long_decimals: None }),
                None => checker.read_text(take(text), repair, text_input),
            },
            Arguments::Value(value) => match checker.accept_value(value) {
                Some(json) => return Ok(Self { json: Some(json), value: Some(take(value)), long_decimals: None }),
                None => checker.read_value(take(value), repair, text_input),
            },
        };
        let Parsed { value, long_decimals, .. } = checked.map_err(|faults| refusal("arguments", route, &faults))?;
        // The text that was sent is not kept: with a repeated key, a plugin might read another value than was validated.
        Ok(Self { json: None, value: Some(value), long_decimals })
    }

    pub(super) fn from_hooks(arguments: Value, route: &Route) -> Result<Self, CallResult> {
        Self::or_refusal(route.checker.check(arguments, Repair::Integers), "arguments, as a hook changed them,", route)
    }

    /// `what` names the value in a refusal.
    pub(super) fn or_refusal(
        checked: Result<Value, Vec<Fault>>,
        what: &str,
        route: &Route,
    ) -> Result<Self, CallResult> {
        let value = checked.map_err(|faults| refusal(what, route, &faults))?;
        Ok(Self { json: None, value: Some(value), long_decimals: None })
    }

    /// Fails for valid text that has too many values to parse.
    pub(super) fn value(&mut self, route: &Route) -> Result<&mut Value, CallResult> {
        let value = match self.value.take() {
            Some(value) => value,
            None => Checker::parse_accepted(self.json()).map_err(|faults| refusal("arguments", route, &faults))?,
        };
        Ok(self.value.insert(value))
    }

    /// From now on, the text for the tool has these decimals with all their digits.
    pub(super) fn restore(&mut self, long_decimals: &LongDecimals) {
        if let Some(value) = &self.value {
            self.json = Some(long_decimals.write(value));
        }
    }

    #[inline]
    pub(super) fn json(&mut self) -> &[u8] {
        self.json.get_or_insert_with(|| serde_json::to_vec(&self.value).unwrap_or_default())
    }

    /// The last use of the arguments.
    pub(super) fn take_json(&mut self) -> Vec<u8> {
        self.json();
        self.value = None;
        self.json.take().unwrap_or_default()
    }
}

fn refusal(what: &str, route: &Route, faults: &[Fault]) -> CallResult {
    CallResult::failed(Failure::InvalidArguments, toolbay_schema::refusal(what, &route.name, faults))
}
