//! The messages and services that nodes and readers use to communicate with the coordinator.

use serde::{Serialize, Serializer};
use tonic::transport::Uri;

tonic::include_proto!("crossview.coordinator.v1");

pub const DEFAULT_PORT: u16 = 7400;
/// The encoded schemas, for gRPC reflection.
pub const FILE_DESCRIPTOR_SET: &[u8] = tonic::include_file_descriptor_set!("descriptors");

/// The name of a protobuf enum value in JSON and CSV output.
pub trait EnumName {
    /// The name in lower case, or `None` for the unspecified value.
    fn to_lowercase_name(self) -> Option<String>;
}

macro_rules! impl_enum_name {
    ($($enum_type:ty),*) => {$(
        impl EnumName for $enum_type {
            fn to_lowercase_name(self) -> Option<String> {
                (self != Self::Unspecified).then(|| self.as_str_name().to_lowercase())
            }
        }
    )*};
}
impl_enum_name!(event::Kind, event::Direction, node_status::State);

/// Called by the generated code, through an attribute that `build.rs` adds.
fn serialize_enum_name<E: EnumName + TryFrom<i32>, S: Serializer>(
    value: &i32,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    E::try_from(*value).ok().and_then(EnumName::to_lowercase_name).serialize(serializer)
}

#[derive(Debug, thiserror::Error)]
#[error("expected HOST, HOST:PORT or http://HOST:PORT")]
pub struct InvalidAddressError;

/// Returns the `host:port` of a coordinator URL. The scheme is optional, and the port defaults to [`DEFAULT_PORT`].
pub fn parse_address(url: &str) -> Result<String, InvalidAddressError> {
    let url = url.trim().parse::<Uri>().map_err(|_| InvalidAddressError)?;
    let authority = url.authority().filter(|authority| !authority.as_str().contains('@')).ok_or(InvalidAddressError)?;
    match authority.port_u16() {
        Some(_) => Ok(authority.to_string()),
        None if authority.host() == authority.as_str() => Ok(format!("{authority}:{DEFAULT_PORT}")),
        None => Err(InvalidAddressError),
    }
}
