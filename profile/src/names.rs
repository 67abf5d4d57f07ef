//! Demangles and shortens symbols for display and matching.

use cpp_demangle::{DemangleNodeType, DemangleOptions, DemangleWrite};
use std::borrow::Cow;
use std::fmt::{self, Write};

/// Bounds the output, since back-references let a short symbol expand to a name of exponential length.
const MAX_NAME_LENGTH: usize = 16 * 1024;

/// Suffixes of a copy of a whole function.
const CLONE_SUFFIXES: [&str; 7] = ["isra", "constprop", "lto_priv", "localalias", "llvm", "specialized", "__uniq"];
/// Suffixes of code that the optimizer outlined from a function.
const OUTLINED_SUFFIXES: [&str; 2] = ["part", "cold"];
/// The suffix of an OpenMP region, which is a function of its own in every build.
const OPENMP_SUFFIX: &str = "_omp_fn";

/// The full source-level name of a C++ or Rust symbol. Any other symbol is returned unchanged.
pub fn demangle_symbol(symbol: &str) -> String {
    let (stem, suffixes) = split_suffixes(symbol);
    match demangle_rust(stem).or_else(|| demangle_cpp(stem, Detail::Full)) {
        Some(name) if suffixes.is_empty() => name,
        Some(name) => format!("{name} [clone {suffixes}]"),
        None => symbol.to_owned(),
    }
}

/// A name that fits a table: no parameters, return type or template arguments. Of the compiler's
/// suffixes it keeps those that name a part of the function, such as `.part.0`.
pub fn shorten_symbol(symbol: &str) -> String {
    let (stem, suffixes) = split_suffixes(symbol);
    let name = demangle_rust(stem)
        .map(|name| strip_generics(&name))
        .or_else(|| demangle_cpp(stem, Detail::Short).map(|name| strip_parameters(&name)))
        .unwrap_or_else(|| strip_template_arguments(stem).to_owned());
    name + &filter_suffixes(suffixes, |kind| !CLONE_SUFFIXES.contains(&kind))
}

/// A [short name](shorten_symbol) with its template arguments and all suffixes, such as `sum<int>`.
pub fn format_instance_name(symbol: &str) -> String {
    let (stem, suffixes) = split_suffixes(symbol);
    let name = demangle_rust(stem).or_else(|| demangle_cpp(stem, Detail::Instance).map(|name| strip_parameters(&name)));
    name.unwrap_or_else(|| stem.to_owned()) + suffixes
}

/// Like [`format_instance_name`] without the suffixes, so that it is equal for all clones of an instance.
pub fn format_original_instance_name(symbol: &str) -> String {
    format_instance_name(split_suffixes(symbol).0)
}

/// The symbol that a clone or an outlined part was derived from. It is stable across builds.
pub fn get_original_symbol(symbol: &str) -> String {
    let (stem, suffixes) = split_suffixes(symbol);
    // A Rust symbol holds a hash that changes from build to build.
    let stem = demangle_rust(stem).unwrap_or_else(|| stem.to_owned());
    stem + &filter_suffixes(suffixes, |kind| kind == OPENMP_SUFFIX)
}

/// Whether `name` equals any form in which a report shows `symbol`, with or without leading namespaces.
pub(crate) fn matches_name(symbol: &str, name: &str) -> bool {
    let formatters: [fn(&str) -> String; 5] =
        [shorten_symbol, format_original_instance_name, format_instance_name, demangle_symbol, get_original_symbol];
    formatters.iter().any(|format_name| {
        format_name(symbol).strip_suffix(name).is_some_and(|scope| scope.is_empty() || scope.ends_with("::"))
    })
}

/// Whether the optimizer derived this function from another.
pub(crate) fn is_clone(symbol: &str) -> bool {
    split_suffixes(symbol).1.split('.').any(|kind| ["isra", "constprop", "specialized", "part"].contains(&kind))
}

/// The unqualified name, which is all that some compilers record for an inlined function.
pub(crate) fn get_base_name(symbol: &str) -> String {
    let name = shorten_symbol(symbol);
    let (stem, suffixes) = split_suffixes(&name);
    stem.rsplit("::").next().unwrap_or(stem).to_owned() + &filter_suffixes(suffixes, |kind| kind == OPENMP_SUFFIX)
}

/// If `symbol` is that of a lambda or depends on one, its demangled name without the numbers of lambdas. Compilers
/// assign those in source order, so a new lambda changes the symbols of the following ones.
pub(crate) fn strip_lambda_numbers(symbol: &str) -> Option<String> {
    let name = demangle_symbol(symbol);
    let mut stripped = String::new();
    for c in name.chars() {
        if !(c.is_ascii_digit() && (stripped.ends_with('#') || stripped.ends_with("$_"))) {
            stripped.push(c);
        }
    }
    (stripped != name).then_some(stripped)
}

