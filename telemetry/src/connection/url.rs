//! Reads a database URL as psql does, but never less strictly.

use std::{env, net::IpAddr};

use percent_encoding::percent_decode_str;
use sqlx::{
    ConnectOptions,
    postgres::{PgConnectOptions, PgSslMode},
};

use super::{
    tls::{Roots, Tls},
    tunnel::{Host, Route},
};
use crate::Error;

/// What psql would enforce and the driver would ignore: a parameter, its variable, the values that
/// ask for nothing more than we do, and the fix.
#[rustfmt::skip]
const UNSUPPORTED: &[(&str, &str, &[&str], &str)] = &[
    ("channel_binding", "PGCHANNELBINDING", &["prefer", "disable"], "use sslmode=verify-full in its place, which also shuts out a man in the middle"),
    ("gssencmode", "PGGSSENCMODE", &["prefer", "disable"], "use sslmode=verify-full in its place"),
    ("require_auth", "PGREQUIREAUTH", &[], "use sslmode=verify-full in its place"),
    ("requirepeer", "PGREQUIREPEER", &[], "leave it out"),
    ("sslcrl", "PGSSLCRL", &[], "leave it out"),
    ("sslcrldir", "PGSSLCRLDIR", &[], "leave it out"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION", &["TLSv1", "TLSv1.1", "TLSv1.2"], "require TLS 1.3 on the server"),
    ("service", "", &[], "put the service's settings in the URL"),
    ("target_session_attrs", "", &["any", "read-write", "primary"], "of several hosts the primary is used, so name a standby alone"),
];
/// Parameters that may hold lists, which the driver cannot read.
const LISTS: [&str; 3] = ["host", "hostaddr", "port"];

/// The driver's options, and a route if the driver cannot reach the database as the URL asks.
pub(super) fn parse(text: &str) -> Result<(PgConnectOptions, Option<Route>), Error> {
    let url = Url::split(text)?;
    url.refuse_what_would_be_ignored()?;
    let parsed = url.for_driver().parse::<PgConnectOptions>();
    let mut options = parsed.map_err(|cause| invalid(&format!("is wrong ({cause})")))?;
    if options.get_application_name().is_none() {
        options = options.application_name("slackline");
    }
    // PgBouncer refuses this setting, and Postgres sends exact floats without it.
    options = options.extra_float_digits(None).disable_statement_logging();

    let hosts = url.hosts(&options)?;
    if options.get_socket().is_some() || hosts.iter().any(|host| host.name.starts_with('/')) {
        return match hosts.len() {
            1 => Ok((options.ssl_mode(PgSslMode::Disable), None)),
            _ => Err(invalid("has a socket among several hosts")),
        };
    }
    let (mode, roots) = url.security(&hosts)?;
    options = options.ssl_mode(mode);
    if hosts.len() == 1 && roots.is_none() {
        return Ok((options, None));
    }
    // After a bare / in the password, the hosts may be pieces of it, and the route's errors name them.
    if hosts.len() > 1 && url.path.contains('@') {
        return Err(invalid("has an @ after its host"));
    }
    let certificate = url.setting(&["sslcert", "ssl-cert"], "PGSSLCERT");
    let key = url.setting(&["sslkey", "ssl-key"], "PGSSLKEY");
    let tls = Tls::new(mode, roots, certificate, key)?;
    Ok((options, Some(Route { hosts, tls })))
}

fn invalid(problem: &str) -> Error {
    Error::Invalid(format!(
        "the database URL {problem}; expected postgres://USER:PASSWORD@HOST:PORT/DATABASE, \
         with any @, /, ? or # in the password percent-encoded"
    ))
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// The pieces of a URL, still encoded.
struct Url<'a> {
    /// `USER:PASSWORD@`, or nothing.
    login: &'a str,
    hosts: &'a str,
    path: &'a str,
    parameters: Vec<(&'a str, &'a str)>,
}

impl<'a> Url<'a> {
    fn split(text: &'a str) -> Result<Self, Error> {
        let Some(("postgres" | "postgresql", rest)) = text.split_once("://") else {
            return Err(invalid("is not a Postgres one"));
        };
        let (rest, fragment) = rest.split_once('#').unwrap_or((rest, ""));
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let pairs = query.split('&').filter(|pair| !pair.is_empty());
        let parameters: Vec<_> = pairs
            .map(|it| it.split_once('=').unwrap_or((it, "")))
            .collect();
        // Such a password would be taken for a host or a parameter's name, and those are logged.
        if fragment.contains('@') || parameters.iter().any(|(name, _)| name.contains('@')) {
            return Err(invalid("has an @ after its host"));
        }
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let (login, hosts) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
        Ok(Self {
            login,
            hosts,
            path,
            parameters,
        })
    }

    /// The last parameter with one of `names`, or else the environment's `variable`.
    fn setting(&self, names: &[&str], variable: &str) -> Option<String> {
        let given = self.parameters.iter().rfind(|it| names.contains(&it.0));
        let value = given
            .map(|it| decode(it.1))
            .or_else(|| env::var(variable).ok());
        value.filter(|value| !value.is_empty())
    }

    fn refuse_what_would_be_ignored(&self) -> Result<(), Error> {
        for &(name, variable, harmless, fix) in UNSUPPORTED {
            let value = self.setting(&[name], variable);
            if value.is_some_and(|value| !harmless.contains(&value.as_str())) {
                return Err(Error::Invalid(format!(
                    "the database's settings ask for a `{name}` that Slackline cannot give; {fix}"
                )));
            }
        }
        let cache = self.setting(&["statement-cache-capacity"], "");
        if cache.is_some_and(|size| size.parse() == Ok(0_usize)) {
            return Err(Error::invalid(
                "statement-cache-capacity=0 can run other clients' statements behind a pooler; \
                 take it out of the database URL",
            ));
        }
        Ok(())
    }

    /// With the first of each list, and without the parameters that the driver would warn of.
    fn for_driver(&self) -> String {
        let first = |list: &'a str| list.split(',').next().unwrap_or(list);
        let pairs = self.parameters.iter();
        let pairs = pairs.filter(|it| UNSUPPORTED.iter().all(|known| known.0 != it.0));
        let query = Vec::from_iter(pairs.map(|&(name, value)| match LISTS.contains(&name) {
            true => format!("{name}={}", first(value)),
            false => format!("{name}={value}"),
        }));
        let Self { login, path, .. } = self;
        format!(
            "postgres://{login}{}{path}?{}",
            first(self.hosts),
            query.join("&")
        )
    }

    /// `options` has the first host, and whatever the environment adds.
    fn hosts(&self, options: &PgConnectOptions) -> Result<Vec<Host>, Error> {
        let list = |text: String| Vec::from_iter(text.split(',').map(str::to_owned));
        let (mut names, mut ports): (Vec<_>, Vec<_>) = (self.hosts.split(','))
            .map(|host| match host.rsplit_once(':') {
                Some((name, port)) if !port.ends_with(']') => (decode(name), port.to_owned()),
                _ => (decode(host), String::new()),
            })
            .unzip();
        if let Some(given) = self.setting(&["host"], "") {
            names = list(given);
        } else if self.hosts.is_empty() {
            names = list(options.get_host().to_owned());
        }
        ports = self.setting(&["port"], "").map_or(ports, list);
        let addresses = self.setting(&["hostaddr"], "PGHOSTADDR").map(list);
        let host = |(index, name): (usize, &String)| {
            let port = match ports.get(index).unwrap_or(&ports[0]).as_str() {
                "" if ports.len() == 1 => options.get_port(),
                "" => 5432,
                port => port.parse().ok()?,
            };
            let address = match &addresses {
                Some(addresses) => Some(addresses.get(index)?.parse::<IpAddr>().ok()?),
                None => None,
            };
            let name = name.trim_matches(['[', ']']).to_owned();
            Some(Host {
                name,
                address,
                port,
            })
        };
        let hosts: Option<_> = names.iter().enumerate().map(host).collect();
        hosts.ok_or_else(|| invalid("has a wrong port or hostaddr among its hosts"))
    }

    /// Whether TLS is needed, and who must have signed the certificate, if anyone.
    fn security(&self, hosts: &[Host]) -> Result<(PgSslMode, Option<Roots>), Error> {
        use PgSslMode::{Disable, Prefer, VerifyCa, VerifyFull};
        let mode = match self.setting(&["sslmode", "ssl-mode"], "PGSSLMODE") {
            Some(mode) => mode.parse().map_err(Error::invalid)?,
            None if hosts.iter().all(Host::is_local) => Prefer,
            None => VerifyFull,
        };
        let given = self.setting(&["sslrootcert", "ssl-root-cert", "ssl-ca"], "PGSSLROOTCERT");
        let usual = env::home_dir().map(|home| home.join(".postgresql/root.crt"));
        let usual = usual
            .filter(|path| path.exists())
            .map(|it| it.display().to_string());
        // Anyone can have a public authority sign for a name of their own, so there the name counts.
        Ok(match (mode, given.or(usual)) {
            (Disable, _) => (Disable, None),
            (_, Some(roots)) if roots == "system" => (VerifyFull, Some(Roots::System)),
            (mode, Some(file)) => (mode, Some(Roots::File(file))),
            (VerifyCa | VerifyFull, None) => (VerifyFull, Some(Roots::Public)),
            (mode, None) => (mode, None),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hosts(url: &str) -> Vec<String> {
        let route = parse(url).unwrap().1.unwrap();
        route.hosts.iter().map(Host::to_string).collect()
    }

    #[test]
    fn several_hosts_are_read_in_each_of_their_spellings() {
        for url in [
            "postgres://ann:p,w@a:1,[::1]:2/db",
            "postgres:///db?host=a,::1&port=1,2",
        ] {
            assert_eq!(hosts(url), ["a:1", "::1:2"], "{url}");
        }
        assert_eq!(hosts("postgres://a:1,b/db"), ["a:1", "b:5432"]);
        assert_eq!(hosts("postgres:///db?host=a,b&port=7"), ["a:7", "b:7"]);
        let error = parse("postgres://ann:12,hunter/2@host/db").err().unwrap();
        assert!(!error.to_string().contains("hunter"), "{error}");
    }

    #[test]
    fn only_this_machine_is_trusted_without_a_certificate() {
        for (host, is_checked) in [
            ("localhost/db", false),
            ("127.0.0.2/db", false),
            ("[::1]/db", false),
            ("%2Ftmp/db", false),
            ("db.example/db?sslmode=require", false),
            ("db.example/db", true),
            ("localhost.example/db", true),
            ("192.0.2.1/db", true),
            ("localhost/db?host=db.example", true),
            ("localhost/db?hostaddr=192.0.2.1", true),
            ("localhost,db.example/db", true),
            ("localhost/db?sslmode=verify-ca", true),
        ] {
            let mode = parse(&format!("postgres://{host}"))
                .unwrap()
                .0
                .get_ssl_mode();
            assert_eq!(matches!(mode, PgSslMode::VerifyFull), is_checked, "{host}");
        }
    }
}
