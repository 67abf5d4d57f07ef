//! Parses the comments of a case that instruct the harness: `// key: value` or `// key[gcc -O0]: value`.

/// A key is lowercase, so a comment that starts with a capital letter is never a directive.
#[derive(Clone, Debug)]
pub struct Directive {
    pub line: u32,
    pub key: String,
    /// The compiler, optimization level and variant to which the directive is restricted.
    pub conditions: Vec<String>,
    pub value: String,
}

pub fn parse_directives(text: &str, comment_prefix: &str) -> Vec<Directive> {
    let parse_line = |(text, line): (&str, u32)| {
        let (_, comment) = text.rsplit_once(comment_prefix)?;
        let (key_and_conditions, value) = comment.split_once(": ")?;
        let (key, conditions) = key_and_conditions.split_once('[').unwrap_or((key_and_conditions, ""));
        let is_key = key.chars().all(|character| character.is_ascii_lowercase() || character == '-');
        let conditions = conditions.trim_end_matches(']').split_whitespace();
        is_key.then(|| Directive {
            line,
            key: key.into(),
            conditions: conditions.map(String::from).collect(),
            value: value.trim().into(),
        })
    };
    text.lines().zip(1..).filter_map(parse_line).collect()
}
