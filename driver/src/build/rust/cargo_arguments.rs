//! The parts of Cargo's command line that instrcc needs. The options are those of `cargo help COMMAND`.

use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;

/// Long options whose value can be the next argument. The last line has nextest's, as far as Cargo lacks them.
const LONG_OPTIONS_WITH_VALUE: &str = "--artifact-dir --bench --bin --branch --color --config --crate-type --example \
    --exclude --explain --features --git --index --jobs --lockfile-path --manifest-path --message-format --package --path \
    --print --profile --registry --rev --root --tag --target --target-dir --test --version \
    --cargo-profile --config-file --filterset";
const SHORT_OPTIONS_WITH_VALUE: [(u8, &str); 7] = [
    (b'C', "-C"),
    (b'E', "--filterset"),
    (b'F', "--features"),
    (b'Z', "-Z"),
    (b'j', "--jobs"),
    (b'm', "--manifest-path"),
    (b'p', "--package"),
];

/// An option under its long name, or a positional argument with an empty name.
pub struct Item {
    pub name: String,
    pub value: OsString,
    /// The indices of its arguments.
    pub span: Range<usize>,
}

/// The items that Cargo interprets, without the arguments of the program that it runs.
pub struct CargoArguments(Vec<Item>);

impl CargoArguments {
    pub fn parse(arguments: &[OsString]) -> Self {
        let (mut parsed, mut index) = (CargoArguments(Vec::new()), 0);
        while let Some(argument) = arguments.get(index).filter(|argument| *argument != "--") {
            let (bytes, start) = (argument.as_bytes(), index);
            index += 1;
            let (name, joined_value) = match bytes {
                [b'-', b'-', ..] => {
                    let (name, value) = bytes.split_at(memchr::memchr(b'=', bytes).unwrap_or(bytes.len()));
                    let name = String::from_utf8_lossy(name).into_owned();
                    let has_value = LONG_OPTIONS_WITH_VALUE.split_whitespace().any(|option| option == name);
                    (name, (!has_value || !value.is_empty()).then_some(value.get(1..).unwrap_or_default()))
                }
                [b'-', letters @ ..] => parse_short_options(letters),
                [b'+', ..] if start == 0 => ("+".to_owned(), Some(bytes)),
                // For `cargo run`, the first positional argument starts those of the program.
                _ if parsed.get_subcommand().is_some_and(|command| command.value == "run" || command.value == "r") => {
                    break;
                }
                _ => (String::new(), Some(bytes)),
            };
            let value = joined_value.map(OsStr::from_bytes).or_else(|| {
                let next = arguments.get(index).filter(|next| !next.as_bytes().starts_with(b"-"))?;
                index += 1;
                Some(next)
            });
            parsed.0.push(Item { name, value: value.unwrap_or_default().to_owned(), span: start..index });
        }
        parsed
    }

    pub fn iter_items(&self) -> impl Iterator<Item = &Item> {
        self.0.iter()
    }

    /// Every use of the option `name`. With an empty name, the positional arguments.
    pub fn find_all(&self, name: &str) -> impl DoubleEndedIterator<Item = &Item> {
        self.0.iter().filter(move |item| item.name == name)
    }

    pub fn get_value(&self, name: &str) -> Option<&OsStr> {
        self.find_all(name).next_back().map(|item| item.value.as_os_str())
    }

    pub fn has_option(&self, name: &str) -> bool {
        self.get_value(name).is_some()
    }

    pub fn get_subcommand(&self) -> Option<&Item> {
        self.find_all("").next()
    }
}

/// Returns the option that ends a cluster such as `-qrm`, and its value unless that is the next argument.
fn parse_short_options(letters: &[u8]) -> (String, Option<&[u8]>) {
    for (index, letter) in letters.iter().enumerate() {
        if let Some((_, name)) = SHORT_OPTIONS_WITH_VALUE.iter().find(|(short, _)| short == letter) {
            let value = &letters[index + 1..];
            return (name.to_string(), (!value.is_empty()).then(|| value.strip_prefix(b"=").unwrap_or(value)));
        }
    }
    (if letters.contains(&b'h') { "--help" } else { "-" }.to_owned(), Some(&[]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> CargoArguments {
        CargoArguments::parse(&Vec::from_iter(line.split(' ').map(OsString::from)))
    }

    #[test]
    fn finds_the_manifest_in_every_spelling() {
        for option in ["--manifest-path a/b", "--manifest-path=a/b", "-m a/b", "-ma/b", "-m=a/b", "-qrm a/b", "-rma/b"]
        {
            let arguments = parse(&format!("+stable --color never build {option} --bin"));
            assert_eq!(arguments.get_value("--manifest-path"), Some("a/b".as_ref()), "{option}");
            assert_eq!(arguments.get_subcommand().unwrap().value, "build");
        }
    }

    #[test]
    fn ignores_the_arguments_of_the_program() {
        for line in ["run -p app input -h --target-dir x", "test -- -h --target-dir x"] {
            assert!(!parse(line).has_option("--help") && !parse(line).has_option("--target-dir"), "{line}");
        }
        assert_eq!(parse("test name --target-dir x").find_all("--target-dir").next().unwrap().span, 2..4);
    }
}
