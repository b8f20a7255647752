//! What a tool may return.

use std::fmt::Display;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use toolbay_abi::{Content, ToolResult};

pub(crate) type Wire = serde_json::Result<Vec<u8>>;

/// A value that a tool can return: text, a number, a `bool`, `()`, a [`Value`], [`Json`],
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

    /// That result as it crosses the ABI. Text and integers are written without making it.
    #[doc(hidden)]
    fn into_wire(self) -> Wire
    where
        Self: Sized,
    {
        by_result(self)
    }
}

/// Returns `T` as structured JSON. A struct also gives the tool its output schema.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Json<T>(pub T);

impl<T: Serialize + JsonSchema> IntoToolResult for Json<T> {
    fn into_tool_result(self) -> ToolResult {
        serde_json::to_value(self.0).map_err(|error| format!("the result is not JSON: {error}")).into_tool_result()
    }

    fn output_schema() -> Option<Value> {
        crate::schema::output_schema_for::<T>()
    }
}

impl<T: IntoToolResult, E: Display> IntoToolResult for Result<T, E> {
    fn into_tool_result(self) -> ToolResult {
        // The alternate form prints an anyhow error with its causes.
        self.map_or_else(|error| ToolResult::error(format!("{error:#}")), T::into_tool_result)
    }

    fn output_schema() -> Option<Value> {
        T::output_schema()
    }

    fn into_wire(self) -> Wire {
        self.map_or_else(|error| by_result(Self::Err(error)), T::into_wire)
    }
}

impl<T: IntoToolResult> IntoToolResult for Option<T> {
    fn into_tool_result(self) -> ToolResult {
        self.map_or_else(|| ToolResult::text("null"), T::into_tool_result)
    }
}

macro_rules! convert {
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

fn by_result(value: impl IntoToolResult) -> Wire {
    value.into_tool_result().to_wire()
}

fn as_text(text: impl AsRef<str>) -> Wire {
    ToolResult::text_to_wire(text.as_ref())
}

fn display(value: impl ToString) -> ToolResult {
    ToolResult::text(value.to_string())
}

convert! {
    ToolResult, Content => ToolResult::from, by_result;
    String, &str, std::borrow::Cow<'_, str> => ToolResult::text, as_text;
    Value => ToolResult::json, by_result;
    () => |()| ToolResult::text("Done."), by_result;
    Vec<String> => |lines: Self| ToolResult::json(lines.into()), by_result;
    Vec<Content> => |blocks: Self| blocks.into_iter().fold(ToolResult::default(), ToolResult::with), by_result;
    bool, char, f32, f64 => display, by_result;
    i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize => display, ToolResult::integer_to_wire;
}
