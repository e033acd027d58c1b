//! The spool, ingest, the Postgres writer, queries and the private database.
