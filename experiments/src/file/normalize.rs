//! Brings the many ways to write a file down to one, for serde to read.
//!
//! serde cannot do this itself. It drops the spelling of an unquoted `build = 1.10`, and it loses
//! the line of an error in a flattened struct, which settings and targets are.

use std::collections::HashMap;

use serde_json::{Map, Value};
use toml::{Spanned, de::DeValue};

use super::schema;
use crate::{Error, Target, error::one_of};

type Node<'a> = Spanned<DeValue<'a>>;

/// A file's text, and where each value stands in it.
pub(super) struct Source<'a> {
    pub text: &'a str,
    /// The byte offset of the last value seen at each [`Error::place`].
    pub offsets: HashMap<String, usize>,
}

impl Source<'_> {
    /// The document with each key in its usual spelling, and each value checked and typed.
    pub fn normalize(&mut self, root: &Node<'_>) -> Result<Value, Error> {
        // A newer format may have new keys, so the version is checked before them.
        if let Some(format) = spellings(root, "format").next() {
            self.item(format, "format", "format")?;
        }
        self.item(root, "", "")
    }

    /// Reads the value of a key. Where that is a list, a lone value counts as a list of one.
    fn value(&mut self, node: &Node<'_>, header: &str, place: &str) -> Result<Value, Error> {
        let Some(max) = schema::max_items(header) else {
            return self.item(node, header, place);
        };
        let items = match node.get_ref() {
            DeValue::Array(items) => &items[..],
            _ => std::slice::from_ref(node),
        };
        self.offsets.insert(place.to_owned(), node.span().start);
        if items.len() > max {
            let message = format!("there are {}; the limit is {max}", items.len());
            return Err(Error::new(place, message));
        }
        if items.len() != max && header == "experiment.layer.range" {
            return Err(Error::new(place, "expected [start, end], start first"));
        }
        if items.is_empty() && Target::KEYS.contains(&schema::last_key(header)) {
            let message = "the list is empty; leave the key out to accept any value";
            return Err(Error::new(place, message));
        }
        let read = |item| {
            let name = spellings(item, "name").find_map(|name| self.text_of(name));
            let name = name.and_then(|name| schema::value("name", name).ok());
            let name = name.as_ref().and_then(Value::as_str).unwrap_or("");
            self.item(item, header, &dotted(place, name))
        };
        items.iter().map(read).collect()
    }

    fn item(&mut self, node: &Node<'_>, header: &str, place: &str) -> Result<Value, Error> {
        self.offsets.insert(place.to_owned(), node.span().start);
        let value = match (schema::keys(header), node.get_ref()) {
            (Some(keys), DeValue::Table(_)) => return self.table(node, &keys, header, place),
            (Some(keys), _) => Err(format!("expected a table with {}", keys.join(", "))),
            (None, DeValue::Boolean(on)) if header == "killed" => Ok(Value::Bool(*on)),
            (None, _) if header == "killed" => Err("expected true or false".to_owned()),
            (None, _) => match self.text_of(node) {
                Some(text) => schema::value(schema::last_key(header), text),
                None => Err("expected a number, or text in quotes without NUL".to_owned()),
            },
        };
        value.map_err(|expected| {
            let found = match node.get_ref() {
                DeValue::Table(_) => "a table",
                _ => self.text.get(node.span()).unwrap_or_default(),
            };
            Error::new(place, format!("found {found:.80}; {expected}"))
        })
    }

    fn table(
        &mut self,
        node: &Node<'_>,
        keys: &[&str],
        header: &str,
        place: &str,
    ) -> Result<Value, Error> {
        for (written, value) in node.get_ref().as_table().into_iter().flatten() {
            let written = written.get_ref();
            if !keys.iter().any(|key| spells(written, key)) {
                return Err(self.error(value, place, unknown_key(written, keys)));
            }
        }
        let mut fields = Map::new();
        for &key in keys {
            let value = match spellings(node, key).collect::<Vec<_>>()[..] {
                [value] => value,
                [] if !schema::is_required(header, key) => continue,
                [] => {
                    let message = format!("{key:?} is missing; add `{key} = …`");
                    return Err(self.error(node, place, message));
                }
                [.., last] => {
                    let message = format!("{key:?} is given in two spellings; use one");
                    return Err(self.error(last, place, message));
                }
            };
            let kind = match key {
                "max_increase" | "max_decrease" => {
                    schema::limit_key(fields["metric"].as_str().unwrap_or(""))
                }
                _ => key,
            };
            let value = self.value(value, &dotted(header, kind), &dotted(place, key))?;
            fields.insert(key.to_owned(), value);
        }
        Ok(fields.into())
    }

    /// A string, or a number exactly as it was written: ids and builds are often left unquoted.
    fn text_of<'n>(&'n self, node: &'n Node<'_>) -> Option<&'n str> {
        match node.get_ref() {
            DeValue::String(text) if !text.contains('\0') => Some(text),
            DeValue::Integer(_) | DeValue::Float(_) => self.text.get(node.span()),
            _ => None,
        }
    }

    fn error(&mut self, node: &Node<'_>, place: &str, message: impl Into<String>) -> Error {
        self.offsets.insert(place.to_owned(), node.span().start);
        Error::new(place, message)
    }
}

/// Whether `written` is `key`, or its plural.
fn spells(written: &str, key: &str) -> bool {
    let written = schema::snake_case(written);
    written == key || written.strip_suffix('s') == Some(key)
}

/// The values that `table` has under any spelling of `key`.
fn spellings<'n, 'a>(table: &'n Node<'a>, key: &str) -> impl Iterator<Item = &'n Node<'a>> {
    let entries = table.get_ref().as_table().into_iter().flatten();
    entries.filter_map(move |(written, value)| spells(written.get_ref(), key).then_some(value))
}

fn unknown_key(written: &str, keys: &[&str]) -> String {
    if spells(written, "tick") || spells(written, "quantum") {
        return format!(
            "{written:?} is the same for every player of a server; move it to the [[experiment]] table"
        );
    }
    format!("unknown key {written:?}; expected {}", one_of(keys))
}

/// `parent.child`, or the one of them that is not empty.
pub(super) fn dotted(parent: &str, child: &str) -> String {
    match (parent, child) {
        ("", only) | (only, "") => only.to_owned(),
        _ => format!("{parent}.{child}"),
    }
}
