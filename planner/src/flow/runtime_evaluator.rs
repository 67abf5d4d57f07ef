//! Compiles the runtime's count reconstruction for the host, and runs it on encoded records.

use super::expressions::{CounterExpression, ValueLayout};
use crate::record::encoding::encode_expressions;
use instrcc_abi::records::{LoopValue, RecordHeader, RecordPart, RecordParts};
use libloading::Library;
use std::process::Command;
use std::sync::LazyLock;

/// The type of `evaluate_expressions` in `dump/count_reconstruction.h`.
type Evaluator = unsafe extern "C" fn(record: *const RecordHeader, values: *mut i64, is_suspect: bool) -> bool;

static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
    let directory = tempfile::tempdir().unwrap();
    instrcc_runtime::SOURCE.extract(&directory).unwrap();
    let arguments = ["-shared", "dump/count_reconstruction.c", "-o", "evaluator.so"];
    let status = Command::new("cc").args(instrcc_runtime::FLAGS).args(arguments).current_dir(&directory).status();
    assert!(status.unwrap().success(), "cc {arguments:?} failed");
    // SAFETY: the library has no constructors.
    unsafe { Library::new(directory.path().join("evaluator.so")) }.unwrap()
});

/// Evaluates `expressions` over `values`, which `layout` indexes. Returns whether flow balances.
pub fn evaluate_in_runtime(layout: ValueLayout, expressions: &[CounterExpression], values: &mut [i64]) -> bool {
    assert_eq!(values.len(), layout.0.get_loop_value_index(layout.0.loop_count, LoopValue::Entries));
    let mut parts = RecordParts::default();
    parts[RecordPart::Expressions as usize] = encode_expressions(expressions);
    let bytes = parts.concat();
    // The headers after the first are aligned storage for the parts.
    let header = RecordHeader::new(layout.0, Default::default(), &parts);
    let mut record = vec![header; 1 + bytes.len().div_ceil(size_of::<RecordHeader>())];
    // SAFETY: `record` has space for `bytes`, a header is plain integers, and `values` has the length that it states.
    unsafe {
        record.as_mut_ptr().add(1).cast::<u8>().copy_from(bytes.as_ptr(), bytes.len());
        LIBRARY.get::<Evaluator>("evaluate_expressions").unwrap()(record.as_ptr(), values.as_mut_ptr(), false)
    }
}
