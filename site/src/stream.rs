//! Stream URLs and their credentials.

use std::fmt;

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::password::{PASSWORD_PLACEHOLDER, find_password_parameter};

/// A stream URL. `Display` shows only the scheme, host and port, because the path or query may contain a secret.
#[derive(Clone, PartialEq)]
pub struct StreamUrl {
    /// The URL as it was written, so that a site file serialises unchanged.
    text: String,
    scheme: String,
    user: Option<String>,
    password: Option<String>,
    /// The host, port, path and query.
    location: String,
}

impl StreamUrl {
    /// Returns `None` if `source` is not a URL. The password may be literal or percent-encoded.
    ///
    /// A literal password may contain any character, so it extends to the last `@`. An `@` in the path must therefore
    /// be written as `%40`.
    pub fn parse(source: &str) -> Option<Self> {
        let (scheme, remainder) = source.trim().split_once("://")?;
        let is_user_info = |(prefix, _): &(&str, &str)| prefix.contains(':') || !prefix.contains(['/', '?']);
        let (user_info, location) = remainder.rsplit_once('@').filter(is_user_info).unzip();
        let (user, password) = user_info.and_then(|user_info| user_info.split_once(':')).unzip();
        Some(Self {
            text: source.to_owned(),
            scheme: scheme.to_lowercase(),
            user: user.or(user_info).map(decode_if_percent_encoded),
            password: password.map(decode_if_percent_encoded),
            location: location.unwrap_or(remainder).to_owned(),
        })
    }

    /// The scheme in lower case.
    pub fn get_scheme(&self) -> &str {
        &self.scheme
    }

    pub fn has_password(&self) -> bool {
        self.password.is_some() || self.has_password_in_path()
    }

    /// Whether the path or query contains a literal password. Its end delimiter depends on the camera, so it cannot be
    /// extracted.
    pub fn has_password_in_path(&self) -> bool {
        find_password_parameter(&self.location).is_some()
    }

    /// Whether the URL has a user name or a `{password}` placeholder, but no password.
    pub fn needs_password(&self) -> bool {
        self.password.is_none() && (self.user.is_some() || self.location.contains(PASSWORD_PLACEHOLDER))
    }

    /// A query string may contain a token under any key, unless the URL takes its password from elsewhere.
    pub fn may_contain_secret(&self) -> bool {
        self.has_password() || self.text.contains('?') && !self.needs_password()
    }

    pub fn with_password(self, password: Option<String>) -> Self {
        let url = Self { password, ..self };
        Self { text: url.to_unredacted_string(), ..url }
    }

    pub(crate) fn get_unredacted_text(&self) -> &str {
        &self.text
    }

    pub fn get_password(&self) -> Option<&str> {
        self.password.as_deref()
    }

    /// The complete URL, with percent-encoded credentials. Pass it only to FFmpeg, and never log it.
    pub fn to_unredacted_string(&self) -> String {
        let percent_encode = |text: &String| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
        let password = self.password.as_ref().map(percent_encode);
        let user_info = match (self.user.as_ref().map(percent_encode), &password) {
            (Some(user), Some(password)) => format!("{user}:{password}@"),
            (Some(user), None) => format!("{user}@"),
            (None, _) => String::new(),
        };
        let location = self.location.replace(PASSWORD_PLACEHOLDER, password.as_deref().unwrap_or(PASSWORD_PLACEHOLDER));
        format!("{}://{user_info}{location}", self.scheme)
    }
}

impl fmt::Display for StreamUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}://{}", self.scheme, self.location.split(['/', '?', '#']).next().unwrap_or_default())
    }
}

/// Decodes `text` if every `%` starts an escape sequence and it has no unescaped delimiter. Other text is literal.
fn decode_if_percent_encoded(text: &str) -> String {
    let starts_with_hex_byte =
        |suffix: &str| suffix.get(..2).is_some_and(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()));
    let is_encoded = text.split('%').skip(1).all(starts_with_hex_byte) && !text.contains(['@', '/', '#', '?', ' ']);
    percent_decode_str(text).decode_utf8().ok().filter(|_| is_encoded).map_or_else(|| text.to_owned(), String::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The unredacted and the displayed form of `source`.
    fn format_url(source: &str) -> (String, String) {
        StreamUrl::parse(source).map(|url| (url.to_unredacted_string(), url.to_string())).unwrap()
    }

    #[test]
    fn literal_and_encoded_passwords_are_equivalent_and_not_displayed() {
        let expected = ("rtsp://me:1%40%23%2F%25%3Az@cam:554/main".to_owned(), "rtsp://cam:554".to_owned());
        assert_eq!(format_url("rtsp://me:1@#/%:z@cam:554/main"), expected);
        assert_eq!(format_url("RTSP://me:1%40%23%2f%25:z@cam:554/main"), expected);
        assert_eq!(format_url("rtsp://me:50%off@cam/").0, "rtsp://me:50%25off@cam/");
        assert_eq!(format_url("http://cam/live?user=me&password=secret").1, "http://cam");
    }

    #[test]
    fn literal_password_in_path_or_query_is_detected() {
        let paths = ["?user=me&Password=x", "/user=me_pwd=x_stream=0", "?pwd={password}", "?password=&channel=1"];
        let has_password = paths.map(|path| StreamUrl::parse(&format!("rtsp://cam{path}")).unwrap().has_password());
        assert_eq!(has_password, [true, true, false, false]);
    }

    #[test]
    fn external_password_is_inserted_after_the_user_or_at_the_placeholder() {
        for (source, expected) in
            [("rtsp://me@cam/a", "rtsp://me:%2540@cam/a"), ("http://cam?p={password}", "http://cam?p=%2540")]
        {
            let url = StreamUrl::parse(source).unwrap();
            assert!(url.needs_password());
            assert_eq!(url.with_password(Some("%40".to_owned())).to_unredacted_string(), expected);
        }
        assert!(!StreamUrl::parse("rtsp://cam/a@b").unwrap().needs_password());
    }
}
