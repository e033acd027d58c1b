//! Reports on experiments and on a studio's own tables.
