//! What a tool may return.

use std::fmt::Display;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use toolbay_abi::{Content, ToolResult};

/// A result as the JSON that crosses the ABI.
pub(crate) type Wire = serde_json::Result<Vec<u8>>;

/// A value that a tool can return: text, a number, a `bool`, `()`, a [`Value`], [`Json`], [`JsonText`],
/// [`Content`], a [`ToolResult`], or an `Option` or `Result` of one.
#[diagnostic::on_unimplemented(
    message = "a tool cannot return `{Self}`",
    note = "return text, a number, `Json(value)`, `Content` or a `ToolResult`, or a `Result` of one"
)]
pub trait IntoToolResult {
    /// The result that the caller gets.
    fn into_tool_result(self) -> ToolResult;

    /// The schema of that result's structured content, if it always has some.
    fn output_schema() -> Option<Value> {
        None
    }

    /// That result as it crosses the ABI. Text and integers write it directly, with no [`ToolResult`] in between.
    #[doc(hidden)]
    fn into_wire(self) -> Wire
    where
        Self: Sized,
    {
        result_to_wire(self)
    }
}

/// Returns `T` as structured JSON. A struct also gives the tool its output schema.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Json<T>(pub T);

impl<T: Serialize + JsonSchema> IntoToolResult for Json<T> {
    fn into_tool_result(self) -> ToolResult {
        match serde_json::to_value(self.0) {
            Ok(value) => ToolResult::json(value),
            Err(error) => ToolResult::error(format!("the result is not JSON: {error}")),
        }
    }

    fn output_schema() -> Option<Value> {
        crate::schema::output_schema_for::<T>()
    }
}

/// Returns a JSON text as structured output. For a large result that is quicker than building a [`Value`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JsonText(pub String);

impl IntoToolResult for JsonText {
    fn into_tool_result(self) -> ToolResult {
        match serde_json::from_str(&self.0) {
            Ok(value) => {
                let mut result = ToolResult::text(self.0);
                result.structured_content = Some(value);
                result
            }
            Err(error) => ToolResult::error(format!("the result is not JSON: {error}")),
        }
    }

    fn into_wire(self) -> Wire {
        if serde_json::from_str::<serde::de::IgnoredAny>(&self.0).is_err() {
            return result_to_wire(self);
        }
        Ok(ToolResult::json_text_to_wire(&self.0))
    }
}

impl<T: IntoToolResult, E: Display> IntoToolResult for Result<T, E> {
    fn into_tool_result(self) -> ToolResult {
        match self {
            Ok(value) => value.into_tool_result(),
            // The alternate form prints an anyhow error with its causes.
            Err(error) => ToolResult::error(format!("{error:#}")),
        }
    }

    fn output_schema() -> Option<Value> {
        T::output_schema()
    }

    fn into_wire(self) -> Wire {
        match self {
            Ok(value) => value.into_wire(),
            Err(_) => result_to_wire(self),
        }
    }
}

impl<T: IntoToolResult> IntoToolResult for Option<T> {
    fn into_tool_result(self) -> ToolResult {
        match self {
            Some(value) => value.into_tool_result(),
            None => ToolResult::text("null"),
        }
    }
}

/// Each line is `TYPES => into_tool_result, into_wire;`, with a function for each method.
macro_rules! impl_into_tool_result {
    ($($($ty:ty),+ => $convert:expr, $write:expr;)+) => {$($(
        #[diagnostic::do_not_recommend]
        impl IntoToolResult for $ty {
            fn into_tool_result(self) -> ToolResult {
                $convert(self)
            }

            fn into_wire(self) -> Wire {
                $write(self)
            }
        }
    )+)+};
}

fn result_to_wire(value: impl IntoToolResult) -> Wire {
    value.into_tool_result().to_wire()
}

fn text_to_wire(text: impl AsRef<str>) -> Wire {
    ToolResult::text_to_wire(text.as_ref())
}

fn display(value: impl ToString) -> ToolResult {
    ToolResult::text(value.to_string())
}

impl_into_tool_result! {
    ToolResult, Content => ToolResult::from, result_to_wire;
    String, &str, std::borrow::Cow<'_, str> => ToolResult::text, text_to_wire;
    Value => ToolResult::json, result_to_wire;
    () => |()| ToolResult::text("Done."), result_to_wire;
    Vec<String> => |lines: Self| ToolResult::json(lines.into()), result_to_wire;
    Vec<Content> => |blocks: Self| blocks.into_iter().fold(ToolResult::default(), ToolResult::with), result_to_wire;
    bool, char, f32, f64 => display, result_to_wire;
    i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize => display, ToolResult::integer_to_wire;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_text_crosses_the_abi_as_its_result_does() {
        for text in [r#"{"a": ["é\n", 1.5]}"#, "[]", r#"1, "isError": false"#, ""] {
            let wire = JsonText(text.to_owned()).into_wire().expect("it is written");
            assert_eq!(ToolResult::from_wire(&wire).ok(), Some(JsonText(text.to_owned()).into_tool_result()));
        }
    }
}
