use crate::common::{create_example, random, serialize_profile};
use instrcc_profile::{Profile, ReadErrorKind};
use proptest::prelude::*;

fn get_error_message(file: impl AsRef<[u8]>) -> String {
    Profile::from_bytes(file.as_ref()).unwrap_err().to_string()
}

#[test]
fn reports_specific_error_for_each_invalid_file() {
    let valid = serialize_profile(&create_example());
    for (file, message) in [
        (" \n".into(), "is empty"),
        ("hello".into(), "is not an instrcc profile"),
        ("gmon\x01".into(), "a gprof profile"),
        ("\x7fELF".into(), "a program"),
        (valid.replace("format 1", "format 2"), "newer instrcc"),
        (valid.replace("\"pid\":7,\"host", "\"pid\":x,\"host"), "corrupt at line 4"),
        (
            valid.replace("[0,20,2,3]", "[0,20,2,6]"),
            "earlier debug location index 6 is out of range, expected less than 6",
        ),
        (valid.replace("[[null,1,1", "[[1,1,1"), "earlier loop index 1 is out of range, expected less than 0"),
        (valid.replace("\"edges\":[1]", "\"edges\":[]"), "0 edge counts, expected 1"),
        (valid.replace("[\".L3\",2,", "[\".L3\",8,"), "do not cover"),
        (valid.repeat(2), "two files concatenated"),
    ] {
        let actual = get_error_message(file);
        assert!(actual.contains(message), "{actual} does not contain {message}");
    }
}

#[test]
fn rejects_missing_file_and_directory() {
    let directory = tempfile::tempdir().unwrap();
    let missing = Profile::read(directory.path().join("absent")).unwrap_err();
    assert!(missing.to_string().contains("absent does not exist"));
    assert!(matches!(Profile::read(directory.path()).unwrap_err().kind, ReadErrorKind::Directory));
}

#[test]
fn rejects_file_truncated_at_any_offset() {
    let file = serialize_profile(&create_example());
    for end in 1..file.trim_end().len() {
        assert!(get_error_message(&file[..end]).contains("truncated"), "at {end}");
    }
}

#[test]
fn accepts_byte_order_mark_and_any_line_ending() {
    for line_end in ["\r\n", "\r", " \t\n", "  \r\n", "\n\n"] {
        let file = format!("\u{feff}{}\r\n\r\n", serialize_profile(&create_example()).replace('\n', line_end));
        assert_eq!(Profile::from_bytes(file.as_bytes()).unwrap(), create_example(), "{line_end:?}");
    }
}

#[test]
fn rejects_utf16() {
    let file = format!("\u{feff}{}", serialize_profile(&create_example()));
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        assert!(get_error_message(file.encode_utf16().flat_map(to_bytes).collect::<Vec<_>>()).contains("UTF-16"));
    }
}

#[test]
fn replaces_invalid_utf8() {
    let file = serialize_profile(&create_example());
    let latin1: Vec<_> = file.replace("demo.c", "d~mo.c").bytes().map(|b| if b == b'~' { 0xe9 } else { b }).collect();
    assert_eq!(Profile::from_bytes(&latin1).unwrap().units[0].source, "d\u{fffd}mo.c");
}

proptest! {
    #![proptest_config(random::get_config())]

    #[test]
    fn round_trips_random_profile(profile in random::generate_profile()) {
        prop_assert_eq!(Profile::from_bytes(serialize_profile(&profile).as_bytes()).unwrap(), profile);
    }

    #[test]
    fn merges_and_writes_any_accepted_file(file in random::generate_mutated_file()) {
        if let Ok(mut profile) = Profile::from_bytes(file.as_bytes()) {
            profile.merge_profile(profile.clone());
            let again = Profile::from_bytes(serialize_profile(&profile).as_bytes()).unwrap();
            prop_assert_eq!(again.functions.len(), profile.functions.len());
        }
    }
}
