//! Sets errand's entry in a file's text. Comments, layout, and whatever the user added to the entry all stay.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use serde_json::Value;
use toml_edit::{Array, DocumentMut, Item, Table, TableLike};

const NAME: &str = "errand";
/// A client cannot use an entry that has both an address and a command.
const REMOTE: &str = "its `errand` is a server with an address; rename that one";

fn fields(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn texts(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

pub fn json(text: &str, table: &str, entry: &Value) -> Result<String, String> {
    fn fill(object: &CstObject, wanted: &Value) -> Result<(), String> {
        for (name, value) in fields(wanted) {
            let input = match value {
                Value::Object(_) => {
                    let inner = object.object_value_or_create(name);
                    fill(&inner.ok_or_else(|| format!("`{name}` is not an object"))?, value)?;
                    continue;
                }
                Value::String(text) => CstInputValue::String(text.clone()),
                list => CstInputValue::Array(texts(list).map(|text| CstInputValue::String(text.into())).collect()),
            };
            match object.get(name) {
                Some(old) if old.to_serde_value().as_ref() == Some(value) => {}
                Some(old) => old.set_value(input),
                None => drop(object.append(name, input)),
            }
        }
        Ok(())
    }

    let root = CstRootNode::parse(text, &ParseOptions::default()).map_err(|cause| cause.to_string())?;
    let top = root.object_value_or_create().ok_or("it is not an object")?;
    let old = top.object_value(table).and_then(|servers| servers.object_value(NAME));
    if old.is_some_and(|old| old.get("url").or_else(|| old.get("httpUrl")).is_some()) {
        return Err(REMOTE.into());
    }
    fill(&top, &serde_json::json!({ table: { NAME: entry } }))?;
    Ok(root.to_string())
}

pub fn toml(text: &str, table: &str, entry: &Value) -> Result<String, String> {
    fn fill(table: &mut dyn TableLike, wanted: &Value) -> Result<(), String> {
        for (name, value) in fields(wanted) {
            let old = table.get(name);
            let new: toml_edit::Value = match value {
                Value::Object(_) => {
                    if old.is_none() {
                        let mut inner = Table::new();
                        inner.set_implicit(true);
                        table.insert(name, Item::Table(inner));
                    }
                    let inner = table.get_mut(name).and_then(Item::as_table_like_mut);
                    fill(inner.ok_or_else(|| format!("`{name}` is not a table"))?, value)?;
                    continue;
                }
                Value::String(text) if old.and_then(Item::as_str) == Some(text) => continue,
                Value::String(text) => text.into(),
                list => {
                    let mut items = old.and_then(Item::as_array).cloned().unwrap_or_default();
                    // The user may pass more variables on, but the arguments are one whole.
                    if name != "env_vars" && !items.iter().map(|item| item.as_str()).eq(texts(list).map(Some)) {
                        items = Array::from_iter(texts(list));
                    }
                    let has = |text: &&str| items.iter().any(|item| item.as_str() == Some(text));
                    let missing = Vec::from_iter(texts(list).filter(|text| !has(text)));
                    items.extend(missing);
                    items.into()
                }
            };
            *table.entry(name).or_insert(Item::None) = new.into();
        }
        Ok(())
    }

    let mut document: DocumentMut = text.parse().map_err(|cause: toml_edit::TomlError| {
        // The library's own report quotes the line, which may hold a secret.
        let line = text[..cause.span().map_or(0, |span| span.start)].matches('\n').count() + 1;
        format!("line {line}: {}", cause.message())
    })?;
    if document.get(table).and_then(|servers| servers.get(NAME)?.get("url")).is_some() {
        return Err(REMOTE.into());
    }
    fill(document.as_table_mut(), &serde_json::json!({ table: { NAME: entry } }))?;
    let new = document.to_string();
    // The library ends lines with a bare line feed.
    Ok(if text.contains("\r\n") { new.replace("\r\n", "\n").replace('\n', "\r\n") } else { new })
}