/// Whether `c` could control a terminal, break a line or reorder the surrounding text.
pub fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` with every [unprintable](is_unprintable) character spelled as an escape.
pub fn escape_unprintable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unprintable) {
        return text.into();
    }
    let mut escaped = String::new();
    for c in text.chars() {
        if is_unprintable(c) {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped.into()
}

/// Splits `f.part.0.isra.0` into `f` and `.part.0.isra.0`.
fn split_suffixes(symbol: &str) -> (&str, &str) {
    let mut parts = symbol.split('.');
    let mut stem = parts.next().map_or(0, str::len);
    for part in parts {
        if stem > 0 && (CLONE_SUFFIXES.contains(&part) || OUTLINED_SUFFIXES.contains(&part) || part == OPENMP_SUFFIX) {
            break;
        }
        stem += 1 + part.len();
    }
    symbol.split_at(stem)
}

/// The suffixes whose kind satisfies `is_kept`, each with the number that follows it.
fn filter_suffixes(suffixes: &str, is_kept: impl Fn(&str) -> bool) -> String {
    let mut kept = String::new();
    let mut keeping = false;
    for part in suffixes.split('.').skip(1) {
        if !part.starts_with(|c: char| c.is_ascii_digit()) {
            keeping = is_kept(part);
        }
        if keeping {
            kept.extend([".", part]);
        }
    }
    kept
}

fn demangle_rust(symbol: &str) -> Option<String> {
    if symbol.len() > MAX_NAME_LENGTH || !(symbol.starts_with("_R") || has_rust_hash(symbol)) {
        return None;
    }
    let mut name = String::new();
    write!(name, "{:#}", rustc_demangle::try_demangle(symbol).ok()?).ok()?;
    (name.len() <= MAX_NAME_LENGTH).then_some(name)
}

/// Rust's legacy mangling is also valid C++ mangling. Only the final `17h<16 digits>E` distinguishes it.
fn has_rust_hash(symbol: &str) -> bool {
    matches!(
        symbol.as_bytes().last_chunk::<20>(),
        Some([b'1', b'7', b'h', hash @ .., b'E']) if hash.iter().all(u8::is_ascii_hexdigit)
    )
}

#[derive(Clone, Copy, PartialEq)]
enum Detail {
    Full,
    Instance,
    Short,
}

fn demangle_cpp(symbol: &str, detail: Detail) -> Option<String> {
    // The demangler also accepts bare types, and would turn a C function `f` into `float`.
    if !symbol.starts_with("_Z") || symbol.len() > MAX_NAME_LENGTH {
        return None;
    }
    // The demangler fails on some of gcc's `enable_if` return types, but has parsed the name by then.
    let (parsed, unparsed) = cpp_demangle::Symbol::with_tail(symbol).ok()?;
    let options = match detail {
        Detail::Full if unparsed.is_empty() => DemangleOptions::new(),
        _ => DemangleOptions::new().no_params().no_return_type(),
    };
    let mut writer = CppName { detail, text: String::new(), total_length: 0, depth: 0, hidden_from: None };
    parsed.structured_demangle(&mut writer, &options).ok()?;
    if !unparsed.is_empty() {
        writer.text.push_str("(…)");
    }
    Some(writer.text)
}

/// Collects a C++ name. Dropping template arguments by syntax node leaves `operator<` intact.
struct CppName {
    detail: Detail,
    text: String,
    total_length: usize,
    depth: usize,
    /// The depth of the template arguments that are being left out.
    hidden_from: Option<usize>,
}

impl DemangleWrite for CppName {
    fn push_demangle_node(&mut self, node: DemangleNodeType) {
        self.depth += 1;
        if self.detail == Detail::Short && node == DemangleNodeType::TemplateArgs {
            self.hidden_from.get_or_insert(self.depth);
        }
    }

    fn pop_demangle_node(&mut self) {
        self.hidden_from.take_if(|from| *from == self.depth);
        self.depth = self.depth.saturating_sub(1);
    }

    fn write_string(&mut self, fragment: &str) -> fmt::Result {
        self.total_length += fragment.len();
        if self.text.len() > MAX_NAME_LENGTH || self.total_length > 16 * MAX_NAME_LENGTH {
            return Err(fmt::Error);
        }
        if self.hidden_from.is_none() {
            self.text.push_str(fragment);
        }
        Ok(())
    }
}

/// Drops the parameter lists that remain inside a name: those of lambdas and enclosing functions.
fn strip_parameters(name: &str) -> String {
    const REPLACED: [(&str, &str); 6] = [
        ("(anonymous namespace)::", ""),
        ("operator()", "operator()"),
        (" const::", "::"),
        ("[abi:cxx11]", ""),
        ("__cxx11::", ""),
        // The demangler puts its own brackets around template arguments.
        ("<>", ""),
    ];
    let mut short = String::new();
    let mut depth = 0_usize;
    let mut rest = name;
    while let Some(c) = rest.chars().next() {
        if depth == 0
            && let Some((from, to)) = REPLACED.iter().find(|(from, _)| rest.starts_with(from))
        {
            short.push_str(to);
            rest = &rest[from.len()..];
            continue;
        }
        match c {
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ if depth == 0 => short.push(c),
            _ => {}
        }
        rest = &rest[c.len_utf8()..];
    }
    short.trim_end_matches(" const").trim_end().to_owned()
}

/// For an inlined function with no linkage name, gcc gives the bare name and its template arguments.
fn strip_template_arguments(name: &str) -> &str {
    let find_end = |operator: &str| Some(name.find(operator)? + operator.len());
    let start = ["operator<<", "operator<"].into_iter().find_map(find_end).unwrap_or(0);
    match name[start..].find('<') {
        Some(offset) if start + offset > 0 => name[..start + offset].trim_end(),
        _ => name,
    }
}

/// Drops Rust's generic arguments, but not the brackets of `<T as Trait>` or `<impl T>`.
fn strip_generics(name: &str) -> String {
    let mut short = String::new();
    let mut depth = 0_usize;
    let mut previous = ' ';
    for (offset, c) in name.char_indices() {
        let follows_path = previous.is_alphanumeric() || matches!(previous, '_' | ':');
        if c == '<' && (depth > 0 || follows_path && !name[offset..].starts_with("<impl ")) {
            short.truncate(short.trim_end_matches(':').len());
            depth += 1;
        } else if depth == 0 {
            short.push(c);
        } else if c == '>' && previous != '-' {
            depth -= 1;
        }
        previous = c;
    }
    short
}
