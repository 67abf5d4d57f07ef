//! Parses a profile file, and classifies the files that cannot be read.

use super::records::{DATA_LINE, FORMAT_VERSION, Record, SIGNATURE};
use super::{migrate, validate};
use crate::merge::ProfileBuilder;
use crate::model::Profile;
use crate::names::escape_unprintable;
use rayon::prelude::*;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The number of records that are parsed in parallel.
const BATCH_LINES: usize = 4096;

/// The magic bytes of other file types, with their descriptions.
const FOREIGN_SIGNATURES: [(&[u8], &str); 10] = [
    (b"gmon", "a gprof profile"),
    (b"PERFILE", "a perf recording"),
    (b"\x1f\x8b", "gzip data, such as a Go or pprof profile"),
    (b"mode: ", "a Go coverage profile"),
    (b"adcg", "gcov data"),
    (b"\x81rforpl\xff", "an LLVM raw profile"),
    (b"# callgrind", "a callgrind profile"),
    (b"\x7fELF", "a program or object file"),
    (b"#!", "a script"),
    (b"{", "JSON"),
];

/// The error of [`Profile::read`]. Its message names the file.
#[derive(Debug, thiserror::Error)]
#[error("{} {kind}", escape_unprintable(&path.to_string_lossy()))]
pub struct ReadError {
    pub path: PathBuf,
    pub kind: ReadErrorKind,
}

/// Why a file is not a usable profile. Each message continues a sentence that names the file.
#[derive(Debug, thiserror::Error)]
pub enum ReadErrorKind {
    #[error("does not exist; to make a profile, run a program that was built with instrcc")]
    Missing,
    #[error("is a directory, not an instrcc profile")]
    Directory,
    #[error("cannot be read: {0}")]
    Unreadable(io::Error),
    #[error("is empty; run the program again to make a profile")]
    Empty,
    #[error("is not an instrcc profile{}", .0.map(|kind| format!(": it looks like {kind}")).unwrap_or_default())]
    UnknownFormat(Option<&'static str>),
    #[error("was saved as UTF-16 or UTF-32; convert it to UTF-8, or run the program again")]
    WideEncoding,
    #[error("is in format {0}, and this instrcc reads format {FORMAT_VERSION}; use a newer instrcc")]
    NewerVersion(u64),
    #[error("is truncated: it has no end record; copy it again, or run the program again")]
    Truncated,
    #[error("is corrupt at line {line}: {}", escape_unprintable(reason))]
    Corrupt { line: usize, reason: String },
}

impl From<io::Error> for ReadErrorKind {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => Self::Missing,
            io::ErrorKind::IsADirectory => Self::Directory,
            _ => Self::Unreadable(error),
        }
    }
}

impl Profile {
    /// Reads and validates the profile file at `path`.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, ReadError> {
        let path = path.as_ref();
        read_file(path).map_err(|kind| ReadError { path: path.to_owned(), kind })
    }

    /// Whether `path` is a regular file that starts with the profile signature.
    pub fn is_profile_file(path: &Path) -> bool {
        let mut start = Vec::new();
        path.is_file()
            && File::open(path).and_then(|file| file.take(4096).read_to_end(&mut start)).is_ok()
            && strip_signature(&start).is_ok()
    }

    /// Parses the contents of a profile file. Duplicate records of one function are summed.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, ReadErrorKind> {
        let bytes = strip_signature(bytes)?;
        // `str::from_utf8` is many times faster than the lossy conversion.
        let mut text = str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Into::into);
        if !text.trim_end().contains('\n') {
            text = text.replace('\r', "\n").into();
        }
        let mut lines = text.trim_end().lines().map(str::trim_end).zip(1..);
        let (version, _) = lines.next().ok_or(ReadErrorKind::Truncated)?;
        check_version(version)?;
        lines.find(|(line, _)| *line == DATA_LINE).ok_or(ReadErrorKind::Truncated)?;

        let mut reader = Reader::default();
        let lines: Vec<_> = lines.filter(|(text, _)| !text.is_empty()).collect();
        let parse_record = |&(text, line)| (serde_json::from_str(text), line);
        for (record, line) in
            lines.chunks(BATCH_LINES).flat_map(|batch| batch.par_iter().map(parse_record).collect::<Vec<_>>())
        {
            let create_error = |reason| ReadErrorKind::Corrupt { line, reason };
            if reader.ended {
                let reason = "a record follows the end record; were two files concatenated?";
                return Err(create_error(reason.into()));
            }
            match record {
                Ok(record) => reader.add_record(record, line).map_err(create_error)?,
                Err(error) if error.is_eof() && lines.last().is_some_and(|&(_, last)| last == line) => break,
                // Each record is parsed alone, so the parser's own line number is always 1.
                Err(error) => return Err(create_error(error.to_string().replace(" line 1 ", " "))),
            }
        }
        reader.into_profile()
    }
}

