//! A Postgres that holds Slackline's schema: your own, the private one, or one for a test.

use std::{fmt, path::Path, sync::Arc, time::Duration};

use slackline_fleet::{Destination, blocking, protocol::Receipt};
use slackline_rows::Record;
use sqlx::{AssertSqlSafe, Connection, Executor, PgPool};

use crate::{
    Error, connection,
    control::Store,
    private::{self, Cluster, Setup},
    query,
    schema::{self, Migrate},
    upkeep,
    writer::{Input, UnknownKeys, Writer, fold},
};

/// Records that [`Database::store`] puts in one transaction.
const BATCH: usize = 10_000;

/// A handle on the database. Clones share its connections.
#[derive(Clone)]
pub struct Database {
    url: Arc<str>,
    pool: PgPool,
    pub(crate) writer: Arc<Writer>,
    cluster: Option<Arc<Cluster>>,
}

impl Database {
    /// Connects to `url` and brings the schema up to date.
    ///
    /// # Errors
    ///
    /// If the URL is wrong, the database does not answer, or its schema is newer than this version.
    pub async fn open(url: &str) -> Result<Self, Error> {
        Self::open_with(url, Migrate::Always).await
    }

    /// Connects to `url`, and changes the schema only as `migrate` allows.
    ///
    /// # Errors
    ///
    /// As [`open`](Self::open), and if the schema is older than this version and stays so.
    pub async fn open_with(url: &str, migrate: Migrate) -> Result<Self, Error> {
        let database = Self::unconnected(url)?;
        let mut connection = connection::connect(&database.pool.connect_options()).await?;
        schema::prepare(&mut connection, migrate).await?;
        connection.close().await?;
        Ok(database)
    }

    /// As [`open`](Self::open), but a database that is down is only a warning. A
    /// [`Pipeline`](slackline_fleet::Pipeline) migrates it when it is up.
    pub async fn open_lazily(url: &str) -> Result<Self, Error> {
        match Self::open(url).await {
            Err(error @ (Error::Unreachable { .. } | Error::Sql(_) | Error::Blocked(_))) => {
                tracing::warn!("going on without the database for now: {error}");
                Self::unconnected(url)
            }
            opened => opened,
        }
    }

    /// Starts the private cluster in `data_folder`, or joins the processes that are using it.
    /// It stops when the last of them lets go of it or dies.
    ///
    /// # Errors
    ///
    /// If the folder cannot be used, no suitable Postgres is found, or it does not start.
    pub async fn private(data_folder: &Path) -> Result<Self, Error> {
        let folder = data_folder.join("postgres");
        let cluster = blocking(move || Cluster::join(&folder, &Setup::from_env())).await?;
        drop(cluster.connect().await?.close().await);
        let mut database = Self::open(&cluster.url(private::DATABASE)).await?;
        database.cluster = Some(Arc::new(cluster));
        Ok(database)
    }

    /// A new, empty, migrated database for a test. All of one process share a cluster, which is
    /// deleted when the process ends.
    pub async fn temporary() -> Result<Self, Error> {
        let (cluster, name) = blocking(private::scratch).await?;
        let mut connection = cluster.connect().await?;
        let create = format!("CREATE DATABASE {name} TEMPLATE template0 STRATEGY file_copy");
        connection.execute(AssertSqlSafe(create)).await?;
        connection.close().await?;
        Self::open(&cluster.url(&name)).await
    }

    fn unconnected(url: &str) -> Result<Self, Error> {
        let pool = connection::pool(url)?;
        Ok(Self {
            url: url.into(),
            writer: Writer::new(pool.connect_options()),
            pool,
            cluster: None,
        })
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
        let mut database = self.clone();
        // The pipeline has a runtime of its own, and a connection works only on the one that made it.
        database.writer = Writer::new(self.pool.connect_options());
        DatabaseDestination(database)
    }

    /// Stores `records` now, with no spool. After an error, call it again with the same records.
    pub async fn store(&self, records: &[Record]) -> Result<Receipt, Error> {
        let mut receipt = Receipt::default();
        for (index, batch) in records.chunks(BATCH).enumerate() {
            let stored = self.writer.store(Input::Records(batch.to_vec())).await?;
            receipt.add(stored, index * BATCH);
        }
        Ok(receipt)
    }

    /// Folds the pending roll-ups, as a pipeline does every few seconds. This changes no figure,
    /// only how fast the views answer.
    pub async fn fold(&self) -> Result<(), Error> {
        while fold(&self.pool, || false).await? {}
        Ok(())
    }

    /// Stores the records that were set aside only for their time, such as those that seemed to be
    /// ahead of a writer whose clock was behind. Returns how many have left `set_aside`.
    ///
    /// # Errors
    /// If the database fails. Call it again; nothing is stored twice.
    pub async fn reload(&self) -> Result<u64, Error> {
        self.writer.reload(&self.pool).await
    }

    /// Deletes all that is stored about a player, given by id or by pseudonym, and returns how
    /// many windows that was. Their older rows that are still on the way will be refused.
    pub async fn forget(&self, player: &str) -> Result<u64, Error> {
        let forget = "SELECT coalesce(sum(forget_player(name)), 0)::bigint FROM unnest($1) name";
        Store::new(self.pool.clone()).forget(player).await?;
        let names = query::stored_names(&self.pool, player).await?;
        let forget = sqlx::query_scalar(forget).bind(names);
        let deleted: i64 = forget.fetch_one(&self.pool).await?;
        // The pending totals now hold the player's windows, negated.
        self.fold().await?;
        Ok(deleted as u64)
    }

    /// Closes the connections of every clone. If this was the private cluster's last user, waits
    /// until it has stopped.
    pub async fn close(self) {
        self.writer.close().await;
        // A query that is stuck on a dead network must not keep the process alive.
        let _ = tokio::time::timeout(Duration::from_secs(2), self.pool.close()).await;
        if let Some(cluster) = self.cluster {
            blocking(move || cluster.leave()).await;
        }
    }
}

struct DatabaseDestination(Database);

impl Destination for DatabaseDestination {
    async fn deliver(&self, lines: Vec<u8>) -> Result<Receipt, slackline_fleet::Error> {
        let input = Input::Lines(lines, UnknownKeys::Ignore);
        let stored = self.0.writer.store(input).await;
        stored.map_err(|error| slackline_fleet::Error::Other(error.into()))
    }

    fn addresses(&self) -> Vec<String> {
        let options = self.0.pool.connect_options();
        let name = options.get_database().unwrap_or(options.get_username());
        // A name with an @ may hold a piece of the password. The settings may choose a schema.
        let name = if name.contains('@') { "" } else { name };
        let settings = options.get_options().unwrap_or_default();
        let address = format!("{}/{name} {settings}", connection::address(&options));
        vec![address.trim_end().to_owned()]
    }

    async fn upkeep(&self) {
        upkeep::run(&self.0.writer, &self.0.pool).await;
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&connection::address(&self.pool.connect_options()))
    }
}
