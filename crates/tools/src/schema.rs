//! Fits a JSON Schema from elsewhere to what providers take as a tool's input.

use std::collections::{BTreeMap, HashSet, VecDeque};

use serde_json::{Map, Value, json};

/// With one of these at the top of any tool's schema, the whole request is refused.
const COMBINATORS: [&str; 3] = ["allOf", "anyOf", "oneOf"];

pub fn is_plain_object(schema: &Value) -> bool {
    schema["type"] == "object" && COMBINATORS.iter().all(|keyword| schema.get(keyword).is_none())
}

/// One object with the properties of every branch. The tool's server still checks the combination.
pub(crate) fn flattened(mut flat: Map<String, Value>) -> Value {
    let whole = Value::Object(flat.clone());
    let combination: Map<_, _> =
        COMBINATORS.into_iter().filter_map(|keyword| flat.shift_remove_entry(keyword)).collect();
    // Providers take only their own draft, and some want `properties` even if it is empty.
    flat.shift_remove("$schema");
    let mut flat = Value::Object(flat);
    (flat["type"], flat["properties"]) = ("object".into(), properties_of(&whole).into());
    if !combination.is_empty() {
        let own = whole["description"].as_str().unwrap_or_default();
        flat["description"] =
            format!("{own} It must also fit {}", Value::Object(combination)).trim().into();
        cut_dangling_references(&mut flat, &whole);
    }
    flat
}

/// Its own as they are; and for any other, each form that a branch at any depth gives it.
fn properties_of(whole: &Value) -> Map<String, Value> {
    let mut own = whole["properties"].as_object().cloned().unwrap_or_default();
    let (mut branches, mut followed, mut forms) =
        (VecDeque::from([whole]), HashSet::new(), BTreeMap::<&String, Vec<&Value>>::new());
    while let Some(branch) = branches.pop_front() {
        let reference = branch["$ref"].as_str().filter(|to| followed.insert(*to));
        branches.extend(reference.and_then(|to| target_of(to, whole)));
        branches
            .extend(COMBINATORS.iter().filter_map(|keyword| branch[keyword].as_array()).flatten());
        for (name, form) in branch["properties"].as_object().into_iter().flatten() {
            let known = forms.entry(name).or_default();
            known.extend((!known.contains(&form)).then_some(form));
        }
    }
    for (name, forms) in forms {
        own.entry(name).or_insert_with(|| {
            if let [form] = forms[..] { form.clone() } else { json!({"anyOf": forms}) }
        });
    }
    own
}

fn target_of<'a>(reference: &str, whole: &'a Value) -> Option<&'a Value> {
    whole.pointer(reference.strip_prefix('#')?)
}

/// A reference into a branch that is gone becomes the type that it led to.
fn cut_dangling_references(part: &mut Value, whole: &Value) {
    let is_dangling =
        |to: &&str| COMBINATORS.iter().any(|keyword| to.starts_with(&format!("#/{keyword}/")));
    if let Some(to) = part.get("$ref").and_then(Value::as_str).filter(is_dangling) {
        let kind = target_of(to, whole).and_then(|target| target.get("type"));
        *part = kind.map_or_else(|| json!({}), |kind| json!({"type": kind}));
    }
    match part {
        Value::Object(parts) => {
            parts.values_mut().for_each(|part| cut_dangling_references(part, whole))
        }
        Value::Array(parts) => {
            parts.iter_mut().for_each(|part| cut_dangling_references(part, whole))
        }
        _ => {}
    }
}
