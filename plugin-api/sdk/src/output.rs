//! What a tool may return.

use std::fmt::Display;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use toolbay_abi::json_text::{quote_long_integers, replace_half_characters};
use toolbay_abi::{Content, ToolResult};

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

/// Returns a JSON text as structured output.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JsonText(pub String);

impl IntoToolResult for JsonText {
    fn into_tool_result(self) -> ToolResult {
        match serde_json::from_str(&quote_long_integers(&replace_half_characters(&self.0))) {
            Ok(value) => {
                let mut result = ToolResult::text(self.0);
                result.structured_content = Some(value);
                result
            }
            Err(error) => ToolResult::error(format!("the result is not JSON: {error}")),
        }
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
}

impl<T: IntoToolResult> IntoToolResult for Option<T> {
    fn into_tool_result(self) -> ToolResult {
        match self {
            Some(value) => value.into_tool_result(),
            None => ToolResult::text("null"),
        }
    }
}

/// Each line is `TYPES => the function that makes their result;`.
macro_rules! impl_into_tool_result {
    ($($($ty:ty),+ => $convert:expr;)+) => {$($(
        #[diagnostic::do_not_recommend]
        impl IntoToolResult for $ty {
            fn into_tool_result(self) -> ToolResult {
                $convert(self)
            }
        }
    )+)+};
}

fn display(value: impl ToString) -> ToolResult {
    ToolResult::text(value.to_string())
}

impl_into_tool_result! {
    ToolResult, Content => ToolResult::from;
    String, &str, std::borrow::Cow<'_, str> => ToolResult::text;
    Value => ToolResult::json;
    () => |()| ToolResult::text("Done.");
    Vec<String> => |lines: Self| ToolResult::json(lines.into());
    Vec<Content> => |blocks: Self| blocks.into_iter().fold(ToolResult::default(), ToolResult::with);
    bool, char, f32, f64 => display;
    i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize => display;
}
