//! Which server gets which key. Only the machine decides that, so somebody else's spec can send a key nowhere.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::base::http::Origin;

pub(crate) const OPENAI_URL: &str = "https://api.openai.com/v1";
const URL_VARIABLE: &str = "OPENAI_BASE_URL";
const KEY_VARIABLE: &str = "OPENAI_API_KEY";

/// By origin, the name of the variable that holds its key. It holds no key, so it may be stored.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(try_from = "BTreeMap<String, String>")]
pub(crate) struct ApiKeys(BTreeMap<String, String>);

impl TryFrom<BTreeMap<String, String>> for ApiKeys {
    type Error = String;

    /// Its messages quote nothing that may be a key.
    fn try_from(written: BTreeMap<String, String>) -> Result<Self, String> {
        let is_in_name = |letter| matches!(letter, 'A'..='Z' | '0'..='9' | '_');
        let checked = |(url, variable): (String, String)| {
            let origin = Origin::parse(&url)
                .ok_or("each entry must be like `\"https://example.org\" = \"MY_API_KEY\"`")?;
            if variable.is_empty() || !variable.chars().all(is_in_name) {
                return Err(format!(
                    "give {origin} the name of a variable, in capitals, and not the key itself"
                ));
            }
            Ok((origin.to_string(), variable))
        };
        written
            .into_iter()
            .map(checked)
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

impl ApiKeys {
    /// The variable whose key may go to `origin`. `default_url` is [`default_server`]'s.
    pub fn variable_for(&self, origin: &Origin, default_url: &str) -> Option<&str> {
        let is_default = Origin::parse(default_url).as_ref() == Some(origin);
        let named = self.0.get(&origin.to_string()).map(String::as_str);
        named.or(is_default.then_some(KEY_VARIABLE))
    }
}

/// The server that OpenAI's own client would ask.
pub(crate) fn default_server() -> String {
    // One that is not Unicode still means that the key is not OpenAI's.
    let url = std::env::var_os(URL_VARIABLE).unwrap_or_default();
    match url.to_string_lossy().trim() {
        "" => OPENAI_URL.to_owned(),
        url => url.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keys(url: &str, variable: &str) -> Result<ApiKeys, String> {
        BTreeMap::from([(url.to_owned(), variable.to_owned())]).try_into()
    }

    #[test]
    fn a_key_goes_to_its_own_origin_alone() {
        let keys = keys("https://Lab.example:443/v1", "LAB_KEY").unwrap();
        let variable = |url, default_url| keys.variable_for(&Origin::parse(url)?, default_url);
        for (url, expected) in [
            ("https://api.openai.com/v1", Some(KEY_VARIABLE)),
            ("https://API.openai.com:443/other", Some(KEY_VARIABLE)),
            ("http://api.openai.com/v1", None),
            ("http://api.openai.com:443/v1", None),
            ("https://api.openai.com:8443/v1", None),
            ("https://api.openai.com:99999/v1", None),
            ("https://api.openai.com.other.example/v1", None),
            ("https://api.openai.com@other.example/v1", None),
            ("https://other.example/api.openai.com", None),
            ("https://other.example#@api.openai.com", None),
            ("https://lab.example/v2", Some("LAB_KEY")),
            ("https://sub.lab.example/v1", None),
            ("http://lab.example/v1", None),
        ] {
            assert_eq!(variable(url, OPENAI_URL), expected, "{url}");
        }
        let own = "http://127.0.0.1:8080/v1";
        assert_eq!(variable(own, own), Some(KEY_VARIABLE));
        assert_eq!(variable(OPENAI_URL, own), None);
        assert_eq!(variable(OPENAI_URL, "no address"), None);
    }

    #[test]
    fn a_key_in_place_of_its_variable_is_refused_and_not_repeated() {
        for refused in [
            keys("https://lab.example", "gsk_abc123"),
            keys("gsk_abc123", "KEY"),
        ] {
            assert!(refused.is_err_and(|message| !message.contains("abc123")));
        }
    }
}
