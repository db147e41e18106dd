//! The errors of `crossview deploy`.

use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum DeployError {
    #[error(transparent)]
    Site(#[from] crossview_site::SiteError),
    #[error(transparent)]
    Credentials(#[from] crossview_proto::keys::CredentialsError),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("{} exists and was not written by `crossview deploy`; choose another --out", .0.display())]
    UnmanagedFile(PathBuf),
    #[error("{}: the containers' user cannot read it; allow that with chmod -R o+rX", .0.display())]
    NotWorldReadable(PathBuf),
    #[error("camera {camera:?}: {cause}")]
    Camera { camera: String, cause: CameraError },
    #[error("the site file and its floor plan take {0} bytes, but a ConfigMap holds 1 MiB; use a smaller image")]
    ConfigMapTooLarge(usize),
}

/// The reason why a camera cannot run in a container.
#[derive(Debug, thiserror::Error)]
pub enum CameraError {
    #[error("its detections come from standard input, which a node in a container does not have")]
    StdinDetections,
    #[error("it has neither a source nor detections")]
    NoInput,
    #[error("the UDP packets of its stream would not reach a container; use rtsp:// instead")]
    UdpStream,
    #[error(
        "the password in its URL's path or query would not stay secret; replace it with {{password}}, and give the \
         camera a password_file"
    )]
    PasswordInPath,
    #[error(transparent)]
    PasswordFile(#[from] crossview_site::PasswordFileError),
    #[error("Docker accepts no colon in a device path; use the device's name in /dev/v4l/by-id")]
    ColonInDevicePath,
    #[error("its source must be a stream over TCP, with a host and a port")]
    NotTcpStream,
    #[error("its files or its device are on one machine; name that with --pin CAMERA=MACHINE")]
    Unpinned,
    #[error(transparent)]
    Mount(Box<DeployError>),
}
