//! Finds the source statement of a loop when none of its instructions has that statement's line.
//!
//! gcc assigns no line to the exit test that it generates for a vectorized or an OpenMP loop, so the test
//! inherits a line of the body. The line of the `for` must then be found in the source text.

use instrcc_profile::model::code::{Code, DebugLocation, DebugLocationId, traits};
use instrcc_profile::source::{SourceCache, SourceFile};

const VECTOR_TRAITS: u8 = traits::VECTOR_128 | traits::VECTOR_256 | traits::VECTOR_512;
/// The number of lines above a loop body that are searched for its statement.
const MAX_BODY_LINES: usize = 200;
const TAB_WIDTH: usize = 8;

/// Corrects the locations of the vectorized and OpenMP loops in gcc's `code`.
pub fn relocate_generated_loops(code: &mut Code, directory: &str, sources: &mut SourceCache) {
    let is_openmp_region = code.symbol.contains("._omp_fn.");
    let mut is_vector = vec![false; code.loops.len()];
    for (id, block) in code.blocks.iter().enumerate() {
        if let Some(loop_id) = block.innermost_loop {
            is_vector[loop_id] |= code.instructions[code.get_block_range(id)]
                .iter()
                .any(|instruction| instruction.traits & VECTOR_TRAITS != 0);
        }
    }
    // An in-order reduction is vectorized without any vector arithmetic.
    let mut block_counts = vec![0; code.loops.len()];
    code.blocks.iter().filter_map(|block| block.innermost_loop).for_each(|id| block_counts[id] += 1);
    for (id, loop_info) in code.loops.iter().enumerate().filter(|&(id, _)| block_counts[id] == 1) {
        let location = loop_info.debug_location.map(|index| code.debug_locations[index as usize]);
        let text = location.and_then(|location| {
            sources.get_file(directory, &code.strings[location.file as usize]).get_line(location.line)
        });
        is_vector[id] |= text.is_some_and(is_plain_statement);
    }
    // The test of an outer OpenMP loop may inherit the line of the loop inside it.
    let mut has_inner_line = vec![false; code.loops.len()];
    for inner in &code.loops {
        if let Some(parent) = inner.parent.map(|parent| parent.to_index()) {
            is_vector[parent] = false;
            has_inner_line[parent] |= is_openmp_region && inner.debug_location == code.loops[parent].debug_location;
        }
    }
    for id in (0..code.loops.len()).filter(|&id| is_openmp_region || is_vector[id]) {
        let candidate =
            code.iter_inline_chain(code.loops[id].debug_location).enumerate().find_map(|(depth, &location)| {
                let file = sources.get_file(directory, &code.strings[location.file as usize]);
                let line = find_enclosing_statement(file, location.line, depth == 0 && has_inner_line[id])?;
                Some(DebugLocation { line, ..location })
            });
        // A loop inside a macro must not get the statement of its parent.
        let outer = code.loops[id].parent.and_then(|parent| code.loops[parent].debug_location);
        if let Some(statement) =
            candidate.filter(|&candidate| outer.is_none_or(|outer| code.debug_locations[outer as usize] != candidate))
        {
            set_loop_location(code, id, statement);
        }
    }
    // The ancestors of a vectorized loop may have lost their lines too.
    for id in (0..code.loops.len()).rev() {
        let Some(parent) = code.loops[id].parent.map(|parent| parent.to_index()).filter(|_| is_vector[id]) else {
            continue;
        };
        is_vector[parent] = true;
        relocate_parent(code, id, parent, directory, sources);
    }
}

/// Instructions without a line of their own can put a loop of an inlined nest on the line of the call.
pub fn relocate_inlined_loops(code: &mut Code, directory: &str, sources: &mut SourceCache) {
    for id in (0..code.loops.len()).rev() {
        let Some(parent) = code.loops[id].parent.map(|parent| parent.to_index()) else { continue };
        let call = code.loops[id].debug_location.and_then(|index| code.debug_locations[index as usize].caller);
        if call.is_some() && call == code.loops[parent].debug_location {
            relocate_parent(code, id, parent, directory, sources);
        }
    }
}

