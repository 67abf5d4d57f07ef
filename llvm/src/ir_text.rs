//! The text of labels and instructions. Printing one instruction renumbers its whole function, so the module is
//! printed once and the text is split.

use inkwell::basic_block::BasicBlock;
use inkwell::values::{FunctionValue, InstructionValue};
use rustc_hash::FxHashMap;

/// In characters. The text of a `switch` or a `phi` can have thousands.
const MAX_TEXT_LENGTH: usize = 240;

/// The printed form of one function's blocks and instructions.
pub struct FunctionText<'c> {
    pub labels: FxHashMap<BasicBlock<'c>, String>,
    pub instructions: FxHashMap<InstructionValue<'c>, String>,
}

/// The body of each function definition in the printed module `text`, in module order.
pub fn split_function_bodies(text: &str) -> Vec<&str> {
    let find_body = |definition: &'_ str| definition.find('\n').zip(definition.find("\n}\n"));
    text.split("\ndefine ").skip(1).map(|rest| find_body(rest).map_or("", |(start, end)| &rest[start..end])).collect()
}

/// Removes metadata attachments, collapses whitespace and truncates to `MAX_TEXT_LENGTH`.
fn normalize_instruction(lines: &str) -> String {
    let code = lines.split(", !").next().unwrap_or_default();
    let mut text = code.split_ascii_whitespace().collect::<Vec<_>>().join(" ");
    if let Some((end_offset, _)) = text.char_indices().nth(MAX_TEXT_LENGTH) {
        text.replace_range(end_offset.., "…");
    }
    text
}

impl<'c> FunctionText<'c> {
    pub fn new(function: FunctionValue<'c>, body: &str) -> Self {
        let (mut labels, mut texts) = (Vec::new(), Vec::<String>::new());
        for line in body.lines().filter(|line| !line.trim_start().starts_with(['#', ';']) && !line.is_empty()) {
            match (line.strip_prefix("  "), texts.last_mut()) {
                (Some(rest), Some(text)) if rest.starts_with([' ', ']']) => text.push_str(line),
                (Some(rest), _) => {
                    // The first block has no label unless it is named.
                    labels.extend(labels.is_empty().then(|| "%entry".to_owned()));
                    texts.push(rest.to_owned());
                }
                (None, _) => {
                    let label = line.split("  ; ").next().unwrap_or_default().trim_end().trim_end_matches(':');
                    labels.push(format!("%{label}"));
                }
            }
        }
        let instructions = function.get_basic_block_iter().flat_map(|block| block.get_instructions());
        FunctionText {
            labels: function.get_basic_block_iter().zip(labels).collect(),
            instructions: instructions.zip(texts.iter().map(|text| normalize_instruction(text))).collect(),
        }
    }
}
