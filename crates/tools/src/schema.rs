//! Fits a JSON Schema from elsewhere to what providers take as a tool's input.

use serde_json::{Map, Value, json};

/// With one of these at the top of any tool's schema, the whole request is refused.
const COMBINATORS: [&str; 3] = ["allOf", "anyOf", "oneOf"];

pub fn is_plain_object(schema: &Value) -> bool {
    schema["type"] == "object" && COMBINATORS.iter().all(|keyword| schema.get(keyword).is_none())
}

/// One object with the properties of every branch. The tool's server still checks the combination.
pub(crate) fn flattened(mut schema: Map<String, Value>) -> Value {
    let branches: Vec<_> = COMBINATORS
        .into_iter()
        .filter_map(|keyword| Some((keyword.to_owned(), schema.shift_remove(keyword)?)))
        .collect();
    // Providers take only their own draft, and some want `properties` even if it is empty.
    schema.shift_remove("$schema");
    let mut schema = Value::Object(schema);
    let mut properties = schema["properties"].as_object().cloned().unwrap_or_default();
    for branch in branches.iter().filter_map(|(_, branches)| branches.as_array()).flatten() {
        let referred = branch["$ref"].as_str().and_then(|to| schema.pointer(to.strip_prefix('#')?));
        for (name, property) in
            referred.unwrap_or(branch)["properties"].as_object().into_iter().flatten()
        {
            let known = properties.entry(name).or_insert_with(|| property.clone());
            if known != property {
                *known = json!({"anyOf": [known.take(), property]});
            }
        }
    }
    if !branches.is_empty() {
        let own = schema["description"].as_str().unwrap_or_default();
        schema["description"] =
            format!("{own} It must also fit {}", Value::from_iter(branches)).trim().into();
    }
    (schema["type"], schema["properties"]) = ("object".into(), properties.into());
    schema
}
