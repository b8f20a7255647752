//! How large and how deep a value is.

use serde_json::Value;

use crate::node;

#[derive(Default)]
pub(crate) struct Size {
    /// At most the length of its JSON, and seldom much less.
    pub(crate) bytes: usize,
    pub(crate) has_whole_float: bool,
}

/// `None` if `value` nests deeper than `depth`.
pub(crate) fn measure(value: &Value, depth: usize) -> Option<Size> {
    fn add(size: &mut Size, value: &Value, depth: usize) -> Option<()> {
        size.bytes += 1;
        match value {
            Value::String(text) => size.bytes += text.len() + 1,
            Value::Number(number) => size.has_whole_float |= node::whole_float(number).is_some(),
            Value::Array(items) => {
                let depth = depth.checked_sub(1)?;
                size.bytes += items.len();
                items.iter().try_for_each(|item| add(size, item, depth))?;
            }
            Value::Object(object) => {
                let depth = depth.checked_sub(1)?;
                for (key, item) in object {
                    size.bytes += key.len() + 4;
                    add(size, item, depth)?;
                }
            }
            Value::Null | Value::Bool(_) => {}
        }
        Some(())
    }
    let mut size = Size::default();
    add(&mut size, value, depth).map(|()| size)
}
