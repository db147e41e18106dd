//! Issues credentials. No existing file is overwritten, so a key that is in use cannot be lost.

use std::{
    fs::DirBuilder,
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use rand::distr::{Alphanumeric, SampleString};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, date_time_ymd,
};
use tempfile::NamedTempFile;
use tokio_rustls::rustls::pki_types::CertificateDer;

use super::{
    credentials::Credentials,
    error::CredentialsError,
    pem::{find_last_certificate, parse_certificates},
    principal::Principal,
};

/// Contains the authority's private key, followed by its certificate.
const AUTHORITY_FILE_NAME: &str = "authority.pem";
const MAP_TOKEN_FILE_NAME: &str = "map.token";
/// 32 alphanumeric characters have about 190 bits of entropy.
const MAP_TOKEN_LENGTH: usize = 32;

/// Signs the certificates of one site.
pub struct CertificateAuthority {
    directory: PathBuf,
    issuer: Issuer<'static, KeyPair>,
    certificate: CertificateDer<'static>,
    certificate_pem: String,
}

#[derive(Debug)]
pub struct IssuedCredentials {
    pub credentials: Credentials,
    pub path: PathBuf,
    /// False if the key file already existed.
    pub is_new: bool,
}

impl CertificateAuthority {
    /// Opens the authority in `directory`. Creates the directory and the authority if they do not exist.
    pub fn open_or_create(directory: &Path) -> Result<Self, CredentialsError> {
        (DirBuilder::new().recursive(true).mode(0o700).create(directory))
            .map_err(|cause| CredentialsError::Create { path: directory.to_owned(), cause })?;
        let path = directory.join(AUTHORITY_FILE_NAME);
        if !path.exists() {
            // Principals with keys from a lost authority would reject every key from a new one.
            let coordinator_key_path = Principal::Coordinator.resolve_credentials_path(directory);
            if coordinator_key_path.exists() {
                return Err(CredentialsError::AuthorityMismatch(coordinator_key_path));
            }
            create_secret_file(&path, &generate_authority_pem()?)?;
        }
        let pem = fs_err::read_to_string(&path).map_err(CredentialsError::Read)?;
        Self::from_pem(directory, &pem).ok_or(CredentialsError::Malformed(path))
    }

    /// Returns the credentials of `principal`. Creates its key file if it does not exist.
    pub fn issue_credentials(&self, principal: &Principal) -> Result<IssuedCredentials, CredentialsError> {
        let path = principal.resolve_credentials_path(&self.directory);
        let is_new = !path.exists();
        if is_new {
            create_secret_file(&path, &self.generate_credentials_pem(principal)?)?;
        }
        let credentials = Credentials::read_for_principal(principal, &path)?;
        if *credentials.get_authority_certificate() != self.certificate {
            return Err(CredentialsError::AuthorityMismatch(path));
        }
        Ok(IssuedCredentials { credentials, path, is_new })
    }

    /// The access token for a map that is served on a non-loopback address. It is stored in the key directory.
    pub fn get_or_create_map_token(&self) -> Result<String, CredentialsError> {
        let path = self.directory.join(MAP_TOKEN_FILE_NAME);
        if !path.exists() {
            create_secret_file(&path, &Alphanumeric.sample_string(&mut rand::rng(), MAP_TOKEN_LENGTH))?;
        }
        fs_err::read_to_string(&path).map_err(CredentialsError::Read)
    }

    fn from_pem(directory: &Path, pem: &str) -> Option<Self> {
        let certificate_pem = find_last_certificate(pem).to_owned();
        let certificate = parse_certificates(pem)?.pop()?;
        let issuer = Issuer::from_ca_cert_der(&certificate, KeyPair::from_pem(pem).ok()?).ok()?;
        Some(Self { directory: directory.to_owned(), issuer, certificate, certificate_pem })
    }

    fn generate_credentials_pem(&self, principal: &Principal) -> Result<String, rcgen::Error> {
        let mut parameters =
            build_certificate_parameters(principal.build_subject(), vec![principal.get_server_name()])?;
        parameters.use_authority_key_identifier_extension = true;
        parameters.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        parameters.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
        if *principal != Principal::Reader {
            parameters.extended_key_usages.push(ExtendedKeyUsagePurpose::ServerAuth);
        }
        let key_pair = generate_key_pair()?;
        Ok(key_pair.serialize_pem() + &parameters.signed_by(&key_pair, &self.issuer)?.pem() + &self.certificate_pem)
    }
}

fn generate_authority_pem() -> Result<String, rcgen::Error> {
    let mut subject = DistinguishedName::new();
    subject.push(DnType::CommonName, "Crossview site authority");
    let mut parameters = build_certificate_parameters(subject, Vec::new())?;
    parameters.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    parameters.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let key_pair = generate_key_pair()?;
    Ok(key_pair.serialize_pem() + &parameters.self_signed(&key_pair)?.pem())
}

/// The certificate is valid from 1970 to 9999: a board without a battery-backed clock boots in 1970, and an unattended
/// site must not stop when a certificate expires.
fn build_certificate_parameters(
    subject: DistinguishedName,
    server_names: Vec<String>,
) -> Result<CertificateParams, rcgen::Error> {
    let mut parameters = CertificateParams::new(server_names)?;
    parameters.distinguished_name = subject;
    parameters.not_before = date_time_ymd(1970, 1, 1);
    parameters.not_after = date_time_ymd(9999, 12, 31);
    Ok(parameters)
}

fn generate_key_pair() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
}

/// Creates the file atomically, with mode 0600 from the start. Fails if `path` exists.
fn create_secret_file(path: &Path, contents: &str) -> Result<(), CredentialsError> {
    let write_file = || -> io::Result<()> {
        let mut file = NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
        file.write_all(contents.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist_noclobber(path)?;
        Ok(())
    };
    write_file().map_err(|cause| CredentialsError::Create { path: path.to_owned(), cause })
}
