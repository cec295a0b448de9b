//! Values from Rust's own types, and to and from JSON.

use serde::{Serialize, Serializer};
use stagefit_units::Bytes;

use super::{Node, Value};

impl From<Value> for Node {
    fn from(value: Value) -> Self {
        Self::new(value, None)
    }
}

macro_rules! value_from {
    ($($source:ty => $make:expr),* $(,)?) => {$(
        impl From<$source> for Value {
            fn from(source: $source) -> Self {
                $make(source)
            }
        }
    )*};
}

value_from! {
    bool => Value::Bool,
    f64 => Value::Float,
    String => Value::Text,
    &str => |text: &str| Value::Text(text.to_owned()),
    i32 => |number: i32| Value::Int(number.into()),
    i64 => |number: i64| Value::Int(number.into()),
    u32 => |number: u32| Value::Int(number.into()),
    u64 => |number: u64| Value::Int(number.into()),
    Bytes => |size: Bytes| Value::Int(size.0.into()),
}

impl From<&serde_json::Value> for Value {
    fn from(json: &serde_json::Value) -> Self {
        use serde_json::Value as Json;
        let node = |json| Node::from(Self::from(json));
        match json {
            Json::Null => Self::Null,
            Json::Bool(flag) => Self::Bool(*flag),
            Json::Number(number) => number
                .as_i128()
                .map(Self::Int)
                .or_else(|| number.as_f64().map(Self::Float))
                .unwrap_or_default(),
            Json::String(text) => Self::Text(text.clone()),
            Json::Array(items) => Self::List(items.iter().map(node).collect()),
            Json::Object(entries) => Self::Map(
                entries.iter().map(|(key, value)| (key.as_str().into(), node(value))).collect(),
            ),
        }
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(flag) => serializer.serialize_bool(*flag),
            Self::Int(number) => serializer.serialize_i128(*number),
            Self::Float(number) => serializer.serialize_f64(*number),
            Self::Text(text) => serializer.serialize_str(text),
            Self::List(items) => serializer.collect_seq(items),
            Self::Map(entries) => {
                serializer.collect_map(entries.iter().map(|(key, node)| (key.as_str(), node)))
            }
        }
    }
}

impl Serialize for Node {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.value.serialize(serializer)
    }
}
