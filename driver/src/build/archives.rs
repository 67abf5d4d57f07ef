//! Reads and writes static libraries.

use anyhow::{Context, Result};
use ar_archive_writer::{ArchiveKind, DEFAULT_OBJECT_READER, NewArchiveMember, write_archive_to_stream};
use object::archive::{Header, MAGIC};
use object::read::archive::{ArchiveFile, ArchiveMember};
use std::borrow::Cow;
use std::ffi::OsStr;
use std::fs;
use std::io::{self, Cursor};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub struct Member<'a> {
    pub name: String,
    pub bytes: Cow<'a, [u8]>,
}

/// Returns `None` if `bytes`, the contents of the file at `path`, are no archive. A thin archive's members are read.
pub fn read_members<'a>(path: &Path, bytes: &'a [u8]) -> Result<Option<Vec<Member<'a>>>> {
    let Ok(archive) = ArchiveFile::parse(bytes) else { return Ok(None) };
    let read_member = |member: object::Result<ArchiveMember<'a>>| {
        let member = member?;
        let name = Path::new(OsStr::from_bytes(member.name()));
        let bytes = match member.is_thin() {
            true => fs::read(path.with_file_name("").join(name))?.into(),
            false => member.data(bytes)?.into(),
        };
        anyhow::Ok(Member { name: name.file_name().unwrap_or_default().to_string_lossy().into_owned(), bytes })
    };
    let members = archive.members().map(read_member).collect::<Result<_>>();
    members.map(Some).with_context(|| format!("cannot read {}", path.display()))
}

/// Encodes an archive whose index lists the symbols of native objects only.
fn encode_archive(members: &[Member]) -> io::Result<Vec<u8>> {
    let members =
        members.iter().map(|member| NewArchiveMember::new(&*member.bytes, &DEFAULT_OBJECT_READER, member.name.clone()));
    let mut cursor = Cursor::new(Vec::new());
    write_archive_to_stream(&mut cursor, &Vec::from_iter(members), ArchiveKind::Gnu, false, None)?;
    Ok(cursor.into_inner())
}

/// Replaces `path` atomically with an archive of native objects.
pub fn write_archive(path: &Path, members: &[Member]) -> Result<()> {
    let temporary_path = path.with_added_extension("new");
    encode_archive(members)
        .and_then(|bytes| fs::write(&temporary_path, bytes))
        .and_then(|()| fs::rename(&temporary_path, path))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Writes an archive that may contain bitcode. lld reads every member of an archive that has no index.
pub fn write_archive_without_index(path: &Path, members: &[Member]) -> Result<()> {
    let mut bytes = encode_archive(members)?;
    // The writer has no option to omit the index, which is the first member.
    if let Ok((header, _)) = object::from_bytes::<Header>(&bytes[MAGIC.len()..]) {
        let index_size: usize = str::from_utf8(&header.size)?.trim_end().parse()?;
        bytes.drain(MAGIC.len()..MAGIC.len() + size_of::<Header>() + index_size);
    }
    fs::write(path, bytes).with_context(|| format!("cannot write {}", path.display()))
}
