//! Hands a tree of settings to serde, with its components and paths resolved.

use serde::de::{self, IntoDeserializer, Visitor};

use super::NodeDeserializer;
use crate::component::error::ReadError;
use crate::component::node::{Node, Value};
use crate::component::uses::Use;
use crate::component::values::{CHOICE_MARKER, PATH_KEY};

impl NodeDeserializer<'_> {
    fn visit_table<'de, V: Visitor<'de>>(
        &self,
        fields: Option<&[&str]>,
        visitor: V,
    ) -> Result<V::Value, ReadError> {
        let table = self
            .node
            .table()
            .ok_or_else(|| ReadError::expected("a table"))?;
        let mut entries = Vec::new();
        let mut unknown = Vec::new();
        for (key, node) in table
            .iter()
            .filter(|(key, _)| !self.is_skipped(&self.below(key)))
        {
            match fields {
                Some(fields) if !fields.contains(&key.as_str()) => {
                    let problem = self.unknown_key(key, fields).at(&node.origin);
                    unknown.push((self.below(key), Some(problem)));
                }
                _ => entries.push((key.as_str(), self.child(key, node))),
            }
        }
        if !unknown.is_empty() {
            return Err(ReadError::Placed(unknown));
        }
        visitor.visit_map(Entries {
            rest: entries.into_iter(),
            value: None,
        })
    }

    /// Resolves a component against the registry, and hands on its full settings.
    fn resolved_choice(&self, kind: &str) -> Result<serde_json::Value, ReadError> {
        let mut settings = self.node.clone();
        let name = match &self.node.value {
            Value::Text(_) => Some(std::mem::replace(
                &mut settings,
                Node::empty_table(&self.node.origin),
            )),
            Value::Table(_) => settings.remove("type"),
            _ => {
                return Err(ReadError::expected(format_args!(
                    "the name of a {kind}, or a table with a `type`"
                )));
            }
        };
        let name = name.ok_or_else(|| <ReadError as de::Error>::missing_field("type"))?;
        let text = name
            .text()
            .ok_or_else(|| ReadError::expected("a table whose `type` is a name in quotes"))?;
        let entry = self
            .pass
            .registry
            .entry(kind, text)
            .map_err(|problem| problem.at(&name.origin))?;
        let skipped_inside = self
            .pass
            .wrong_keys
            .iter()
            .any(|key| key.starts_with(&self.below("")));
        let resolved = (entry.resolve)(NodeDeserializer {
            node: &settings,
            shape: entry.shape(),
            kind: Some(kind),
            ..self.clone()
        })
        .map_err(|error| match error {
            // Its own check saw defaults in place of the wrong keys, and may blame what is not there.
            ReadError::Invalid(_) if skipped_inside => ReadError::Consequence,
            error => error,
        })?;
        let used = Use {
            key: self.key.clone(),
            identity: entry.identity.clone(),
            version: entry.version,
            files: resolved.files,
        };
        self.pass.uses.borrow_mut().push(used);
        let mut full = serde_json::Map::from_iter([("type".to_owned(), text.into())]);
        full.extend(resolved.settings);
        Ok(full.into())
    }

    /// In the form in which a [`SpecPath`](crate::SpecPath) is serialised.
    fn resolved_path(&self) -> Result<serde_json::Value, ReadError> {
        let written = self.node.get(PATH_KEY).unwrap_or(self.node);
        let path = written
            .text()
            .ok_or_else(|| ReadError::expected("a path in quotes"))?;
        let path = self
            .node
            .origin
            .folder
            .resolve(path, self.key.starts_with("data."));
        Ok(serde_json::json!({ PATH_KEY: path.to_string_lossy() }))
    }

    fn visit_whole_number<'de, V: Visitor<'de>>(&self, visitor: V) -> Result<V::Value, ReadError> {
        let wanted = if (&visitor as &dyn de::Expected)
            .to_string()
            .contains("nonzero")
        {
            "a whole number above 0"
        } else {
            "a whole number, 0 or more"
        };
        match self.node.value {
            Value::Integer(number) => visitor
                .visit_i64(number)
                .map_err(|_: ReadError| ReadError::expected(wanted)),
            _ => Err(ReadError::expected(wanted)),
        }
    }
}

macro_rules! whole_numbers {
    ($($method:ident)*) => {
        $(fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
            self.visit_whole_number(visitor)
        })*
    };
}

