//! Gives every run of `--precise` the same standard input.

use anyhow::{Context, Result};
use std::fs::File;
use std::io::{self, BufRead, IsTerminal, PipeWriter, Seek, SeekFrom, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, FileTypeExt};
use std::process::Stdio;
use std::sync::Arc;

const CHUNK_BYTES: usize = 64 * 1024;

/// How standard input is provided to a run.
pub enum InputReplay {
    /// A terminal or another device, which each run reads for itself.
    Inherited,
    /// A file, and the offset that each run starts at.
    Rewound(File, u64),
    /// What has been read from a pipe or socket so far. It is read on demand, because it may never end.
    Recorded(Arc<File>),
}

impl InputReplay {
    pub fn new() -> Result<Self> {
        let mut input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        if input.is_terminal() || input.metadata()?.file_type().is_char_device() {
            return Ok(Self::Inherited);
        }
        Ok(match input.stream_position() {
            Ok(offset) => Self::Rewound(input, offset),
            Err(_) => Self::Recorded(tempfile::tempfile().context("cannot create a temporary file")?.into()),
        })
    }

    /// Returns the standard input for the next run.
    pub fn open_input(&self) -> Result<Stdio> {
        match self {
            Self::Inherited => Ok(Stdio::inherit()),
            Self::Rewound(input, offset) => {
                (&mut &*input).seek(SeekFrom::Start(*offset)).context("cannot rewind standard input")?;
                Ok(Stdio::inherit())
            }
            Self::Recorded(recording) => {
                let (recording, (reader, writer)) = (Arc::clone(recording), io::pipe()?);
                std::thread::spawn(move || match copy_input(&recording, writer) {
                    Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                        crate::process::print_error(format_args!("instrcc: cannot replay standard input: {error}"))
                    }
                    _ => {}
                });
                Ok(reader.into())
            }
        }
    }
}

/// Copies `recording` to `writer`, and extends it from standard input whenever its end is reached.
fn copy_input(recording: &File, mut writer: PipeWriter) -> io::Result<()> {
    let (mut buffer, mut offset) = (vec![0; CHUNK_BYTES], 0);
    loop {
        let length = recording.read_at(&mut buffer, offset)?;
        writer.write_all(&buffer[..length])?;
        offset += length as u64;
        if length > 0 {
            continue;
        }
        // The thread of an earlier run may hold this lock, and extend the recording meanwhile.
        let mut input = io::stdin().lock();
        if recording.metadata()?.len() == offset {
            let chunk = input.fill_buf()?;
            if chunk.is_empty() {
                return Ok(());
            }
            recording.write_all_at(chunk, offset)?;
            let length = chunk.len();
            input.consume(length);
        }
    }
}
