//! A listening socket, and what keeps its traffic from being read on the network.

use std::{io, net::SocketAddr, sync::Arc};

use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use tokio_util::either::Either;

/// How a listener protects the tokens and ids that pass through it.
///
/// ```
/// use slackline_http::Security;
///
/// assert!(Security::default().check("127.0.0.1:7500".parse()?).is_ok());
/// assert!(Security::default().check("0.0.0.0:7500".parse()?).is_err());
/// # Ok::<(), std::net::AddrParseError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub enum Security {
    /// Plain HTTP, and therefore only on loopback.
    #[default]
    Loopback,
    /// Plain HTTP on any address, because the operator asked for it.
    Cleartext,
    /// HTTPS. [`Security::tls`] makes it.
    Tls(Arc<ServerConfig>),
}

/// An address that other machines can reach, with neither TLS nor `--allow-cleartext`.
#[derive(Debug, thiserror::Error)]
#[error(
    "on {0}, tokens and players' ids would cross the network in clear; add --tls-cert FILE and \
     --tls-key FILE, or listen on 127.0.0.1. Behind a TLS proxy or on a network that you trust, \
     add --allow-cleartext or set SLACKLINE_ALLOW_CLEARTEXT=1"
)]
pub struct InClear(SocketAddr);

/// Why a certificate and a key cannot serve TLS. It never quotes the key.
#[derive(Debug, thiserror::Error)]
pub enum BadCertificate {
    /// The certificate's file is empty, damaged or in another format.
    #[error("expected PEM certificates (`BEGIN CERTIFICATE`), with the server's own first")]
    NoCertificate,
    /// The same of the key's file, or the key has a passphrase.
    #[error(
        "expected a PEM key (`BEGIN PRIVATE KEY`) with no passphrase; `openssl pkey` makes one"
    )]
    NoKey,
    /// The key belongs to another certificate.
    #[error("the key is not that of the first certificate")]
    Mismatch,
    /// TLS cannot use them, as with an RSA key of under 2,048 bits.
    #[error("TLS cannot use them ({0}); it takes X.509 version 3 with RSA, ECDSA or Ed25519")]
    Unusable(rustls::Error),
}

impl Security {
    /// HTTPS with a certificate chain and its key, both as the bytes of a PEM file.
    ///
    /// # Errors
    ///
    /// If either is missing from its file, or they do not belong together.
    pub fn tls(chain: &[u8], key: &[u8]) -> Result<Self, BadCertificate> {
        let [chain, key] = [chain, key].map(|file| encoding_rs::UTF_8.decode(file).0);
        let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(chain.as_bytes()).collect();
        let chain = chain.ok().filter(|chain| !chain.is_empty());
        let chain = chain.ok_or(BadCertificate::NoCertificate)?;
        let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).or(Err(BadCertificate::NoKey))?;
        #[allow(deprecated, reason = "ring is built already; aws-lc is a long C build")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .and_then(|config| config.with_no_client_auth().with_single_cert(chain, key));
        match config {
            Ok(config) => Ok(Self::Tls(Arc::new(config))),
            Err(rustls::Error::InconsistentKeys(_)) => Err(BadCertificate::Mismatch),
            Err(cause) => Err(BadCertificate::Unusable(cause)),
        }
    }

    /// Whether a listener may be on `address`. Ask before binding it.
    ///
    /// # Errors
    ///
    /// If this is [`Loopback`](Self::Loopback), and `address` is not.
    pub fn check(&self, address: SocketAddr) -> Result<(), InClear> {
        match self {
            Self::Loopback if !address.ip().to_canonical().is_loopback() => Err(InClear(address)),
            _ => Ok(()),
        }
    }

    /// The URL of a listener on `address`, with no path.
    pub fn url(&self, address: SocketAddr) -> String {
        match self {
            Self::Tls(_) => format!("https://{address}"),
            _ => format!("http://{address}"),
        }
    }

    /// Does the handshake, if there is one.
    pub(crate) async fn protect(
        &self,
        stream: TcpStream,
    ) -> io::Result<Either<TcpStream, Box<TlsStream<TcpStream>>>> {
        let Self::Tls(config) = self else {
            return Ok(Either::Left(stream));
        };
        // TLS writes several small records in a row, and each would wait for an ack.
        stream.set_nodelay(true)?;
        let stream = TlsAcceptor::from(config.clone()).accept(stream).await?;
        Ok(Either::Right(Box::new(stream)))
    }
}

/// What [`serve`](crate::serve) listens on. A bare socket converts to one for loopback only.
#[derive(Debug)]
pub struct Listener {
    /// A bound socket.
    pub socket: TcpListener,
    /// How its connections are protected.
    pub security: Security,
}

impl From<TcpListener> for Listener {
    fn from(socket: TcpListener) -> Self {
        let security = Security::default();
        Self { socket, security }
    }
}

impl Listener {
    /// Its URL, with no path.
    ///
    /// # Errors
    ///
    /// If the system cannot say where the socket is bound, or its security does not allow that.
    pub fn url(&self) -> io::Result<String> {
        let address = self.socket.local_addr()?;
        self.security.check(address).map_err(io::Error::other)?;
        Ok(self.security.url(address))
    }
}
