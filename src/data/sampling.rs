//! Which of a source's questions a set takes.

use std::fmt;
use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::Split;
use crate::Fraction;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Sampling {
    /// The most questions in a split, such as `{ train = 2000 }`. A smaller sample lies within a larger one.
    pub limit: Limit,
    /// Shares to take from train, such as `{ dev = 0.1, test = 0.2 }`, or one split for everything, such as `"test"`.
    pub split: Option<Splitting>,
    /// Forget the source's own splits, so that `split` divides all of its questions.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub resplit: bool,
    /// Draws `limit`, `split`, `shot_pool` and `shuffle_options`, the same for all seeds.
    pub sample_seed: u64,
    /// Leave out bad records, in place of stopping.
    pub drop_bad: bool,
    /// Show each question's options in a random order, unless one names others, as "Both A and B" does. By default,
    /// where the answers favour one position and the model can see it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shuffle_options: Option<bool>,
    /// For a set without training questions: passages of dev, or else of test, that serve as shots and are not asked.
    /// By default a few, where a prompt has no other shots to draw.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shot_pool: Option<NonZeroUsize>,
}

/// The most questions to keep in each split.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Limit {
    pub train: Option<usize>,
    pub dev: Option<usize>,
    pub test: Option<usize>,
}

impl Limit {
    pub fn get(&self, split: Split) -> Option<usize> {
        match split {
            Split::Train => self.train,
            Split::Dev => self.dev,
            Split::Test => self.test,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum Splitting {
    /// Everything goes to one split.
    Whole(Split),
    Shares(Shares),
}

/// Shares of the passages; the rest are for training.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Shares {
    pub dev: Option<Fraction>,
    pub test: Option<Fraction>,
}

// By hand, since an untagged enum would lose the place and the cause of an error inside it.
impl<'de> Deserialize<'de> for Splitting {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct NameOrShares;

        impl<'de> Visitor<'de> for NameOrShares {
            type Value = Splitting;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a split's name, or shares such as { dev = 0.1, test = 0.1 }")
            }

            fn visit_str<E: de::Error>(self, name: &str) -> Result<Splitting, E> {
                Split::deserialize(de::value::StrDeserializer::new(name)).map(Splitting::Whole)
            }

            fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Splitting, A::Error> {
                let mut shares = Shares {
                    dev: None,
                    test: None,
                };
                while let Some(key) = map.next_key::<String>()? {
                    match key.as_str() {
                        "dev" => shares.dev = map.next_value()?,
                        "test" => shares.test = map.next_value()?,
                        other => return Err(de::Error::unknown_variant(other, &["dev", "test"])),
                    }
                }
                Ok(Splitting::Shares(shares))
            }
        }

        deserializer.deserialize_any(NameOrShares)
    }
}
