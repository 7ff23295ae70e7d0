//! Reads a call's input into a typed value.

use serde::de::DeserializeOwned;
use serde_json::Value;
use subagent_model::ToolCall;

use crate::Tool;

/// Small models write `"10"` for `10`, and `null` or `""` for a field that they mean to leave out.
pub fn parse_input<T: DeserializeOwned>(tool: &impl Tool, call: &ToolCall) -> Result<T, String> {
    T::deserialize(&call.input).or_else(|_| {
        let schema = tool.spec().input_schema;
        let mut input = call.input.as_object().cloned().unwrap_or_default();
        input.retain(|name, value| {
            let is_text = schema["properties"][name]["type"] == "string";
            if let Some(text) = value.as_str().filter(|_| !is_text) {
                *value = if text.is_empty() {
                    Value::Null
                } else {
                    serde_json::from_str(text).unwrap_or_else(|_| text.into())
                };
            }
            if let Some(whole) =
                value.as_f64().filter(|number| number.fract() == 0.0 && *number >= 0.0)
            {
                *value = (whole as u64).into();
            }
            !value.is_null()
        });
        T::deserialize(Value::Object(input))
            .map_err(|error| format!("The input of {} is wrong: {error}.", call.name))
    })
}
