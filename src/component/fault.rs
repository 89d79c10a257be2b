//! A serde error on its way up to the key that it belongs to.

use std::fmt;

use serde::de;

use crate::Problem;

#[derive(Debug)]
pub(crate) struct Fault {
    /// None when the cause has been reported already.
    pub(super) problem: Option<Box<Problem>>,
    pub(super) key: Option<String>,
    pub(super) detail: Detail,
}

#[derive(Debug)]
pub(super) enum Detail {
    None,
    Missing(&'static str),
    Expected(String),
}

impl From<Problem> for Fault {
    fn from(problem: Problem) -> Self {
        Self { problem: Some(Box::new(problem)), key: None, detail: Detail::None }
    }
}

impl Fault {
    pub(super) fn expected(what: impl fmt::Display) -> Self {
        Self { problem: None, key: None, detail: Detail::Expected(what.to_string()) }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:?}")
    }
}

impl std::error::Error for Fault {}

impl de::Error for Fault {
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
        Problem::new(format!("unknown value `{variant}`")).suggest(variant, expected.iter().copied()).into()
    }

    fn missing_field(field: &'static str) -> Self {
        Self { problem: None, key: None, detail: Detail::Missing(field) }
    }
}
