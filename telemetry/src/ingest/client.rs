//! The sender's side of the route, which is in a crate that needs no database.

pub(crate) use slackline_fleet::Client;