fn read_file(path: &Path) -> Result<Profile, ReadErrorKind> {
    let mut file = File::open(path)?;
    let mut bytes = Vec::new();
    // Checks the signature first, since a file of another type may be huge or endless.
    file.by_ref().take(4096).read_to_end(&mut bytes)?;
    strip_signature(&bytes)?;
    file.read_to_end(&mut bytes)?;
    Profile::from_bytes(&bytes)
}

fn strip_signature(bytes: &[u8]) -> Result<&[u8], ReadErrorKind> {
    let bytes = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes);
    let signature = SIGNATURE.as_bytes();
    bytes.strip_prefix(signature).ok_or_else(|| {
        if bytes.trim_ascii().is_empty() {
            ReadErrorKind::Empty
        } else if signature.starts_with(bytes) {
            ReadErrorKind::Truncated
        } else if is_wide_signature(bytes) {
            ReadErrorKind::WideEncoding
        } else {
            let known = FOREIGN_SIGNATURES.iter().find(|(start, _)| bytes.starts_with(start));
            ReadErrorKind::UnknownFormat(known.map(|&(_, kind)| kind))
        }
    })
}

/// ASCII text in UTF-16 or UTF-32 differs only by zero bytes and a byte order mark.
fn is_wide_signature(bytes: &[u8]) -> bool {
    let narrowed = bytes.iter().copied().filter(|byte| !matches!(byte, 0 | 0xfe | 0xff));
    narrowed.take(SIGNATURE.len()).eq(SIGNATURE.bytes())
}

fn check_version(text: &str) -> Result<(), ReadErrorKind> {
    match text.trim().parse::<u64>() {
        Ok(version) if version == u64::from(FORMAT_VERSION) => Ok(()),
        Ok(version) if version > u64::from(FORMAT_VERSION) => Err(ReadErrorKind::NewerVersion(version)),
        _ => Err(ReadErrorKind::Corrupt {
            line: 1,
            reason: format!("the format version is `{}`, expected {FORMAT_VERSION}", text.trim()),
        }),
    }
}

#[derive(Default)]
struct Reader {
    builder: ProfileBuilder,
    module: Option<usize>,
    unit: Option<usize>,
    /// For each function record, its index in the profile.
    functions: Vec<usize>,
    /// The highest thread slot that a function refers to, and the line of that record. It is checked at the end.
    highest_slot: Option<(u32, usize)>,
    ended: bool,
}

impl Reader {
    fn add_record(&mut self, record: Record, line: usize) -> Result<(), String> {
        match record {
            Record::Process(process) => {
                validate::validate_process(&process)?;
                self.builder.profile.processes.push(process.into_owned());
            }
            Record::Module(module) => self.module = Some(self.builder.add_module(module.into_owned())),
            Record::Unit(unit) => {
                let mut unit = unit.into_owned();
                let process = self.builder.profile.processes.last();
                unit.architecture = unit.architecture.or_else(|| Some(migrate::infer_architecture(&unit, process)));
                self.unit = Some(self.builder.add_unit(unit));
            }
            Record::Function(function) => {
                let mut function = function.into_owned();
                function.module = self.module.ok_or("a function record precedes the first module record")?;
                function.unit = self.unit.ok_or("a function record precedes the first unit record")?;
                validate::validate_function(&function)?;
                migrate::migrate_code(&mut function.code, self.builder.profile.units[function.unit].level);
                let slot = function.thread_slots.iter().map(|slot| (slot.slot, line)).max();
                self.highest_slot = self.highest_slot.max(slot);
                self.functions.push(self.builder.add_function(function));
            }
            Record::Stacks(stacks) => {
                let functions: Vec<_> = self.functions.iter().map(|&id| &self.builder.profile.functions[id]).collect();
                validate::validate_stacks(&stacks, &functions).map_err(|reason| format!("in the stacks, {reason}"))?;
                self.builder.add_stacks(stacks, &self.functions);
            }
            Record::Uninstrumented(uninstrumented) => {
                let unit = self.unit.ok_or("an `untouched` record precedes the first unit record")?;
                self.builder.add_uninstrumented_code(unit, uninstrumented.into_owned());
            }
            Record::End { .. } if self.builder.profile.processes.is_empty() => {
                return Err("the end record precedes the first process record".into());
            }
            Record::End { .. } => self.ended = true,
        }
        Ok(())
    }

    fn into_profile(self) -> Result<Profile, ReadErrorKind> {
        let profile = self.builder.profile;
        match self.highest_slot {
            _ if !self.ended => Err(ReadErrorKind::Truncated),
            Some((slot, line)) if slot as usize >= profile.iter_thread_slots().count() => {
                let reason = format!(
                    "thread slot {slot} is out of range; the slot count is {}",
                    profile.iter_thread_slots().count()
                );
                Err(ReadErrorKind::Corrupt { line, reason })
            }
            _ => Ok(profile),
        }
    }
}
