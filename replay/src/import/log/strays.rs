//! The lines of a log that are not understood. They are reported, and never taken for losses
//! unless a summary counts just as many losses that have no other line.

use std::collections::HashMap;

use crate::error::quoted;

/// The most lines that are kept for a summary to explain.
const MAX_KEPT: usize = 100_000;

struct Stray {
    line: u64,
    /// Quoted, and cut short.
    text: String,
    /// How many requests of its run came before it.
    position: usize,
}

#[derive(Default)]
pub struct Strays {
    /// Those of the current run.
    kept: Vec<Stray>,
    /// How many others there are, and the first of them.
    count: usize,
    first: Option<Stray>,
}

impl Strays {
    pub fn add(&mut self, line: u64, text: &str, position: usize) {
        if self.kept.len() == MAX_KEPT {
            self.end_run();
        }
        self.kept.push(Stray {
            line,
            text: quoted(text),
            position,
        });
    }

    /// If exactly `count` of the run's lines are alike, or it has that many in all, forgets them
    /// and gives their positions.
    pub fn take_losses(&mut self, count: usize) -> Vec<usize> {
        let mut alike = HashMap::<&str, usize>::new();
        for stray in &self.kept {
            *alike.entry(&stray.text).or_default() += 1;
        }
        let message = self.kept.iter().rfind(|it| alike[&*it.text] == count);
        let message = message.map(|stray| stray.text.clone());
        let is_all = self.kept.len() == count;
        let is_loss = |stray: &mut Stray| is_all || Some(&stray.text) == message.as_ref();
        let losses = self.kept.extract_if(.., is_loss);
        losses.map(|stray| stray.position).collect()
    }

    pub fn end_run(&mut self) {
        self.count += self.kept.len();
        self.first = self.first.take().or(self.kept.drain(..).next());
    }

    pub fn warning(mut self) -> Option<String> {
        self.end_run();
        let Stray { line, text, .. } = self.first?;
        Some(match self.count {
            1 => format!("line {line} is not understood, and is left out: {text}"),
            count => format!(
                "{count} lines are not understood, and are left out; the first is line {line}: {text}"
            ),
        })
    }
}
