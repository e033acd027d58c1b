//! A Postgres that holds Slackline's schema: your own, the private one, or one for a test.

use std::{fmt, path::Path, sync::Arc, time::Duration};

use slackline_fleet::{Destination, blocking, protocol::Receipt};
use slackline_rows::Record;
use sqlx::{
    AssertSqlSafe, ConnectOptions, Connection, PgConnection, PgPool,
    postgres::{PgConnectOptions, PgPoolOptions},
};

use crate::{
    Error,
    private::{self, Cluster},
    query, schema,
    store::{Store, UnknownKeys},
    upkeep,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const POOL_SIZE: u32 = 8;
/// Records that [`Database::store`] puts in one transaction.
const BATCH: usize = 10_000;

/// A handle on the database. Clones share its connections.
#[derive(Clone)]
pub struct Database {
    url: Arc<str>,
    pool: PgPool,
    store: Arc<Store>,
    cluster: Option<Arc<Cluster>>,
}

impl Database {
    /// Connects to `url` and migrates.
    pub async fn open(url: &str) -> Result<Self, Error> {
        let database = Self::unconnected(url)?;
        database.migrate().await?;
        Ok(database)
    }

    /// As [`open`](Self::open), but a database that is down is only a warning. A
    /// [`Pipeline`](slackline_fleet::Pipeline) migrates it when it is up.
    pub async fn open_lazily(url: &str) -> Result<Self, Error> {
        let database = Self::unconnected(url)?;
        match database.migrate().await {
            Ok(()) => {}
            Err(error @ (Error::Unreachable { .. } | Error::Sql(_))) => {
                tracing::warn!("going on without the database for now: {error}");
            }
            Err(error) => return Err(error),
        }
        Ok(database)
    }

    /// Starts the private cluster in `data_folder`, or joins the processes that are using it.
    /// It stops when the last of them lets go of it or dies.
    pub async fn private(data_folder: &Path) -> Result<Self, Error> {
        let folder = data_folder.join("postgres");
        let cluster = blocking(move || Cluster::join(&folder, &private::Setup::lasting())).await?;
        let cluster = Arc::new(cluster);
        drop(cluster.connect().await?.close().await);
        let mut database = Self::open(&cluster.url(private::DATABASE)).await?;
        database.cluster = Some(cluster);
        Ok(database)
    }

    /// A new, empty, migrated database for a test. All of one process share a cluster, which is
    /// deleted when the process ends.
    pub async fn temporary() -> Result<Self, Error> {
        let (cluster, name) = blocking(private::scratch).await?;
        let mut connection = cluster.connect().await?;
        let create = format!("CREATE DATABASE {name} TEMPLATE template0 STRATEGY file_copy");
        sqlx::raw_sql(AssertSqlSafe(create))
            .execute(&mut connection)
            .await?;
        connection.close().await?;
        Self::open(&cluster.url(&name)).await
    }

    fn unconnected(url: &str) -> Result<Self, Error> {
        let options = parse(url)?;
        let pool = PgPoolOptions::new()
            .max_connections(POOL_SIZE)
            .acquire_timeout(CONNECT_TIMEOUT)
            .acquire_slow_threshold(CONNECT_TIMEOUT)
            .connect_lazy_with(options.clone());
        let store = Arc::new(Store::new(options));
        Ok(Self {
            url: url.into(),
            pool,
            store,
            cluster: None,
        })
    }

    /// Brings the schema up to date, or refuses one that is newer than this version.
    pub async fn migrate(&self) -> Result<(), Error> {
        let mut connection = connect(&self.pool.connect_options()).await?;
        schema::migrate(&mut connection).await?;
        Ok(connection.close().await?)
    }

    /// Connections for queries.
    pub fn pool(&self) -> &PgPool {
        &self.pool
    }

    /// An address that `psql` and `--database-url` take. It holds the password, if one was given.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// This database as the destination of a [`Pipeline`](slackline_fleet::Pipeline), which then
    /// also does its [`upkeep`].
    pub fn destination(&self) -> impl Destination + use<> {
        // The pipeline has a runtime of its own, and a connection works only on the one that made it.
        let store = Arc::new(self.store.twin());
        DatabaseDestination(Self {
            store,
            ..self.clone()
        })
    }

    /// Stores `records` now, with no spool. After an error, call it again with the same records.
    pub async fn store(&self, records: &[Record]) -> Result<Receipt, Error> {
        let mut receipt = Receipt::default();
        for (index, batch) in records.chunks(BATCH).enumerate() {
            let stored = self.store.records(batch.to_vec()).await?;
            receipt.add(stored, index * BATCH);
        }
        Ok(receipt)
    }

    /// Folds the pending roll-ups, as a pipeline does every few seconds. This changes no figure,
    /// only how fast the views answer.
    pub async fn fold(&self) -> Result<(), Error> {
        let mut connection = connect(&self.pool.connect_options()).await?;
        upkeep::fold(&mut connection).await?;
        Ok(connection.close().await?)
    }

    /// Deletes all that is stored about a player, given by id or by pseudonym, and returns how
    /// many windows that was. Their older rows that are still on the way will be refused.
    pub async fn forget(&self, player: &str) -> Result<u64, Error> {
        let mut deleted = 0;
        for name in query::stored_names(&self.pool, player).await? {
            let forget = sqlx::query_scalar::<_, i64>("SELECT forget_player($1)").bind(name);
            deleted += forget.fetch_one(&self.pool).await? as u64;
        }
        // The pending totals now hold the player's windows, negated.
        self.fold().await?;
        Ok(deleted)
    }

    /// Closes the connections of every clone. If this was the private cluster's last user, waits
    /// until it has stopped.
    pub async fn close(self) {
        self.store.close().await;
        // A query that is stuck on a dead network must not keep the process alive.
        let _ = tokio::time::timeout(Duration::from_secs(2), self.pool.close()).await;
        if let Some(cluster) = self.cluster {
            blocking(move || cluster.leave()).await;
        }
    }

    pub(crate) fn writer(&self) -> &Arc<Store> {
        &self.store
    }
}

struct DatabaseDestination(Database);

impl Destination for DatabaseDestination {
    async fn deliver(&self, lines: Vec<u8>) -> Result<Receipt, slackline_fleet::Error> {
        let stored = self.0.store.lines(lines, UnknownKeys::Ignore).await;
        stored.map_err(|error| slackline_fleet::Error::Other(error.into()))
    }

    async fn upkeep(&self) {
        upkeep::run(&self.0.store).await;
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Database({})", place(&self.pool.connect_options()))
    }
}

pub(crate) fn parse(url: &str) -> Result<PgConnectOptions, Error> {
    const FORM: &str = "expected postgres://USER:PASSWORD@HOST:PORT/DATABASE, with any @, /, ? \
                        or # in the password percent-encoded";
    if !["postgres://", "postgresql://"]
        .iter()
        .any(|scheme| url.starts_with(scheme))
    {
        return Err(Error::Invalid(format!(
            "the database URL is not a Postgres one; {FORM}"
        )));
    }
    // Such a password would be taken for a host or a parameter's name, and those are logged.
    let (rest, fragment) = url.split_once('#').unwrap_or((url, ""));
    let parameters = rest
        .split_once('?')
        .map_or("", |(_, query)| query)
        .split('&');
    let mut names = parameters.filter_map(|parameter| parameter.split('=').next());
    if fragment.contains('@') || names.any(|name| name.contains('@')) {
        return Err(Error::Invalid(format!(
            "the database URL has an @ after its host; {FORM}"
        )));
    }
    let invalid = |cause| Error::Invalid(format!("the database URL is wrong ({cause}); {FORM}"));
    let mut options: PgConnectOptions = url.parse().map_err(invalid)?;
    if options.get_application_name().is_none() {
        options = options.application_name("slackline");
    }
    Ok(options.disable_statement_logging())
}

/// Connects once. A pool would retry until its timeout, and then not say why it failed.
pub(crate) async fn connect(options: &PgConnectOptions) -> Result<PgConnection, Error> {
    let outcome = tokio::time::timeout(CONNECT_TIMEOUT, options.connect()).await;
    let error = match outcome {
        Ok(Ok(connection)) => return Ok(connection),
        Ok(Err(error)) => error,
        Err(_) => sqlx::Error::Io(std::io::ErrorKind::TimedOut.into()),
    };
    let code = error.as_database_error().and_then(|error| error.code());
    let lasting = match &error {
        // rustls reports a bad certificate as invalid data.
        sqlx::Error::Io(cause) => cause.kind() == std::io::ErrorKind::InvalidData,
        sqlx::Error::Tls(_) | sqlx::Error::Configuration(_) => true,
        // A wrong user or password, no such database, or no right to it.
        _ => code.is_some_and(|code| code.starts_with("28") || code == "3D000" || code == "42501"),
    };
    let (address, cause) = (place(options), error);
    Err(match lasting {
        true => Error::Refused { address, cause },
        false => Error::Unreachable { address, cause },
    })
}

fn place(options: &PgConnectOptions) -> String {
    // After a bare / in the password, the host and the port may be pieces of it.
    if options
        .get_database()
        .is_some_and(|name| name.contains('@'))
    {
        return "Postgres by a URL with an @ after its host; write a password's / as %2F".into();
    }
    match options.get_socket() {
        Some(folder) => format!("Postgres at {}", folder.display()),
        None => format!("Postgres at {}:{}", options.get_host(), options.get_port()),
    }
}
