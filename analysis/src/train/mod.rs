//! Training of forecast models.
