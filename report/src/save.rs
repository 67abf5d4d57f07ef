//! Writes files atomically.

use crate::text;
use instrcc_profile::query::Analysis;
use instrcc_profile::{FORMAT_VERSION, Profile, SIGNATURE};
use std::fs::{File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// Writes a profile file.
pub fn save_profile(profile: &Profile, path: &Path) -> io::Result<()> {
    replace_file(path, |mut output| {
        writeln!(output, "{SIGNATURE}{FORMAT_VERSION}")?;
        text::write_file_report(&Analysis::new(profile), output)?;
        writeln!(output)?;
        profile.write_records(&mut output)
    })
}

/// If writing fails, an earlier file at `path` is left as it was.
pub fn replace_file(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let write_buffered_output = |file: &File| {
        let mut output = BufWriter::new(file);
        write(&mut output).and_then(|()| output.flush())
    };
    // Renaming would replace a device or a pipe, and a link instead of its target.
    if path.metadata().is_ok_and(|existing| !existing.is_file()) {
        return write_buffered_output(&File::create(path)?);
    }
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let temporary = tempfile::Builder::new()
        .prefix(".instrcc-")
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(path.parent().unwrap_or(&path))
        // The original message would name the temporary file.
        .map_err(|error| error.kind())?;
    write_buffered_output(temporary.as_file())?;
    temporary.persist(path)?;
    Ok(())
}
