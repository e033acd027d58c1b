//! Writes recordings to a folder, one file for each connection, on a thread of its own.

use std::{
    fs::{self, OpenOptions},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::mpsc::{SyncSender, sync_channel},
    thread::{self, JoinHandle},
};

use slackline_rows::{Record, Recording};

/// Chunks that can wait for a slow disk, at about 40 kB each.
const QUEUE: usize = 2_048;

/// A folder that gets each recording as a file.
pub struct RecordingFolder {
    queue: SyncSender<Recording>,
    thread: JoinHandle<()>,
    has_warned: bool,
}

impl RecordingFolder {
    /// Writing stops, with a warning, once the recordings in `folder` take `limit` bytes.
    ///
    /// # Errors
    /// If the folder cannot be made or listed, or no thread starts.
    pub fn start(folder: &Path, limit: u64) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        let is_recording =
            |entry: &fs::DirEntry| entry.path().extension() == Some("jsonl".as_ref());
        let recordings = fs::read_dir(folder)?.flatten().filter(is_recording);
        let used: u64 = recordings
            .filter_map(|entry| Some(entry.metadata().ok()?.len()))
            .sum();
        let mut folder = Folder {
            path: folder.to_owned(),
            room: limit.saturating_sub(used),
        };
        let (queue, chunks) = sync_channel(QUEUE);
        let thread = thread::Builder::new()
            .name("recordings".into())
            .spawn(move || {
                let mut has_warned = false;
                for chunk in chunks {
                    if let Err(error) = folder.append(chunk)
                        && !std::mem::replace(&mut has_warned, true)
                    {
                        tracing::warn!(
                            "recordings are left out of {}: {error}",
                            folder.path.display()
                        );
                    }
                }
            })?;
        Ok(Self {
            queue,
            thread,
            has_warned: false,
        })
    }

    pub(super) fn write(&mut self, chunk: Recording) {
        if self.queue.try_send(chunk).is_err() && !std::mem::replace(&mut self.has_warned, true) {
            tracing::warn!(
                "the disk is too slow for the recordings; lower the share that is recorded"
            );
        }
    }

    pub(super) fn finish(self) {
        drop(self.queue);
        let _ = self.thread.join();
    }
}

struct Folder {
    path: PathBuf,
    /// In bytes.
    room: u64,
}

impl Folder {
    fn append(&mut self, chunk: Recording) -> io::Result<()> {
        // A summary groups traces by the name up to its first `-`: here, the kind of link.
        let plain = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
        let kind: String = chunk.subject.connection.chars().map(plain).collect();
        let path = self
            .path
            .join(format!("{kind}-{}.jsonl", chunk.subject.session));
        let mut line = serde_json::to_vec(&Record::Recording(chunk))?;
        line.push(b'\n');
        let full = || io::Error::other("the folder is at its limit; move them or raise the limit");
        self.room = self.room.checked_sub(line.len() as u64).ok_or_else(full)?;
        let mut options = OpenOptions::new();
        // Only the owner may read them: they name the player.
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let mut file = options.create(true).append(true).open(path)?;
        let whole = file.metadata()?.len();
        // Half a line would make the chunks before it unreadable too.
        file.write_all(&line)
            .inspect_err(|_| drop(file.set_len(whole)))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use slackline_rows::Subject;

    use super::*;

    #[test]
    fn names_stay_inside_the_folder_and_the_limit_holds_across_restarts() {
        let folder = tempfile::tempdir().unwrap();
        let subject = Subject {
            connection: "../wi-fi".into(),
            session: 7,
            ..Subject::default()
        };
        let chunk = Recording::new(Arc::new(subject), 0, 0);
        let line = serde_json::to_vec(&Record::Recording(chunk.clone()))
            .unwrap()
            .len() as u64
            + 1;
        for _restart in 0..2 {
            let mut files = RecordingFolder::start(folder.path(), 3 * line).unwrap();
            files.write(chunk.clone());
            files.write(chunk.clone());
            files.finish();
        }
        let text = fs::read_to_string(folder.path().join("___wi_fi-7.jsonl")).unwrap();
        assert_eq!(text.lines().count(), 3);
    }
}
