//! Which files a `path` means, and what their names say of their split and level.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::data_file::DataFile;
use super::folder::files_under;
use super::{Remarks, Split};
use crate::component::PATH_KEY;
use crate::{Result, SpecPath};

/// A file, a folder, or one of either for each split.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub(crate) enum Location {
    One(SpecPath),
    BySplit(BTreeMap<Split, SpecPath>),
}

impl Location {
    /// In folders, only files with these extensions count.
    pub fn files(&self, extensions: &[&str], remarks: &mut Remarks) -> Result<Vec<DataFile>> {
        let paths = match self {
            Self::One(path) => return files_under(path, extensions, remarks),
            Self::BySplit(paths) => paths,
        };
        let mut all = Vec::new();
        for (&split, path) in paths {
            let found = files_under(path, extensions, remarks)?;
            all.extend(found.into_iter().map(|file| DataFile {
                split: Some(split),
                ..file
            }));
        }
        Ok(all)
    }
}

impl<'de> Deserialize<'de> for Location {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct PathOrTable;

        impl<'de> Visitor<'de> for PathOrTable {
            type Value = Value;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a path in quotes, or one for each of `train`, `dev` and `test`")
            }

            fn visit_newtype_struct<D: Deserializer<'de>>(
                self,
                deserializer: D,
            ) -> Result<Value, D::Error> {
                Value::deserialize(deserializer)
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Value, A::Error> {
                let paths = BTreeMap::<String, SpecPath>::deserialize(
                    de::value::MapAccessDeserializer::new(map),
                )?;
                serde_json::to_value(paths).map_err(de::Error::custom)
            }
        }

        // Only the spec's reader knows what a path is relative to.
        let json = if deserializer.is_human_readable() {
            Value::deserialize(deserializer)?
        } else {
            deserializer.deserialize_struct(PATH_KEY, &["train", "dev", "test"], PathOrTable)?
        };
        let location = SpecPath::deserialize(&json).map(Self::One);
        location
            .or_else(|_| BTreeMap::deserialize(&json).map(Self::BySplit))
            .map_err(de::Error::custom)
    }
}

impl JsonSchema for Location {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "location".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let path = SpecPath::json_schema(generator);
        let splits = serde_json::json!({ "train": path, "dev": path, "test": path });
        json_schema!({ "anyOf": [path, { "type": "object", "properties": splits, "additionalProperties": false }] })
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    #[test]
    fn folders_and_then_file_names_tell_the_split() {
        let told = |path: &str| {
            let found = DataFile::new(Path::new("test"), Path::new("test").join(path), true);
            (found.split, found.level.unwrap_or_default())
        };
        assert_eq!(
            told("train/middle/test1.txt"),
            (Some(Split::Train), "middle".into())
        );
        assert_eq!(
            told("high/validation-00000-of-00001.parquet"),
            (Some(Split::Dev), "high".into())
        );
        assert_eq!(
            told("data/MC500.Test.tsv"),
            (Some(Split::Test), String::new())
        );
        assert_eq!(told("mctest.tsv"), (None, String::new()));
    }
}
