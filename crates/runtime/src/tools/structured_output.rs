//! `StructuredOutput`: how an agent with an output schema gives its answer.

use std::sync::Arc;

use serde_json::{Value, json};
use subagent_model::{ToolCall, ToolSpec};
use subagent_plan::OutputSchema;
use subagent_policy::Action;
use subagent_tools::{Output, Prepared, Tool, Workspace};

use crate::run::Run;

pub(crate) const STRUCTURED_OUTPUT: &str = "StructuredOutput";

pub(crate) struct StructuredOutput {
    pub schema: Arc<OutputSchema>,
    pub run: Arc<Run>,
}

impl StructuredOutput {
    /// A tool's input must be a plain object, so any other answer travels as its `value`.
    fn is_wrapped(&self) -> bool {
        !subagent_tools::is_plain_object(&self.schema.schema)
    }
}

impl Tool for StructuredOutput {
    fn spec(&self) -> ToolSpec {
        let mut input_schema = self.schema.schema.clone();
        if self.is_wrapped() {
            // References start at the root, so what they point to must stay there.
            let definitions = ["$defs", "definitions"].map(|key| {
                (key, input_schema.as_object_mut().and_then(|schema| schema.shift_remove(key)))
            });
            input_schema = json!({"type": "object", "properties": {"value": input_schema}, "required": ["value"]});
            for (key, value) in
                definitions.into_iter().filter_map(|(key, value)| Some((key, value?)))
            {
                input_schema[key] = value;
            }
        }
        let description =
            "Give your final answer. Call this once, last; an answer in text does not count.";
        ToolSpec {
            name: STRUCTURED_OUTPUT.to_owned(),
            description: description.to_owned(),
            input_schema,
        }
    }

    fn prepare(&self, call: &ToolCall, _: &Arc<Workspace>) -> Result<Prepared, String> {
        let answer: Value =
            if self.is_wrapped() { call.input["value"].clone() } else { call.input.clone() };
        self.schema
            .check(&answer)
            .map_err(|faults| format!("That does not fit the schema: {faults}. Call again."))?;
        let run = self.run.clone();
        Ok(Prepared::new(Action::Internal, "", async move {
            run.tally(|tally| tally.structured = Some(answer));
            Ok(Output::text("Accepted."))
        }))
    }
}
