//! Renders templates, and escapes users' text for them.

use serde_json::Value;

/// A DNS label has at most 63 characters, including the affixes that compose and Kubernetes add.
const MAX_STEM_LENGTH: usize = 32;

/// Replaces each `«name»` in one pass, so that no value is expanded as a template.
pub fn render_template(template: &str, values: &[(&str, &str)]) -> String {
    let get_value = |name| values.iter().find(|(key, _)| *key == name).expect("each name in a template has a value").1;
    let pieces = template.split(['«', '»']).enumerate();
    pieces.map(|(index, piece)| if index % 2 == 0 { piece } else { get_value(piece) }).collect()
}

/// JSON is YAML. Both compose and Kubernetes read `$` as the start of a variable, and `$$` as a literal `$`.
pub fn to_escaped_yaml(value: impl Into<Value>) -> String {
    to_yaml(value).replace('$', "$$")
}

/// YAML 1.1 treats as line breaks some characters that JSON does not escape.
pub fn to_yaml(value: impl Into<Value>) -> String {
    value.into().to_string().replace('\u{85}', "\\u0085").replace('\u{2028}', "\\u2028").replace('\u{2029}', "\\u2029")
}

/// Derives a DNS label from `camera` alone, so that it is stable across edits of the site.
pub fn make_service_name(camera: &str) -> String {
    let lowercase = camera.to_lowercase();
    let words: Vec<_> = lowercase.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let stem = words.join("-");
    if stem == lowercase && stem.len() <= MAX_STEM_LENGTH {
        return format!("camera-{stem}");
    }
    let fnv1a_hash =
        lowercase.bytes().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    format!("{}-{fnv1a_hash:08x}", format!("camera-{stem:.MAX_STEM_LENGTH$}").trim_end_matches('-'))
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn services_have_distinct_dns_names() {
        let long_name = "x".repeat(63);
        let names =
            ["Door", "front door", "front-door", "front_door", "-", "入口", "出口", &long_name, &long_name[1..]];
        let services: HashSet<_> = names.iter().map(|name| make_service_name(name)).collect();
        assert_eq!(services.len(), names.len());
        assert!(services.contains("camera-door") && services.contains("camera-front-door"));
        for service in services {
            assert!(service.bytes().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == b'-'), "{service}");
            assert!(service.len() <= 52 && !service.ends_with('-'), "{service}");
        }
    }

    #[test]
    fn values_are_escaped_and_not_expanded() {
        let value = to_escaped_yaml("«b» $HOME\n\": #");
        assert_eq!(render_template("a: «a», «b»", &[("a", &value), ("b", "1")]), r#"a: "«b» $$HOME\n\": #", 1"#);
    }
}
