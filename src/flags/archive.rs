//! The flag that keeps old rows as Parquet.

use std::path::PathBuf;

use slackline_analysis::parquet::Archive;

use crate::exit::bad_input;

#[derive(clap::Args)]
pub struct ArchiveArgs {
    /// Write each day's rows to this folder as Parquet before they are deleted. From then on, no
    /// process deletes a day that is not archived
    #[arg(long, value_name = "DIR")]
    archive: Option<PathBuf>,
}

impl ArchiveArgs {
    pub fn open(&self) -> anyhow::Result<Option<Archive>> {
        let open = |folder: &PathBuf| {
            let place = folder.display();
            Archive::open(folder)
                .map_err(|cause| bad_input(format!("--archive: cannot write to {place}: {cause}")))
        };
        self.archive.as_ref().map(open).transpose()
    }
}