/// Unless `parent` is at a loop statement, moves it to the one that encloses its inner loop `id`.
fn relocate_parent(code: &mut Code, id: usize, parent: usize, directory: &str, sources: &mut SourceCache) {
    let [inner, outer] =
        [id, parent].map(|id| code.loops[id].debug_location.map(|index| code.debug_locations[index as usize]));
    let (Some(inner), Some(outer)) = (inner, outer) else { return };
    let text = sources.get_file(directory, &code.strings[outer.file as usize]).get_line(outer.line);
    if text.is_some_and(|text| !has_loop_keyword(text) && !is_directive(text)) {
        let enclosing =
            code.iter_inline_chain(code.loops[id].debug_location).enumerate().find_map(|(depth, &location)| {
                let file = sources.get_file(directory, &code.strings[location.file as usize]);
                Some(DebugLocation { line: find_enclosing_statement(file, location.line, depth == 0)?, ..location })
            });
        let grandparent = code.loops[parent].parent.and_then(|id| code.loops[id].debug_location);
        let is_unused = |candidate: &DebugLocation| {
            grandparent.is_none_or(|index| code.debug_locations[index as usize] != *candidate)
        };
        if let Some(statement) = enclosing.filter(|candidate| *candidate != inner && is_unused(candidate)) {
            set_loop_location(code, parent, statement);
        }
    }
}

fn set_loop_location(code: &mut Code, id: usize, statement: DebugLocation) {
    let index = code.debug_locations.iter().position(|&location| location == statement).unwrap_or_else(|| {
        code.debug_locations.push(statement);
        code.debug_locations.len() - 1
    });
    code.loops[id].debug_location = Some(index as DebugLocationId);
}

/// The nearest loop statement at `line`, or above it with less indentation than all in between.
fn find_enclosing_statement(file: &SourceFile, line: u32, only_above: bool) -> Option<u32> {
    let line_text = file.get_line(line)?;
    if (has_loop_keyword(line_text) && !only_above) || is_directive(line_text) {
        return Some(line);
    }
    let mut depth = measure_indentation(line_text);
    (1..line).rev().take(MAX_BODY_LINES).find(|&above| {
        let text = file.get_line(above).unwrap_or_default();
        let is_code = text.trim_start().starts_with(|character: char| character.is_alphabetic() || character == '_')
            && !text.trim_end().ends_with(':');
        let encloses = is_code && measure_indentation(text) < depth;
        depth = if encloses { measure_indentation(text) } else { depth };
        encloses && has_loop_keyword(text)
    })
}

/// An assignment that cannot hide a loop in a macro or a call.
fn is_plain_statement(text: &str) -> bool {
    let follows_identifier = |(index, _)| {
        text[..index].trim_end().ends_with(|character: char| character.is_alphanumeric() || character == '_')
    };
    text.contains('=') && !text.match_indices('(').any(follows_identifier)
}

fn is_directive(text: &str) -> bool {
    text.trim_start().starts_with(['#', '!'])
}

fn has_loop_keyword(text: &str) -> bool {
    let code = ["//", "/*", "\""].iter().fold(text, |text, start| text.split(start).next().unwrap_or(text));
    let mut words = code.split(|character: char| !character.is_alphanumeric() && character != '_');
    words.any(|word| matches!(word, "for" | "while" | "do" | "DO"))
}

fn measure_indentation(text: &str) -> usize {
    let whitespace = text.chars().take_while(|character| character.is_whitespace());
    whitespace
        .fold(0, |column, character| if character == '\t' { (column / TAB_WIDTH + 1) * TAB_WIDTH } else { column + 1 })
}

#[cfg(test)]
mod tests {
    use super::*;
    use instrcc_profile::source::SourceState;

    #[test]
    fn finds_nearest_enclosing_statement() {
        let text = "void f() {\n  for (;;) a();\n  for (i)\n  {\n#if A\n\tif (x) // for now\n\t  b();\n\twhile (y) c();\n  }\n  d();\n}";
        let file = SourceFile::new(SourceState::Unchecked, text.into());
        assert_eq!(
            [7, 8, 10, 99].map(|line| find_enclosing_statement(&file, line, false)),
            [Some(3), Some(8), None, None]
        );
        assert_eq!(find_enclosing_statement(&file, 8, true), Some(3));
    }
}
