//! Finds the class and namespace of a C++ function from its source text.
//!
//! With `-g1`, clang describes every inlined function by its unqualified name, and gcc every one with internal linkage.
//! Nothing is preprocessed, so a function that a macro defines has no known scope.

use std::ops::RangeInclusive;

/// Replaces a parenthesized group in a declaration.
const PARENTHESES: &str = "()";

#[derive(Clone, Copy)]
struct Token<'a> {
    text: &'a str,
    line: u32,
}

/// A block at namespace or class scope, usually a function's body.
struct Definition {
    scopes: Vec<String>,
    /// The tokens before the block, without template arguments and the contents of parentheses.
    declaration: Vec<String>,
    lines: RangeInclusive<u32>,
}

/// The function definitions of one file. Empty if its braces are unbalanced, as conditional compilation can make them.
#[derive(Default)]
pub struct CppScopes(Vec<Definition>);

impl CppScopes {
    pub fn new(source: &str) -> Self {
        Self(parse_definitions(&tokenize_source(source)).unwrap_or_default())
    }

    /// The qualified name of the function `name` whose definition contains `line`. `None` if it is global or unknown.
    pub fn qualify_name(&self, name: &str, line: u32) -> Option<String> {
        let identifier = name.trim_start_matches('~').split(|c| !is_identifier_character(c)).next()?;
        let first = self.0.partition_point(|definition| *definition.lines.end() < line);
        let definitions = self.0[first..].iter().take_while(|definition| definition.lines.contains(&line));
        let mut scopes = definitions.filter_map(|Definition { scopes, declaration, .. }| {
            let is_name =
                |pair: &[String]| pair[0] == identifier && (pair[1] == PARENTHESES || identifier == "operator");
            let index = declaration.windows(2).position(is_name)?;
            let mut path = get_trailing_path(&Vec::from_iter(declaration[..=index].iter().map(String::as_str)));
            path.pop();
            Some([scopes, &path[..]].concat().join("::"))
        });
        let scope = scopes.next().filter(|first| !first.is_empty() && scopes.all(|other| other == *first))?;
        Some(format!("{scope}::{name}"))
    }
}

fn is_identifier_character(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The identifiers and punctuation of `source`, without comments, string literals and preprocessor directives.
fn tokenize_source(source: &str) -> Vec<Token<'_>> {
    let (mut tokens, mut rest, mut line) = (Vec::new(), source, 1);
    while let Some(first) = rest.chars().next() {
        let find_end = |terminator: &str| rest.find(terminator).map_or(rest.len(), |index| index + terminator.len());
        let (length, is_token) = match first {
            '/' if rest.starts_with("//") => (find_end("\n"), false),
            '/' if rest.starts_with("/*") => (find_end("*/"), false),
            'R' if let Some((delimiter, _)) = rest.strip_prefix("R\"").and_then(|text| text.split_once('(')) => {
                (find_end(&format!("){delimiter}\"")), false)
            }
            '#' => (find_unescaped_end(rest, b'\n'), false),
            '"' | '\'' => (find_unescaped_end(rest, first as u8), false),
            ':' if rest.starts_with("::") => (2, true),
            _ if is_identifier_character(first) => {
                let is_part = |c| is_identifier_character(c) || c == '\'' && first.is_ascii_digit();
                (rest.find(|c| !is_part(c)).unwrap_or(rest.len()), true)
            }
            _ => (first.len_utf8(), !first.is_whitespace()),
        };
        let text;
        (text, rest) = rest.split_at(length);
        tokens.extend(is_token.then_some(Token { text, line }));
        line += text.matches('\n').count() as u32;
    }
    tokens
}

/// The offset after the first unescaped `terminator` or line end that follows the first byte of `text`.
fn find_unescaped_end(text: &str, terminator: u8) -> usize {
    let mut is_escaped = false;
    let index = text.bytes().skip(1).position(|byte| {
        let is_end = !is_escaped && (byte == terminator || byte == b'\n');
        is_escaped = if is_escaped { byte == b'\r' } else { byte == b'\\' };
        is_end
    });
    index.map_or(text.len(), |index| index + 2)
}

/// The index of the token that closes the bracket at `start`.
fn find_closing_bracket(tokens: &[Token], start: usize, closing: &str) -> Option<usize> {
    let mut depth = 0;
    (start..tokens.len()).find(|&index| {
        depth += i32::from(tokens[index].text == tokens[start].text) - i32::from(tokens[index].text == closing);
        depth == 0
    })
}

