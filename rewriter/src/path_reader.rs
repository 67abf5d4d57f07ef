//! A DWARF reader that keeps file names that are not UTF-8. gimli's own readers replace the invalid bytes.

use gimli::{EndianRcSlice, LittleEndian, Reader, ReaderOffsetId, Result};
use instrcc_profile::source::encode_bytes;
use std::borrow::Cow;

/// Differs from the wrapped reader only in [`Reader::to_string_lossy`].
#[derive(Clone, Debug)]
pub struct PathReader(EndianRcSlice<LittleEndian>);

impl PathReader {
    /// A reader of the section contents `bytes`.
    pub fn new(bytes: Vec<u8>) -> Self {
        PathReader(EndianRcSlice::new(bytes.into(), LittleEndian))
    }
}

impl Reader for PathReader {
    type Endian = LittleEndian;
    type Offset = usize;

    fn to_string_lossy(&self) -> Result<Cow<'_, str>> {
        Ok(encode_bytes(self.0.bytes()))
    }

    fn endian(&self) -> LittleEndian {
        LittleEndian
    }

    fn len(&self) -> usize {
        self.0.len()
    }

    fn empty(&mut self) {
        self.0.empty()
    }

    fn truncate(&mut self, length: usize) -> Result<()> {
        self.0.truncate(length)
    }

    fn offset_from(&self, base: &Self) -> usize {
        self.0.offset_from(&base.0)
    }

    fn offset_id(&self) -> ReaderOffsetId {
        self.0.offset_id()
    }

    fn lookup_offset_id(&self, id: ReaderOffsetId) -> Option<usize> {
        self.0.lookup_offset_id(id)
    }

    fn find(&self, byte: u8) -> Result<usize> {
        self.0.find(byte)
    }

    fn skip(&mut self, length: usize) -> Result<()> {
        self.0.skip(length)
    }

    fn split(&mut self, length: usize) -> Result<Self> {
        self.0.split(length).map(PathReader)
    }

    fn to_slice(&self) -> Result<Cow<'_, [u8]>> {
        self.0.to_slice()
    }

    fn to_string(&self) -> Result<Cow<'_, str>> {
        Reader::to_string(&self.0)
    }

    fn read_slice(&mut self, buffer: &mut [u8]) -> Result<()> {
        self.0.read_slice(buffer)
    }
}
