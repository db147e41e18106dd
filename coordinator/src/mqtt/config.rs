//! Turns the MQTT options into a client configuration and a topic prefix.

use std::{io, path::PathBuf, time::Duration};

use crossview_proto::tls::create_crypto_provider;
use rumqttc::{LastWill, MqttOptions, QoS, TlsConfiguration, Transport};
use tokio_rustls::rustls::{ClientConfig, RootCertStore};
use url::Url;

use super::topics::MqttTopics;

const KEEP_ALIVE: Duration = Duration::from_secs(10);
/// The protocol's maximum. With rumqttc's default of 10 kB, a tick of about 100 people would close the connection.
const MAX_PACKET_BYTES: usize = 268_435_455;

pub struct MqttPublisherOptions {
    /// `mqtt://` or `mqtts://`, then `[user@]host[:port][/prefix]`.
    pub url: String,
    pub password: Option<String>,
    /// A PEM CA certificate to trust instead of the system's root certificates.
    pub ca_path: Option<PathBuf>,
}

/// No message includes the URL, because it may contain a password.
#[derive(Debug, thiserror::Error)]
pub enum MqttConfigError {
    // The message must not show `user@`, which the redaction of credentials in URLs would remove.
    #[error("expected mqtt://host[:port][/prefix], or mqtts:// for TLS, with an optional user name before the host")]
    InvalidUrl,
    #[error("other users can read a password in the URL; put it in a variable or file (see --mqtt-password-file)")]
    PasswordInUrl,
    #[error("a password is set, but the URL has no user name")]
    PasswordWithoutUser,
    #[error("the topic prefix must not contain #, + or $")]
    InvalidTopicPrefix,
    #[error("--mqtt-ca requires an mqtts:// URL")]
    CaWithoutTls,
    #[error(transparent)]
    UnreadableCa(io::Error),
    #[error("no system root certificates found; install ca-certificates, or set --mqtt-ca")]
    NoRootCertificates,
}

/// Validates `options`. `site_name` determines the topic prefix if the URL has no path.
pub fn build_client_config(
    options: MqttPublisherOptions,
    site_name: &str,
) -> Result<(MqttOptions, MqttTopics), MqttConfigError> {
    let url = Url::parse(&options.url).map_err(|_| MqttConfigError::InvalidUrl)?;
    url.password().is_none().ok_or(MqttConfigError::PasswordInUrl)?;
    let (transport, default_port) = match (url.scheme(), options.ca_path) {
        ("mqtt", None) => (Transport::Tcp, 1883),
        ("mqtt", Some(_)) => return Err(MqttConfigError::CaWithoutTls),
        ("mqtts", None) => (Transport::Tls(load_system_roots()?), 8883),
        ("mqtts", Some(ca_path)) => (Transport::Tls(load_ca_file(ca_path)?), 8883),
        _ => return Err(MqttConfigError::InvalidUrl),
    };
    if url.fragment().is_some() || url.path().contains(['+', '$']) {
        return Err(MqttConfigError::InvalidTopicPrefix);
    }
    let topics = MqttTopics::new(site_name, decode_url_component(url.path()).trim_matches('/'));
    let host = url.host_str().ok_or(MqttConfigError::InvalidUrl)?;
    let mut config = MqttOptions::new(topics.device_id.clone(), host, url.port().unwrap_or(default_port));
    config.set_transport(transport).set_keep_alive(KEEP_ALIVE).set_max_packet_size(MAX_PACKET_BYTES, MAX_PACKET_BYTES);
    config.set_last_will(LastWill::new(topics.format_topic("status"), "offline", QoS::AtLeastOnce, true));
    match (url.username(), options.password) {
        ("", None) => {}
        ("", Some(_)) => return Err(MqttConfigError::PasswordWithoutUser),
        (user, password) => _ = config.set_credentials(decode_url_component(user), password.unwrap_or_default()),
    }
    Ok((config, topics))
}

fn load_ca_file(ca_path: PathBuf) -> Result<TlsConfiguration, MqttConfigError> {
    let ca = fs_err::read(ca_path).map_err(MqttConfigError::UnreadableCa)?;
    Ok(TlsConfiguration::Simple { ca, alpn: None, client_auth: None })
}

/// Replaces rumqttc's default configuration, which panics if the system's certificate store is unreadable.
fn load_system_roots() -> Result<TlsConfiguration, MqttConfigError> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    if roots.is_empty() {
        return Err(MqttConfigError::NoRootCertificates);
    }
    let builder = ClientConfig::builder_with_provider(create_crypto_provider())
        .with_safe_default_protocol_versions()
        .expect("ring supports the default TLS versions");
    Ok(builder.with_root_certificates(roots).with_no_client_auth().into())
}

fn decode_url_component(component: &str) -> String {
    percent_encoding::percent_decode_str(component).decode_utf8_lossy().into_owned()
}