fn parse_definitions(tokens: &[Token]) -> Option<Vec<Definition>> {
    let (mut definitions, mut scopes, mut declaration) = (Vec::new(), Vec::new(), Vec::<&str>::new());
    let (mut index, mut first_line) = (0, 0);
    while let Some(&Token { text, line }) = tokens.get(index) {
        if declaration.is_empty() {
            first_line = line;
        }
        match text {
            "(" => {
                index = find_closing_bracket(tokens, index, ")")?;
                declaration.push(PARENTHESES);
            }
            ">" if let Some(start) = declaration.iter().rposition(|&text| text == "<")
                && !declaration[..start].ends_with(&["operator"]) =>
            {
                declaration.truncate(start)
            }
            "{" if let Some(names) = parse_scope_names(&declaration) => {
                scopes.push(names);
                declaration.clear();
            }
            "{" => {
                index = find_closing_bracket(tokens, index, "}")?;
                definitions.push(Definition {
                    scopes: scopes.concat(),
                    declaration: declaration.iter().map(|&text| text.to_owned()).collect(),
                    lines: first_line..=tokens[index].line,
                });
                // A constructor continues after a member's braced initializer.
                if tokens.get(index + 1).is_none_or(|next| !matches!(next.text, "{" | ",")) {
                    declaration.clear();
                }
            }
            "}" => {
                scopes.pop()?;
                declaration.clear();
            }
            ";" => declaration.clear(),
            _ => declaration.push(text),
        }
        index += 1;
    }
    scopes.is_empty().then_some(definitions)
}

/// If `declaration` opens a class, a namespace or a linkage specification, the names that it adds to the scope.
fn parse_scope_names(declaration: &[&str]) -> Option<Vec<String>> {
    let keyword = declaration.iter().position(|&text| matches!(text, "namespace" | "class" | "struct" | "union"));
    let Some(keyword) = keyword else { return declaration.ends_with(&["extern"]).then(Vec::new) };
    let head = declaration[keyword + 1..].split(|&text| text == ":").next()?;
    let head = head.strip_suffix(&["final"]).unwrap_or(head);
    // A function can return a `struct`.
    let is_name =
        |text: &&str| text.starts_with(is_identifier_character) && !["const", "noexcept", "override"].contains(text);
    head.last().is_none_or(is_name).then(|| get_trailing_path(head))
}

/// The components of the qualified name that `tokens` end with.
fn get_trailing_path(tokens: &[&str]) -> Vec<String> {
    let tokens: Vec<_> = tokens.iter().copied().filter(|&text| text != "~").collect();
    let qualifier_count = tokens.rchunks_exact(2).take_while(|pair| pair[0] == "::").count();
    let path = tokens.iter().rev().step_by(2).take(qualifier_count + 1);
    path.rev().map(|&text| text.to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::CppScopes;

    /// A line that ends in `// NAME EXPECTED` is in the function `NAME`, whose qualified name is `EXPECTED`.
    const SOURCE: &str = r#"
#define OPEN \
    {
namespace game::core { namespace {
template <class T, int N = (1 > 0)> struct __attribute__((packed)) Physics final : Base<T>, Other {
    Physics() : first{1}, second{1'000} {
        puts("}\""); putchar('{'); /* } */ // Physics game::core::Physics::Physics
    }
public:
    struct Body *find(Options options = {}) const { return R"x(")})x"; } // find game::core::Physics::find
    bool operator<(int) { return true; } // operator< game::core::Physics::operator<
    class Inner { void update() {} }; // update game::core::Physics::Inner::update
    void update() {
        auto run = [] { work(); }; // operator() unknown
    } // update game::core::Physics::update
};
}
template <class T> std::vector<T> Audio<T>::update(long) {} // update<int> game::core::Audio::update<int>
Audio::~Audio() {} // ~Audio game::core::Audio::~Audio
}
struct A { void update() {} }; struct B { void update() {} }; // update unknown
extern "C" { void update() {} } // update unknown
"#;

    #[test]
    fn qualifies_function_names() {
        let scopes = CppScopes::new(SOURCE);
        let cases =
            SOURCE.lines().zip(1..).filter_map(|(text, line)| Some((text.split_once("// ")?.1.split_once(' ')?, line)));
        let cases: Vec<_> = cases.collect();
        assert_eq!(cases.len(), 10);
        for ((name, expected), line) in cases {
            assert_eq!(scopes.qualify_name(name, line).as_deref().unwrap_or("unknown"), expected, "line {line}");
        }
    }

    #[test]
    fn ignores_file_with_unbalanced_braces() {
        let source = "#if X\nstruct A {\n#else\nstruct B {\n#endif\nvoid update() {}\n};";
        assert_eq!(CppScopes::new(source).qualify_name("update", 6), None);
    }
}
