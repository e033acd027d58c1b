//! JSON as a stream: a day of irtt is gigabytes of text but few rows.

use std::{
    fmt,
    io::{self, BufReader, Read},
    marker::PhantomData,
};

use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeSeed, SeqAccess, Visitor},
};
use serde_json::de::IoRead;

use crate::ReadError;

const MAX_STRING: usize = 16 << 20;
const MAX_DEPTH: usize = 128;

/// A parser that stops at a limit, where `serde_json` would hold a string or a record of any size.
pub(super) fn parser(
    source: impl Read,
    max_value: usize,
) -> serde_json::Deserializer<IoRead<impl Read>> {
    let sizes = Sizes::default();
    serde_json::Deserializer::from_reader(BufReader::new(Bounded {
        source,
        max_value,
        sizes,
    }))
}

struct Bounded<R> {
    source: R,
    /// The most bytes in one outermost value.
    max_value: usize,
    sizes: Sizes,
}

/// How far the bytes so far have gone into the outermost value, into brackets, and into a string.
#[derive(Default)]
struct Sizes {
    value: usize,
    depth: usize,
    /// The length of the string that is open, if one is.
    string: Option<usize>,
    is_escaped: bool,
}

impl Sizes {
    fn push(&mut self, byte: u8) {
        match (self.string, byte) {
            (Some(_), b'"') if !self.is_escaped => self.string = None,
            (Some(length), _) => {
                self.string = Some(length + 1);
                self.is_escaped = byte == b'\\' && !self.is_escaped;
            }
            (None, b'"') => self.string = Some(0),
            (None, b'{' | b'[') => self.depth += 1,
            (None, b'}' | b']') => self.depth = self.depth.saturating_sub(1),
            (None, _) => {}
        }
        self.value = if self.depth == 0 { 0 } else { self.value + 1 };
    }
}

impl<R: Read> Read for Bounded<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(out)?;
        out[..count].iter().for_each(|byte| self.sizes.push(*byte));
        let excess = if self.sizes.string > Some(MAX_STRING) {
            format!("a string is longer than {} MiB", MAX_STRING >> 20)
        } else if self.sizes.depth > MAX_DEPTH {
            format!("the JSON is nested more than {MAX_DEPTH} deep")
        } else if self.sizes.value > self.max_value {
            format!("a record is longer than {} MiB", self.max_value >> 20)
        } else {
            return Ok(count);
        };
        Err(io::Error::other(format!("{excess}, which is the limit")))
    }
}

/// Passes each element of an array to `take`, and keeps none.
pub(super) fn each<T, F: FnMut(T) -> Result<(), ReadError>>(take: F) -> Each<T, F> {
    Each(take, PhantomData)
}

pub(super) struct Each<T, F>(F, PhantomData<T>);

impl<'de, T: Deserialize<'de>, F: FnMut(T) -> Result<(), ReadError>> DeserializeSeed<'de>
    for Each<T, F>
{
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_seq(self)
    }
}

impl<'de, T: Deserialize<'de>, F: FnMut(T) -> Result<(), ReadError>> Visitor<'de> for Each<T, F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an array of measurements")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut array: A) -> Result<(), A::Error> {
        while let Some(element) = array.next_element()? {
            (self.0)(element).map_err(de::Error::custom)?;
        }
        Ok(())
    }
}
