//! Tables, JSON, files, warnings and progress.

use std::{
    fs::File,
    io::{self, BufWriter, Write},
    ops::ControlFlow,
    path::{Path, PathBuf},
};

use anyhow::Context;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use slackline_analysis::grid::Grid;
pub use slackline_analysis::grid::printable;

use crate::exit::bad_input;

/// Prints rows in aligned columns; the first `labels` columns go left and the rest right.
pub fn table(rows: &[Vec<String>], labels: usize) -> io::Result<()> {
    write!(io::stdout(), "{}", Grid::from_rows(rows, labels))
}

/// As [`table`], for one or more rows whose cells each come with their column's heading.
pub fn records(rows: Vec<Vec<(&str, String)>>, labels: usize) -> io::Result<()> {
    let mut cells = vec![rows[0].iter().map(|cell| cell.0.to_owned()).collect()];
    for row in rows {
        cells.push(row.into_iter().map(|cell| cell.1).collect());
    }
    table(&cells, labels)
}

/// As `println!`, but a closed pipe is an error and not a panic.
pub fn line(text: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{text}")
}

pub fn json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    Ok(line(&serde_json::to_string_pretty(value)?)?)
}

pub fn warn(name: &str, warnings: &[String]) {
    warn_if(warnings.iter().map(|warning| format!("{name}: {warning}")));
}

/// Prints the warnings, if there are any. Each names its own subject.
pub fn warn_if(warnings: impl IntoIterator<Item = String>) {
    for warning in warnings {
        eprintln!("warning: {}", printable(&warning));
    }
}

/// Refuses to write over a file that the command reads.
pub fn protect<'a>(
    output: &Path,
    inputs: impl IntoIterator<Item = &'a Path>,
) -> anyhow::Result<()> {
    let Ok(target) = output.canonicalize() else {
        return Ok(());
    };
    let is_target = |input: &Path| input.canonicalize().is_ok_and(|input| input == target);
    if inputs.into_iter().any(is_target) {
        let problem = "is one of the inputs; write to another file";
        return Err(bad_input(format!("{} {problem}", output.display())));
    }
    Ok(())
}

/// A name for a plot, which does not promise another format.
pub fn svg_file(text: &str) -> Result<PathBuf, &'static str> {
    let others = [".png", ".jpg", ".jpeg", ".gif", ".webp", ".pdf"];
    match others.iter().any(|end| text.to_lowercase().ends_with(end)) {
        true => Err("plots are SVG; end the name with .svg"),
        false => Ok(text.into()),
    }
}

pub fn write_file(
    path: &Path,
    write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
) -> anyhow::Result<()> {
    let failed = format!("cannot write {}", path.display());
    let file = File::create(path).map_err(|cause| bad_input(format!("{failed}: {cause}")))?;
    let mut file = BufWriter::new(file);
    let written = write(&mut file).and_then(|()| file.flush());
    written.context(failed)
}

pub fn write_bytes(path: &Path, bytes: impl AsRef<[u8]>) -> anyhow::Result<()> {
    write_file(path, |file| file.write_all(bytes.as_ref()))
}

/// Shown on a terminal's standard error only, and cleared when it is dropped.
pub fn progress(runs: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:40} {pos} of {len} runs, {eta} left");
    let bar = ProgressBar::new(runs as u64).with_finish(ProgressFinish::AndClear);
    bar.with_style(style.expect("a valid template"))
}

/// A callback that counts runs on a [`progress`] bar.
pub fn run_counter() -> impl Fn(u64) -> ControlFlow<()> {
    let bar = progress(0);
    move |total| {
        bar.set_length(total);
        bar.inc(1);
        ControlFlow::Continue(())
    }
}

pub fn percent(share: f64, decimals: usize) -> String {
    format!("{:.decimals$}%", 100.0 * share)
}