impl<'de> de::Deserializer<'de> for NodeDeserializer<'_> {
    type Error = ReadError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        // Under `flatten`, serde reads values before it knows their types. Only the schema then tells a choice or a path.
        if self.shape.has_one_form() {
            let path = || self.shape.is_path().then(|| self.resolved_path());
            if let Some(resolved) = self
                .shape
                .kind()
                .map(|kind| self.resolved_choice(kind))
                .or_else(path)
            {
                return resolved?
                    .deserialize_any(visitor)
                    .map_err(de::Error::custom);
            }
        }
        match &self.node.value {
            Value::Bool(flag) => visitor.visit_bool(*flag),
            Value::Integer(number) => visitor.visit_i64(*number),
            Value::Float(number) if number.is_finite() => visitor.visit_f64(*number),
            // Settings travel as JSON, which would make a null of it.
            Value::Float(_) => Err(ReadError::expected("a finite number")),
            Value::Text(text) => visitor.visit_str(text),
            Value::Table(_) => self.visit_table(None, visitor),
            Value::List(items) => {
                let items = items
                    .iter()
                    .enumerate()
                    .map(|(index, item)| self.child(index, item));
                visitor.visit_seq(Items(items.filter(|item| !self.is_skipped(&item.key))))
            }
        }
    }

    // This is how a `Choice` tells this reader from JSON.
    fn is_human_readable(&self) -> bool {
        false
    }

    whole_numbers!(deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);

    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        self.deserialize_f64(visitor)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        match self.node.value {
            Value::Integer(number) => visitor.visit_f64(number as f64),
            Value::Float(number) if number.is_finite() => visitor.visit_f64(number),
            _ => Err(ReadError::expected("a number")),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        match self.node.value {
            Value::List(_) => self.deserialize_any(visitor),
            _ => Err(ReadError::expected("a list, in square brackets")),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        visitor.visit_some(self)
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, ReadError> {
        self.visit_table(Some(&[]), de::IgnoredAny)?;
        visitor.visit_unit()
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, ReadError> {
        // A struct of this name may also be written as one path.
        if name == PATH_KEY
            && self
                .node
                .table()
                .is_none_or(|table| table.contains_key(PATH_KEY))
        {
            return self.deserialize_newtype_struct(name, visitor);
        }
        self.visit_table(Some(fields), visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, ReadError> {
        if name != PATH_KEY {
            return visitor.visit_newtype_struct(self);
        }
        visitor
            .visit_newtype_struct(self.resolved_path()?)
            .map_err(de::Error::custom)
    }

    // A choice passes its kind where a tuple struct would pass its name.
    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, ReadError> {
        if length != CHOICE_MARKER {
            return self.deserialize_seq(visitor);
        }
        visitor
            .visit_newtype_struct(self.resolved_choice(name)?)
            .map_err(de::Error::custom)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, ReadError> {
        match &self.node.value {
            Value::Text(text) => visitor.visit_enum(text.as_str().into_deserializer()),
            Value::Table(table) if table.len() == 1 => {
                let entries: Vec<_> = table
                    .iter()
                    .map(|(key, node)| (key.as_str(), self.child(key, node)))
                    .collect();
                let entries = Entries {
                    rest: entries.into_iter(),
                    value: None,
                };
                visitor.visit_enum(de::value::MapAccessDeserializer::new(entries))
            }
            _ => Err(ReadError::expected(format_args!(
                "one of `{}`",
                variants.join("`, `")
            ))),
        }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u128 char str string bytes byte_buf unit tuple map identifier ignored_any
    }
}

struct Entries<'a> {
    rest: std::vec::IntoIter<(&'a str, NodeDeserializer<'a>)>,
    value: Option<NodeDeserializer<'a>>,
}

impl<'de> de::MapAccess<'de> for Entries<'_> {
    type Error = ReadError;

    fn next_key_seed<K: de::DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, ReadError> {
        let Some((key, value)) = self.rest.next() else {
            return Ok(None);
        };
        self.value = Some(value);
        seed.deserialize(key.into_deserializer()).map(Some)
    }

    fn next_value_seed<V: de::DeserializeSeed<'de>>(
        &mut self,
        seed: V,
    ) -> Result<V::Value, ReadError> {
        self.value
            .take()
            .expect("serde asks for the key first")
            .guarded(|reader| seed.deserialize(reader))
    }
}

struct Items<I>(I);

impl<'de, 'a, I: Iterator<Item = NodeDeserializer<'a>>> de::SeqAccess<'de> for Items<I> {
    type Error = ReadError;

    fn next_element_seed<T: de::DeserializeSeed<'de>>(
        &mut self,
        seed: T,
    ) -> Result<Option<T::Value>, ReadError> {
        self.0
            .next()
            .map(|item| item.guarded(|reader| seed.deserialize(reader)))
            .transpose()
    }
}
