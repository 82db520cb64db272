//! YAML as upstream's PyYAML reads it.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_yaml::{Mapping, Value};

/// Reads a document in which the last of two equal keys wins.
pub fn parse(text: &str) -> Result<Value, serde_yaml::Error> {
    let Lenient(mut value) = serde_yaml::from_str(text)?;
    value.apply_merge()?;
    Ok(value)
}

/// A value on one line, in a form that PyYAML reads back with the same types.
pub fn flow(value: &Value) -> String {
    match value {
        Value::Null => "null".into(),
        Value::Bool(flag) => flag.to_string(),
        // YAML 1.1 wants a point in every float, which Rust's `Display` leaves out of whole ones.
        Value::Number(number) => match number.as_f64() {
            Some(float) if number.is_f64() && float.is_finite() => {
                format!("{float}{}", if float.fract() == 0.0 { ".0" } else { "" })
            }
            _ => number.to_string(),
        },
        Value::String(text) if is_plain(text) => text.clone(),
        Value::String(text) => serde_json::Value::from(text.as_str()).to_string(),
        Value::Sequence(items) => format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", ")),
        Value::Mapping(map) => {
            let entries: Vec<String> =
                map.iter().map(|(key, value)| format!("{}: {}", flow(key), flow(value))).collect();
            format!("{{{}}}", entries.join(", "))
        }
        Value::Tagged(tagged) => flow(&tagged.value),
    }
}

/// A document laid out as upstream's are: a list or a map of scalars on one line, and all else in block style.
pub fn block(value: &Value) -> String {
    let mut text = String::new();
    write_block(&mut text, value, "");
    text
}

/// Continues the current line, which is already indented.
fn write_block(text: &mut String, value: &Value, indent: &str) {
    let is_collection = |value: &Value| value.is_sequence() || value.is_mapping();
    let is_nested = |value: &Value| match value {
        Value::Sequence(items) => items.iter().any(is_collection),
        _ => value.as_mapping().is_some_and(|map| map.values().any(is_collection)),
    };
    let inner = || format!("{indent}  ");
    match value {
        Value::Sequence(items) if is_nested(value) => {
            for (position, item) in items.iter().enumerate() {
                text.extend([if position > 0 { indent } else { "" }, "- "]);
                write_block(text, item, &inner());
            }
        }
        Value::Mapping(map) if is_nested(value) => {
            for (position, (key, item)) in map.iter().enumerate() {
                text.extend([if position > 0 { indent } else { "" }, &flow(key), ":"]);
                let below = if item.is_mapping() { inner() } else { indent.to_owned() };
                text.extend(if is_nested(item) { ["\n", &below] } else { [" ", ""] });
                write_block(text, item, &below);
            }
        }
        _ => text.extend([flow(value).as_str(), "\n"]),
    }
}

/// Whether text needs no quotes: a word that is no boolean, null or number, or a version such as `4.44.0`.
fn is_plain(text: &str) -> bool {
    let reserved = ["true", "false", "yes", "no", "on", "off", "null"].contains(&text.to_lowercase().as_str());
    let word = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        || text.contains(|c: char| ('p'..='w').contains(&c));
    let simple = text.chars().all(|c| c.is_ascii_alphanumeric() || "_. ".contains(c)) && text.trim() == text;
    simple && !reserved && (word || text.matches('.').count() == 2)
}

struct Lenient(Value);

impl<'de> Deserialize<'de> for Lenient {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(LenientVisitor).map(Lenient)
    }
}

struct LenientVisitor;

macro_rules! visit_scalars {
    ($($method:ident: $scalar:ty),*) => {$(
        fn $method<E>(self, scalar: $scalar) -> Result<Value, E> {
            Ok(scalar.into())
        }
    )*};
}

impl<'de> Visitor<'de> for LenientVisitor {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a YAML value with no tag, and no number past 64 bits")
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(Lenient(item)) = access.next_element()? {
            items.push(item);
        }
        Ok(Value::Sequence(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut map = Mapping::new();
        while let Some((Lenient(key), Lenient(value))) = access.next_entry()? {
            map.insert(key, value);
        }
        Ok(Value::Mapping(map))
    }
}
