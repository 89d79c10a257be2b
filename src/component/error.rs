//! A serde error on its way up to the key that it belongs to.

use std::fmt;

use serde::de;

use crate::Problem;

#[derive(Debug, thiserror::Error)]
#[error("{self:?}")]
pub(crate) enum ReadError {
    Missing(&'static str),
    Expected(String),
    Invalid(Box<Problem>),
    /// It follows from a problem that was found before.
    Consequence,
    /// The keys that are wrong, each with its problem unless that is a consequence.
    Placed(Vec<(String, Option<Problem>)>),
}

impl From<Problem> for ReadError {
    fn from(problem: Problem) -> Self {
        Self::Invalid(problem.into())
    }
}

impl ReadError {
    pub(super) fn expected(what: impl fmt::Display) -> Self {
        Self::Expected(what.to_string())
    }
}

impl de::Error for ReadError {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Problem::new(message.to_string()).into()
    }

    fn invalid_type(_: de::Unexpected<'_>, expected: &dyn de::Expected) -> Self {
        Self::expected(expected)
    }

    fn invalid_value(_: de::Unexpected<'_>, expected: &dyn de::Expected) -> Self {
        Self::expected(expected)
    }

    fn unknown_variant(variant: &str, expected: &'static [&'static str]) -> Self {
        Problem::new(format!("unknown value `{variant}`"))
            .suggest(variant, expected.iter().copied())
            .into()
    }

    fn missing_field(field: &'static str) -> Self {
        Self::Missing(field)
    }
}
