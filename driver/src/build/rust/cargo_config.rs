//! Reads keys of Cargo's configuration, with the precedence that the Cargo Book gives. Stable Cargo cannot print them.
//! A file that does not parse is skipped here, and Cargo reports it.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use toml::{Table, Value};

/// Stops a cycle of `include` keys.
const MAX_INCLUDE_DEPTH: usize = 16;

struct Layer {
    table: Table,
    /// The directory that relative paths start from.
    base_directory: PathBuf,
}

pub struct CargoConfig {
    working_directory: PathBuf,
    /// The layers of `--config`, then those of files. Both are in order of decreasing precedence.
    option_layers: Vec<Layer>,
    file_layers: Vec<Layer>,
}

fn load_file(path: &Path, depth: usize, layers: &mut Vec<Layer>) {
    let Some(table) = std::fs::read_to_string(path).ok().and_then(|text| text.parse::<Table>().ok()) else { return };
    let includes = table.get("include").and_then(Value::as_array).cloned().unwrap_or_default();
    layers.push(Layer { table, base_directory: path.ancestors().nth(2).unwrap_or(path).to_owned() });
    for include in includes.iter().rev().filter(|_| depth < MAX_INCLUDE_DEPTH) {
        if let Some(relative_path) = include.get("path").unwrap_or(include).as_str() {
            load_file(&path.with_file_name("").join(relative_path), depth + 1, layers);
        }
    }
}

impl CargoConfig {
    /// `options` are the values of `--config`: each is a file or `KEY=VALUE`.
    pub fn load<'a>(working_directory: &Path, options: impl DoubleEndedIterator<Item = &'a OsStr>) -> Self {
        let (mut option_layers, mut file_layers) = (Vec::new(), Vec::new());
        for option in options.rev() {
            match option.to_str().and_then(|text| text.parse().ok()) {
                Some(table) => option_layers.push(Layer { table, base_directory: working_directory.to_owned() }),
                None => load_file(&working_directory.join(option), 0, &mut option_layers),
            }
        }
        let cargo_home = std::env::var_os("CARGO_HOME").map(PathBuf::from);
        let cargo_home = cargo_home.or_else(|| Some(std::env::home_dir()?.join(".cargo")));
        for directory in working_directory.ancestors().map(|directory| directory.join(".cargo")).chain(cargo_home) {
            if let Some(path) =
                ["config", "config.toml"].map(|name| directory.join(name)).iter().find(|path| path.is_file())
            {
                load_file(path, 0, &mut file_layers);
            }
        }
        CargoConfig { working_directory: working_directory.to_owned(), option_layers, file_layers }
    }

    /// The value of `section.key`, and the directory that it is relative to.
    fn find_value(&self, section: &str, key: &str) -> Option<(Value, &Path)> {
        fn search_layers<'a>(layers: &'a [Layer], section: &str, key: &str) -> Option<(Value, &'a Path)> {
            layers.iter().find_map(|layer| Some((layer.table.get(section)?.get(key)?.clone(), &*layer.base_directory)))
        }
        let variable = std::env::var(format!("CARGO_{section}_{key}").to_uppercase().replace('-', "_"));
        search_layers(&self.option_layers, section, key)
            .or(variable.ok().map(|value| (Value::String(value), &*self.working_directory)))
            .or_else(|| search_layers(&self.file_layers, section, key))
    }

    /// The user's rustc wrapper: an absolute path or a name to search for. Empty if there is none.
    pub fn get_rustc_wrapper(&self) -> PathBuf {
        let variable = std::env::var_os("RUSTC_WRAPPER").map(|value| (PathBuf::from(value), &*self.working_directory));
        let configured =
            || self.find_value("build", "rustc-wrapper").and_then(|(value, base)| Some((value.as_str()?.into(), base)));
        match variable.or_else(configured) {
            Some((path, base_directory)) if path.components().count() > 1 => base_directory.join(path),
            wrapper => wrapper.map(|(name, _)| name).unwrap_or_default(),
        }
    }

    pub fn iter_tables(&self) -> impl Iterator<Item = &Table> {
        self.option_layers.iter().chain(&self.file_layers).map(|layer| &layer.table)
    }

    /// The arguments that the alias `name` stands for.
    pub fn get_alias(&self, name: &str) -> Option<Vec<String>> {
        match self.find_value("alias", name)?.0 {
            Value::String(text) => Some(text.split_whitespace().map(str::to_owned).collect()),
            list => list.try_into().ok(),
        }
    }
}
