//! `-D` and `-U` as a profile records them. Profiles are shared, and a value may be a secret or a path.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

/// The longest number that is recorded. The instructions that use such a constant show it anyway.
const MAX_DIGITS: usize = 9;
/// The flags reach the hook in one variable, whose size the kernel limits.
const MAX_MACROS: usize = 1000;

/// By name, the last option for each.
#[derive(Debug, Default)]
pub struct Macros(BTreeMap<String, String>);

impl Macros {
    /// Takes any option, joined to its value.
    pub fn record_option(&mut self, option: &str) {
        if let Some(passed_on) = option.strip_prefix("-Wp,") {
            return passed_on.split(',').for_each(|option| self.record_option(option));
        }
        let Some((kind @ ("-D" | "-U"), text)) = option.split_at_checked(2) else { return };
        let (name, rest) = text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len()));
        let is_small_number = |value: &str| value.len() <= MAX_DIGITS && value.chars().all(|c| c.is_ascii_digit());
        let flag = match rest.strip_prefix('=').map_or(rest.is_empty(), is_small_number) {
            true => format!("{kind}{text}"),
            // One byte tells most values apart, and is too little to confirm a guess.
            false => format!("{kind}{name}=#{:02x}", rustc_hash::FxBuildHasher.hash_one(rest) as u8),
        };
        self.0.insert(name.to_owned(), flag);
    }

    pub fn iter_flags(&self) -> impl Iterator<Item = &String> {
        self.0.values().take(MAX_MACROS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record_all(options: &[&str]) -> Vec<String> {
        let mut macros = Macros::default();
        options.iter().for_each(|option| macros.record_option(option));
        macros.iter_flags().cloned().collect()
    }

    #[test]
    fn keeps_last_option_for_each_name() {
        let options = ["-DN=1", "-O2", "-DFAST", "-Wp,-MD,x.d,-DN=1000", "-UFAST", "-DEMPTY=", "-é"];
        assert_eq!(record_all(&options), ["-DEMPTY=", "-UFAST", "-DN=1000"]);
    }

    #[test]
    fn hides_values_other_than_small_numbers() {
        for rest in ["=\"/a path\"", "=1234567890", "=0xdecaf", "(a, b)=a -O0 b", " 5"] {
            let found = record_all(&[&format!("-DX{rest}")]);
            assert!(found[0].starts_with("-DX=#") && found[0].len() == 7, "{found:?}");
        }
    }
}
