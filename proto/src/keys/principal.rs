//! The identities that can be authenticated, and their encoding in certificates.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use crossview_site::Site;
use rcgen::{DistinguishedName, DnType};

const CAMERA_ROLE: &str = "camera";
const COORDINATOR_ROLE: &str = "coordinator";
const READER_ROLE: &str = "reader";
/// A DNS label has at most 63 characters, and each byte takes two hexadecimal digits.
const BYTES_PER_LABEL: usize = 31;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Principal {
    Camera(String),
    Coordinator,
    /// A client that may only read tracks and status.
    Reader,
}

impl Principal {
    pub fn iter_site_principals(site: &Site) -> impl Iterator<Item = Self> {
        let cameras = site.cameras.iter().map(|camera| Self::Camera(camera.get_name().to_owned()));
        [Self::Coordinator, Self::Reader].into_iter().chain(cameras)
    }

    /// The path of this principal's key file. `path` is that file, or a directory that `crossview keys` created.
    pub fn resolve_credentials_path(&self, path: &Path) -> PathBuf {
        match self {
            _ if !path.is_dir() => path.to_owned(),
            Self::Camera(name) => path.join(format!("{CAMERA_ROLE}-{name}.pem")),
            _ => path.join(format!("{}.pem", self.get_role())),
        }
    }

    /// The DNS name in this principal's certificate, which a client verifies regardless of the address that it connects
    /// to. A camera name can be any text, so it is encoded in hexadecimal.
    pub fn get_server_name(&self) -> String {
        let encode_label = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>() + ".";
        let labels: String = match self {
            Self::Camera(name) => name.as_bytes().chunks(BYTES_PER_LABEL).map(encode_label).collect(),
            _ => String::new(),
        };
        format!("{labels}{}.crossview", self.get_role())
    }

    /// The organisational unit is the role. The common name is the camera's name, or else the role.
    pub(super) fn build_subject(&self) -> DistinguishedName {
        let mut subject = DistinguishedName::new();
        subject.push(DnType::OrganizationalUnitName, self.get_role());
        subject.push(DnType::CommonName, if let Self::Camera(name) = self { name } else { self.get_role() });
        subject
    }

    /// The inverse of [`Self::build_subject`], for a DER certificate. It does not verify the signature.
    pub(crate) fn from_certificate(certificate: &[u8]) -> Option<Self> {
        let (_, certificate) = x509_parser::parse_x509_certificate(certificate).ok()?;
        let subject = certificate.subject();
        match subject.iter_organizational_unit().next()?.as_str().ok()? {
            CAMERA_ROLE => Some(Self::Camera(subject.iter_common_name().next()?.as_str().ok()?.to_owned())),
            COORDINATOR_ROLE => Some(Self::Coordinator),
            READER_ROLE => Some(Self::Reader),
            _ => None,
        }
    }

    fn get_role(&self) -> &'static str {
        match self {
            Self::Camera(_) => CAMERA_ROLE,
            Self::Coordinator => COORDINATOR_ROLE,
            Self::Reader => READER_ROLE,
        }
    }
}

impl fmt::Display for Principal {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Camera(name) => write!(formatter, "{CAMERA_ROLE} {name:?}"),
            _ => write!(formatter, "the {}", self.get_role()),
        }
    }
}
