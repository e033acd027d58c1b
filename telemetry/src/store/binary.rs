//! Postgres's binary COPY format, in which no text needs escaping.

/// The signature, no flags, and no extension.
pub(super) const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
pub(super) const TRAILER: &[u8] = &[0xff, 0xff];

/// Postgres counts from 2000.
const EPOCH_US: i64 = 946_684_800_000_000;
const INTEGER_OID: u32 = 23;

/// One row, appended field by field.
pub(super) struct Tuple<'a> {
    out: &'a mut Vec<u8>,
    start: usize,
    fields: u16,
}

impl<'a> Tuple<'a> {
    pub(super) fn begin(out: &'a mut Vec<u8>) -> Self {
        let start = out.len();
        out.extend([0, 0]);
        Self {
            out,
            start,
            fields: 0,
        }
    }

    pub(super) fn end(self) {
        self.out[self.start..][..2].copy_from_slice(&self.fields.to_be_bytes());
    }

    fn length(&mut self, length: i32) {
        self.fields += 1;
        self.out.extend_from_slice(&length.to_be_bytes());
    }

    pub(super) fn bytes(&mut self, bytes: &[u8]) {
        self.length(bytes.len() as i32);
        self.out.extend_from_slice(bytes);
    }

    pub(super) fn optional<T>(&mut self, value: Option<T>, write: impl FnOnce(&mut Self, T)) {
        match value {
            Some(value) => write(self, value),
            None => self.length(-1),
        }
    }

    pub(super) fn text(&mut self, text: &str) {
        self.bytes(text.as_bytes());
    }

    pub(super) fn boolean(&mut self, value: bool) {
        self.bytes(&[value.into()]);
    }

    pub(super) fn integer(&mut self, value: u32) {
        self.bytes(&value.to_be_bytes());
    }

    pub(super) fn bigint(&mut self, value: i64) {
        self.bytes(&value.to_be_bytes());
    }

    /// A `bigint` with the same bits.
    pub(super) fn count(&mut self, value: impl Into<u64>) {
        self.bytes(&value.into().to_be_bytes());
    }

    pub(super) fn real(&mut self, value: f32) {
        self.bytes(&value.to_be_bytes());
    }

    pub(super) fn time(&mut self, time_us: i64) {
        self.bigint(time_us - EPOCH_US);
    }

    pub(super) fn jsonb(&mut self, json: Vec<u8>) {
        self.length(json.len() as i32 + 1);
        self.out.push(1);
        self.out.extend(json);
    }

    pub(super) fn integers(&mut self, values: &[u32]) {
        self.length(20 + 8 * values.len() as i32);
        // One dimension, no NULLs, the type, the length, and the first index.
        let header = [1, 0, INTEGER_OID, values.len() as u32, 1];
        self.out
            .extend_from_slice(header.map(u32::to_be_bytes).as_flattened());
        for &value in values {
            self.out
                .extend_from_slice([4, value].map(u32::to_be_bytes).as_flattened());
        }
    }
}
