//! The hosts of a log. Each is a link, whether their runs follow each other or are interleaved.

use std::collections::HashMap;

use crate::{
    ReadError,
    import::{
        links::{MAX_LINKS, MAX_NAME},
        requests::Requests,
    },
};

#[derive(Default)]
pub struct Host {
    /// Empty until a line names it.
    pub name: String,
    pub requests: Requests,
    /// The address that its run was announced with, until a reply comes from there.
    pub awaited: Option<String>,
    /// The requests and replies that summaries have counted since a run was last announced.
    pub counted: (usize, usize),
}

pub struct Hosts {
    pub all: Vec<Host>,
    /// Indices into `all`, by name and by address.
    index: HashMap<String, usize>,
    current: usize,
    /// The rows of all hosts but the current one.
    other_rows: usize,
    /// Whether the host has changed without an announcement.
    pub is_interleaved: bool,
}

impl Hosts {
    pub fn new() -> Self {
        Self {
            all: vec![Host::default()],
            index: HashMap::new(),
            current: 0,
            other_rows: 0,
            is_interleaved: false,
        }
    }

    /// The host that was named last.
    pub fn current(&mut self) -> &mut Host {
        &mut self.all[self.current]
    }

    /// The rows of all hosts.
    pub fn rows(&self) -> usize {
        self.other_rows + self.all[self.current].requests.capture.rows.len()
    }

    /// Makes the host of this name the current one, and adds it if it is new.
    pub fn select(&mut self, name: &str) -> Result<(), ReadError> {
        if self.select_known(name) {
            return Ok(());
        }
        if !self.current().name.is_empty() {
            self.all.push(Host::default());
            self.switch(self.all.len() - 1);
        }
        self.current().name = name.into();
        self.alias(name)
    }

    /// As [`select`](Self::select), but returns false for a new name.
    pub fn select_known(&mut self, name: &str) -> bool {
        let known = self.index.get(name).copied();
        known.map(|at| self.switch(at)).is_some()
    }

    /// Selects the host that a reply comes from. While the announced address itself is silent,
    /// others answer for it, as they do for a broadcast.
    pub fn select_sender(&mut self, name: &str, is_duplicate: bool) -> Result<(), ReadError> {
        let before = self.current;
        if !self.select_known(name) {
            let host = self.current();
            match is_duplicate || (host.requests.is_announced() && host.awaited.is_some()) {
                true => self.alias(name)?,
                false => self.select(name)?,
            }
        }
        self.current().awaited.take_if(|address| address == name);
        self.is_interleaved |= self.current != before;
        Ok(())
    }

    /// Gives the current host another name.
    pub fn alias(&mut self, name: &str) -> Result<(), ReadError> {
        if self.index.len() >= MAX_LINKS || name.len() > MAX_NAME {
            return Err(ReadError::new(format!(
                "a log may name {MAX_LINKS} hosts, of {MAX_NAME} bytes each; split the file"
            )));
        }
        self.index.insert(name.into(), self.current);
        Ok(())
    }

    fn switch(&mut self, to: usize) {
        self.other_rows = self.rows() - self.all[to].requests.capture.rows.len();
        self.current = to;
    }
}
