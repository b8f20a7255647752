//! Repairs and validates a call's arguments.

use serde_json::Value;
use toolbay_schema::{Fault, Repair};

use crate::model::{Arguments, CallResult, Dialect, Failure, Options};
use crate::toolkit::Route;

/// Arguments that the tool's schema accepts.
///
/// The tool takes them as JSON text, and the other steps as a value. Each form is made only when it is asked
/// for, so valid text reaches the tool without being parsed into a tree.
pub(super) struct ValidArguments {
    json: Option<Vec<u8>>,
    value: Option<Value>,
}

impl ValidArguments {
    #[inline]
    pub(super) fn from_caller(arguments: Arguments, route: &Route, options: &Options) -> Result<Self, Box<CallResult>> {
        let checker = &route.checker;
        let text_input = route.tool.definition().text_input;
        let repair = match options.dialect {
            _ if route.repair => Repair::All,
            Some(Dialect::OpenAiStrict) => Repair::Nulls,
            _ => Repair::Integers,
        };
        let checked = match arguments {
            Arguments::Text(mut text) => match checker.accept_text(&mut text) {
                Some(json) => return Ok(Self { json: Some(json), value: None }),
                None => checker.read_text(text, repair, text_input),
            },
            Arguments::Value(value) => match checker.accept_value(&value) {
                Some(json) => return Ok(Self { json: Some(json), value: Some(value) }),
                None => checker.read_value(value, repair, text_input),
            },
        };
        Self::or_refusal(checked, "arguments", route)
    }

    pub(super) fn from_hooks(arguments: Value, route: &Route) -> Result<Self, Box<CallResult>> {
        Self::or_refusal(route.checker.check(arguments, Repair::Integers), "arguments, as a hook changed them,", route)
    }

    /// `what` names the value in a refusal.
    pub(super) fn or_refusal(
        checked: Result<Value, Vec<Fault>>,
        what: &str,
        route: &Route,
    ) -> Result<Self, Box<CallResult>> {
        match checked {
            // The text that was sent is not kept: with a repeated key, a plugin might read another value than was validated.
            Ok(value) => Ok(Self { json: None, value: Some(value) }),
            Err(faults) => {
                let text = toolbay_schema::refusal(what, &route.name, &faults);
                Err(CallResult::failed(Failure::InvalidArguments, text).into())
            }
        }
    }

    pub(super) fn value(&mut self) -> &Value {
        let json = self.json.as_deref().unwrap_or_default();
        self.value.get_or_insert_with(|| serde_json::from_slice(json).expect("validated text is JSON"))
    }

    #[inline]
    pub(super) fn json(&mut self) -> &[u8] {
        self.json.get_or_insert_with(|| serde_json::to_vec(&self.value).unwrap_or_default())
    }

    /// The last use of the arguments.
    pub(super) fn take_value(&mut self) -> Value {
        self.value();
        self.value.take().unwrap_or_default()
    }

    /// The last use of the arguments.
    pub(super) fn take_json(&mut self) -> Vec<u8> {
        self.json();
        self.json.take().unwrap_or_default()
    }
}
