//! Input schemas that the strictest clients take: one simple type for each property, and no references or unions.

use rmcp::model::JsonObject;
use schemars::generate::SchemaSettings;
use schemars::{Schema, SchemaGenerator};
use serde_json::{Value, json};

use crate::reply::lean;

/// A tool's description, and the schema of its arguments.
pub fn plain(schema: fn(&mut SchemaGenerator) -> Schema) -> (String, JsonObject) {
    let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
    let schema = schema(&mut settings.into_generator()).to_value();
    let properties = schema["properties"].as_object().into_iter().flatten();
    let properties: Value = properties.map(|(name, schema)| (name, property(schema))).collect();
    let mut plain = JsonObject::from_iter([("type".into(), "object".into()), ("properties".into(), properties)]);
    plain.extend(schema.get("required").map(|names| ("required".into(), names.clone())));
    (description(&schema).unwrap_or_default(), plain)
}

fn description(schema: &Value) -> Option<String> {
    Some(schema["description"].as_str()?.replace('\n', " "))
}

fn property(schema: &Value) -> Value {
    // An optional value is its own type or null, in that order.
    let own = schema.pointer("/anyOf/0").unwrap_or(schema);
    let kind = own["type"].get(0).unwrap_or(&own["type"]);
    let described = own["oneOf"].as_array().into_iter().flatten().map(|choice| &choice["const"]);
    let listed = own["enum"].as_array().into_iter().flatten();
    let choices: Vec<_> = listed.chain(described).filter(|choice| choice.is_string()).collect();
    lean(json!({
        "type": if choices.is_empty() { kind.clone() } else { "string".into() },
        "enum": choices,
        "items": own.get("items").map(property),
        "description": description(schema).filter(|_| schema.get("oneOf").is_none()),
    }))
}
