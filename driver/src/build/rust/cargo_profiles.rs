//! Recognizes the crates that only build scripts and procedural macros use, so that they compile at plain speed.
//!
//! Cargo does not tell rustc which crates those are, but by default it builds them with neither optimization nor debug
//! information. Every built-in profile gives the program's crates one of the two.

use toml::{Table, Value};

/// Set if the user's profiles keep that distinction. Otherwise every library is prepared for probes.
pub const HOST_CRATES_DIFFER_VARIABLE: &str = "INSTRCC_CARGO_HOST_CRATES_DIFFER";

/// Whether `key = value` in the profile `name` can leave a crate without both optimization and debug information.
fn is_ambiguous_setting(name: &str, key: &str, value: &str) -> bool {
    match key {
        "opt-level" => value == "0" && !["dev", "test"].contains(&name),
        "debug" => ["0", "false", "none"].contains(&value) && !["release", "bench"].contains(&name),
        _ => false,
    }
}

/// Searches the profile `name` and its overrides for packages.
fn has_ambiguous_setting(name: &str, settings: &Table) -> bool {
    settings.iter().any(|(key, value)| match value {
        Value::Table(overrides) => key != "build-override" && has_ambiguous_setting(name, overrides),
        Value::String(text) => is_ambiguous_setting(name, key, text),
        Value::Integer(number) => is_ambiguous_setting(name, key, &number.to_string()),
        Value::Boolean(flag) => is_ambiguous_setting(name, key, &flag.to_string()),
        _ => false,
    })
}

/// `tables` are the workspace's manifest and the configuration layers. `variables` are the environment.
pub fn can_recognize_host_crates<'a>(
    tables: impl Iterator<Item = &'a Table>,
    mut variables: impl Iterator<Item = (String, String)>,
) -> bool {
    let mut profiles = tables.filter_map(|table| table.get("profile")?.as_table()).flatten();
    let is_ambiguous_variable = |(variable, value): (String, String)| {
        let variable = variable.to_lowercase().replace('_', "-");
        ["opt-level", "debug"].iter().any(|key| {
            let name =
                variable.strip_prefix("cargo-profile-").and_then(|rest| rest.strip_suffix(key)?.strip_suffix('-'));
            name.is_some_and(|name| !name.ends_with("build-override") && is_ambiguous_setting(name, key, &value))
        })
    };
    !profiles.any(|(name, settings)| settings.as_table().is_some_and(|settings| has_ambiguous_setting(name, settings)))
        && !variables.any(is_ambiguous_variable)
}

#[cfg(test)]
mod tests {
    use super::can_recognize_host_crates;

    fn can_recognize(manifest: &str, variable: &str, value: &str) -> bool {
        can_recognize_host_crates([manifest.parse().unwrap()].iter(), [(variable.into(), value.into())].into_iter())
    }

    #[test]
    fn accepts_profiles_with_optimization_or_debug_information() {
        for manifest in [
            "",
            "profile.release.debug = false",
            "profile.dev.opt-level = 0",
            "profile.release.build-override.opt-level = 0",
        ] {
            assert!(can_recognize(manifest, "CARGO_PROFILE_RELEASE_DEBUG", "0"), "{manifest}");
        }
    }

    #[test]
    fn rejects_profiles_that_can_lack_both() {
        for manifest in
            ["profile.dev.debug = 'none'", "profile.dev.package.'*'.debug = false", "profile.fast.opt-level = 0"]
        {
            assert!(!can_recognize(manifest, "HOME", ""), "{manifest}");
        }
        assert!(!can_recognize("", "CARGO_PROFILE_DEV_DEBUG", "false"));
        assert!(!can_recognize("", "CARGO_PROFILE_RELEASE_OPT_LEVEL", "0"));
    }
}
