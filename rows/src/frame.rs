//! The checksummed frame in which records wait on disk.
//!
//! | bytes | field, little-endian |
//! | --- | --- |
//! | 4 | `SLSP` |
//! | 4 | version, 1 |
//! | 4 | the payload's length |
//! | 4 | how many window rows it holds |
//! | 4 | how many other records |
//! | 4 | CRC-32 of the payload |
//! | 4 | CRC-32 of the 24 bytes above |
//!
//! The payload follows: one JSON record a line, compressed with Zstandard. The header has its own
//! checksum, so that the rows of a torn payload can still be counted.

const MAGIC: u32 = u32::from_le_bytes(*b"SLSP");
const VERSION: u32 = 1;

/// The length of an encoded [`Header`].
pub const HEADER_BYTES: usize = 28;

/// What precedes a payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// The payload's length in bytes.
    pub length: u32,
    /// Window rows in the payload.
    pub windows: u32,
    /// Other records in it.
    pub others: u32,
    checksum: u32,
}

/// Why bytes are no [`Header`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadHeader {
    /// Too short, or its checksum is wrong.
    #[error("the frame's header is damaged")]
    Damaged,
    /// Sound, but written by a later Slackline.
    #[error("the frame has version {0}, and this Slackline reads version {VERSION}")]
    Newer(u32),
}

impl Header {
    /// The header for `payload`, which must be shorter than 4 GiB.
    pub fn new(payload: &[u8], windows: u32, others: u32) -> Self {
        Self {
            length: payload.len() as u32,
            windows,
            others,
            checksum: crc32fast::hash(payload),
        }
    }

    /// The bytes to write before the payload.
    pub fn encode(&self) -> [u8; HEADER_BYTES] {
        let words = [
            MAGIC,
            VERSION,
            self.length,
            self.windows,
            self.others,
            self.checksum,
        ];
        let mut bytes = [0; HEADER_BYTES];
        let (fields, check) = bytes.split_at_mut(HEADER_BYTES - 4);
        fields.copy_from_slice(words.map(u32::to_le_bytes).as_flattened());
        check.copy_from_slice(&crc32fast::hash(fields).to_le_bytes());
        bytes
    }

    /// Reads the header at the start of `bytes`.
    ///
    /// # Errors
    ///
    /// If there is no sound header there, or a later version wrote it.
    pub fn decode(bytes: &[u8]) -> Result<Self, BadHeader> {
        let words = bytes.as_chunks::<4>().0.first_chunk::<7>();
        let [magic, version, length, windows, others, checksum, check] =
            words.ok_or(BadHeader::Damaged)?.map(u32::from_le_bytes);
        if magic != MAGIC || check != crc32fast::hash(&bytes[..HEADER_BYTES - 4]) {
            return Err(BadHeader::Damaged);
        }
        if version != VERSION {
            return Err(BadHeader::Newer(version));
        }
        Ok(Self {
            length,
            windows,
            others,
            checksum,
        })
    }

    /// Whether `payload` is the one that this header was made for.
    pub fn matches(&self, payload: &[u8]) -> bool {
        payload.len() == self.length as usize && crc32fast::hash(payload) == self.checksum
    }
}
