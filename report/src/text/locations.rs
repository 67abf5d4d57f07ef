//! Formats source locations and loop sites.

use super::names::FunctionNames;
use instrcc_profile::names::get_original_symbol;
use instrcc_profile::query::SourceLocation;

pub fn format_location(location: SourceLocation) -> String {
    format!("{}:{}", location.resolved_file.display_name, location.line)
}

pub fn get_file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The function, label and source locations that identify a loop.
#[derive(Clone, Copy)]
pub struct LoopSite<'a> {
    pub symbol: &'a str,
    pub label: &'a str,
    pub location: Option<SourceLocation<'a>>,
    pub user_location: Option<SourceLocation<'a>>,
}

impl<'a> LoopSite<'a> {
    /// The functions that [`Self::format_site`] names.
    pub fn iter_symbols(self) -> impl Iterator<Item = &'a str> {
        let innermost = self.location.map_or(self.symbol, |location| self.get_function_symbol(location));
        self.user_location.map(|user| self.get_function_symbol(user)).into_iter().chain([innermost])
    }

    /// A recursive function that is inlined into its own clone has the clone's name.
    fn get_function_symbol(self, location: SourceLocation<'a>) -> &'a str {
        if get_original_symbol(location.function) == get_original_symbol(self.symbol) {
            self.symbol
        } else {
            location.function
        }
    }

    /// The line of user code comes first: `main.cpp:12 run > std::sort`.
    pub fn format_site(self, names: &FunctionNames) -> String {
        let format_frame = |frame: SourceLocation| {
            format!("{} {}", format_location(frame), names.get_name(self.get_function_symbol(frame)))
        };
        match (self.user_location, self.location) {
            (Some(user), Some(location)) => {
                format!("{} > {}", format_frame(user), names.get_name(self.get_function_symbol(location)))
            }
            (_, Some(location)) => format_frame(location),
            (_, None) => format!("{} at {}", names.get_name(self.symbol), self.label),
        }
    }
}

/// `with_text`, truncated to `max_length` characters and an ellipsis.
pub fn truncate_text(text: String, max_length: usize) -> String {
    match text.char_indices().nth(max_length) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}

/// Joins the first three distinct `items`, followed by the number of others.
pub fn join_distinct_items(items: impl IntoIterator<Item = String>) -> String {
    const MAX_ITEMS: usize = 3;
    let mut seen = std::collections::HashSet::new();
    let mut distinct: Vec<_> = items.into_iter().filter(|item| seen.insert(item.clone())).collect();
    if distinct.len() > MAX_ITEMS {
        let omitted_count = distinct.len() - MAX_ITEMS;
        distinct.truncate(MAX_ITEMS);
        distinct.push(format!("and {omitted_count} more"));
    }
    distinct.join("; ")
}
