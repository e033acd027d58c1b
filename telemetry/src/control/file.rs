//! SHIM: use slackline_fleet::read_experiments, and delete this file.

/// Reads and checks an experiment file.
pub fn read_file(path: &std::path::Path) -> Result<slackline_experiments::Config, super::Error> {
    slackline_fleet::read_experiments(path).map_err(|why| super::Error::Refused(why.to_string()))
}
