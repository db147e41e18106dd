//! Compiles the schemas with protox, so that building needs no `protoc`.

use std::{env, error::Error, fs};

use protox::prost::Message;

const SCHEMAS: [&str; 2] = ["peer.proto", "coordinator.proto"];
const COORDINATOR_PACKAGE: &str = ".crossview.coordinator.v1";
/// The enum fields that are serialised to JSON by name, and their Rust types.
const ENUM_FIELDS: [(&str, &str); 3] = [
    ("Event.kind", "event::Kind"),
    ("Event.direction", "event::Direction"),
    ("NodeStatus.state", "node_status::State"),
];

fn main() -> Result<(), Box<dyn Error>> {
    SCHEMAS.iter().for_each(|schema| println!("cargo::rerun-if-changed={schema}"));
    let descriptors = protox::compile(SCHEMAS, ["."])?;
    fs::write(env::var("OUT_DIR")? + "/descriptors.bin", descriptors.encode_to_vec())?;
    let mut builder =
        tonic_prost_build::configure().message_attribute(COORDINATOR_PACKAGE, "#[derive(serde::Serialize)]");
    builder = builder.enum_attribute(COORDINATOR_PACKAGE, "#[derive(serde::Serialize)]");
    for (field, enum_type) in ENUM_FIELDS {
        let attribute = format!("#[serde(serialize_with = \"serialize_enum_name::<{enum_type}, _>\")]");
        builder = builder.field_attribute(format!("{COORDINATOR_PACKAGE}.{field}"), attribute);
    }
    Ok(builder.compile_fds(descriptors)?)
}
