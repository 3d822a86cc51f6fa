//! The settings as anyone may see them (P5). A value shows only where it is known to be harmless.

use serde_json::Value;

const MASK: &str = "***";
/// The keys whose text is a time, an amount or a host. Other text could be a command, an address or a path.
const PLAIN: [&str; 6] = ["timeout", "idle", "patience", "retention", "limits", "allow"];

pub fn mask(key: &str, value: toml::Value) -> Value {
    match value {
        toml::Value::Boolean(flag) => flag.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Float(number) => number.into(),
        toml::Value::String(text) if PLAIN.contains(&key) => text.into(),
        toml::Value::Array(items) => items.into_iter().map(|item| mask(key, item)).collect(),
        // Its keys are the owner's folders.
        toml::Value::Table(_) if key == "projects" => MASK.into(),
        toml::Value::Table(table) => {
            let field =
                |(name, value): (String, _)| (name.clone(), mask(if key == "limits" { key } else { &name }, value));
            table.into_iter().map(field).collect()
        }
        toml::Value::String(_) | toml::Value::Datetime(_) => MASK.into(),
    }
}
