//! Watches an experiment file. That has a thread of its own, so that a mount which hangs does not
//! hold up the changes that come from the source.

use std::{path::Path, thread, time::Duration};

use slackline_experiments::Config;
use tokio::sync::watch;
use tracing::warn;

use super::source::read_experiments;
use crate::{Error, ModelFiles, PathContext};

/// The file with its models: as it is now, and after each good edit. The thread ends with the
/// receiver.
pub(super) fn watch_file(
    path: &Path,
    interval: Duration,
) -> Result<watch::Receiver<Config>, Error> {
    let (mut models, first) = (ModelFiles::beside(path), read_experiments(path)?);
    let (sender, mut receiver) = watch::channel(models.load(first.clone())?);
    receiver.mark_changed();
    let file = path.to_owned();
    let watch = move || {
        let (mut last_read, mut is_sent, mut last_refusal) = (Ok(first), true, None);
        while !sender.is_closed() {
            thread::sleep(interval);
            let read = read_experiments(&file).map_err(|error| error.to_string());
            // Acts only on what two reads in a row agree on: an editor may be halfway through
            // saving, and half a file would stop the experiments in the other half.
            if read != last_read {
                (last_read, is_sent, last_refusal) = (read, false, None);
            } else if !is_sent {
                // A refused file is tried again, since its model may be copied in after it.
                match read.and_then(|it| models.load(it).map_err(|error| error.to_string())) {
                    Ok(config) => is_sent = sender.send(config).is_ok(),
                    Err(refusal) if last_refusal.as_ref() == Some(&refusal) => {}
                    Err(refusal) => {
                        warn!("{refusal}; the running configuration stays");
                        last_refusal = Some(refusal);
                    }
                }
            }
        }
    };
    let thread = thread::Builder::new().name("slackline-file".into());
    thread.spawn(watch).at("start a thread for", path)?;
    Ok(receiver)
}
