//! TLS to Postgres that trusts only the authorities that were asked for.

use std::{fmt::Display, sync::Arc};

use rustls::{
    ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};
use sqlx::postgres::PgSslMode;

use crate::Error;

/// Who may have signed the server's certificate.
pub(super) enum Roots {
    /// Only those in `sslrootcert`.
    File(String),
    /// Those that this machine trusts.
    System,
    /// Those, and the public authorities, of which a container may have no list.
    Public,
}

pub(super) struct Tls {
    pub config: Arc<ClientConfig>,
    /// Whether a server that offers no TLS is refused.
    pub is_required: bool,
}

impl Tls {
    /// `None` for no TLS. `certificate` and `key` are the client's own.
    pub fn new(
        mode: PgSslMode,
        roots: Option<Roots>,
        certificate: Option<String>,
        key: Option<String>,
    ) -> Result<Option<Self>, Error> {
        if matches!(mode, PgSslMode::Disable) {
            return Ok(None);
        }
        #[allow(deprecated, reason = "ring is the only provider in the build")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let verifier = Verifier {
            trusted: roots.map(Trusted::load).transpose()?,
            checks_name: matches!(mode, PgSslMode::VerifyFull),
            algorithms: provider.signature_verification_algorithms,
        };
        let builder = ClientConfig::builder_with_provider(provider);
        let builder = builder.with_safe_default_protocol_versions();
        let builder = builder.map_err(Error::invalid)?.dangerous();
        let builder = builder.with_custom_certificate_verifier(Arc::new(verifier));
        let config = match (certificate, key) {
            (None, None) => builder.with_no_client_auth(),
            (Some(certificate), Some(key)) => {
                let chain = read_pem("sslcert", &certificate)?;
                let key = read_pem::<PrivateKeyDer>("sslkey", &key)?.remove(0);
                let config = builder.with_client_auth_cert(chain, key);
                config.map_err(|cause| unusable("sslcert", &cause))?
            }
            _ => {
                return Err(Error::invalid(
                    "give the database's sslcert and sslkey together",
                ));
            }
        };
        Ok(Some(Self {
            config: Arc::new(config),
            is_required: !matches!(mode, PgSslMode::Allow | PgSslMode::Prefer),
        }))
    }
}

fn unusable(setting: &str, cause: &dyn Display) -> Error {
    Error::Invalid(format!(
        "cannot use the database's {setting} ({cause}); expected a PEM file"
    ))
}

/// At least one item. `source` is a path or, as the driver allows, the PEM text itself.
fn read_pem<T: PemObject>(setting: &str, source: &str) -> Result<Vec<T>, Error> {
    let items: Result<Vec<T>, _> = match source.contains("-----BEGIN") {
        true => T::pem_slice_iter(source.as_bytes()).collect(),
        false => T::pem_file_iter(source).and_then(Iterator::collect),
    };
    match items {
        Ok(items) if items.is_empty() => Err(unusable(setting, &"it holds no such item")),
        items => items.map_err(|cause| unusable(setting, &cause)),
    }
}

#[derive(Debug)]
struct Trusted {
    roots: RootCertStore,
    /// The certificates in `sslrootcert`.
    listed: Vec<CertificateDer<'static>>,
}

impl Trusted {
    fn load(source: Roots) -> Result<Self, Error> {
        let (mut roots, mut listed) = (RootCertStore::empty(), Vec::new());
        if let Roots::File(path) = &source {
            listed = read_pem("sslrootcert", path)?;
            roots.add_parsable_certificates(listed.iter().cloned());
        } else {
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        }
        if matches!(source, Roots::Public) {
            roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned());
        }
        Ok(Self { roots, listed })
    }
}

#[derive(Debug)]
struct Verifier {
    /// `None` accepts any certificate, as `sslmode=require` does.
    trusted: Option<Trusted>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(Trusted { roots, listed }) = &self.trusted else {
            return Ok(ServerCertVerified::assertion());
        };
        let (parsed, all) = (ParsedCertificate::try_from(own)?, self.algorithms.all);
        match verify_server_cert_signed_by_trust_anchor(&parsed, roots, intermediates, now, all) {
            // `openssl req -x509` marks a self-signed certificate as an authority, and psql takes
            // it if it is listed. This error comes only after the dates have been checked.
            Err(error)
                if listed.contains(own) && error.to_string().contains("CaUsedAsEndEntity") => {}
            outcome => outcome?,
        }
        if self.checks_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
