//! Splits the code into functions. Hand-written code may have no `.type` or `.size`, so a function
//! also starts at any global symbol and at any symbol that is called.

use crate::analysis::FileAnalysis;
use crate::asm_parser::hints;
use crate::disassembly::{Instruction, InstructionId};
use crate::isa::{ControlFlow, Target};
use crate::layout::{Address, Symbol};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

/// The unit of instrumentation.
pub struct Function {
    pub symbol: String,
    /// The body, and then its `.cold` part if it has one.
    pub fragments: Vec<Fragment>,
    /// A compiler generated it, so it follows the ABI.
    pub is_compiled: bool,
}

/// Code that is contiguous in one section.
pub struct Fragment {
    pub section: usize,
    pub addresses: Range<Address>,
    pub instructions: Range<InstructionId>,
}

impl Function {
    pub fn iterate_instructions(&self) -> impl Iterator<Item = InstructionId> {
        self.fragments.iter().flat_map(|fragment| fragment.instructions.clone())
    }

    pub fn contains(&self, id: InstructionId) -> bool {
        self.fragments.iter().any(|fragment| fragment.instructions.contains(&id))
    }

    /// The symbol that `instruction`, which is in this function, directly calls or tail-calls.
    pub fn find_callee<'a>(&self, file: &FileAnalysis<'a>, instruction: &Instruction<'a>) -> Option<&'a str> {
        let flow = instruction.decoded.flow;
        match flow.get_target()? {
            Target::Symbol(name) => Some(name),
            Target::Local(address) if flow.is_call() || !self.contains(file.disassembly.find_instruction(address)?) => {
                file.layout.get_symbols_in(address..address + 1).first().map(|symbol| symbol.name)
            }
            Target::Local(_) => None,
            // Under -fno-plt a call goes through the symbol's entry in the global offset table.
            Target::Indirect => {
                (file.asm.dialect.find_indirect_callee)(file.asm.statements[instruction.last_statement].text)
            }
        }
    }
}

/// Returns the functions in address order, each joined with its `.cold` part.
pub fn find_functions(file: &FileAnalysis) -> Vec<Function> {
    let calls = file.disassembly.instructions.iter().filter_map(|instruction| match instruction.decoded.flow {
        ControlFlow::Call(Target::Local(address)) => Some(address),
        _ => None,
    });
    let call_targets: FxHashSet<Address> = calls.collect();
    let mut functions = Vec::new();
    for section in 0..file.layout.sections.len() {
        split_section(file, section, &call_targets, &mut functions);
    }
    let index_by_name: FxHashMap<String, usize> =
        functions.iter().map(|function| function.symbol.clone()).zip(0..).collect();
    for index in 0..functions.len() {
        let candidate = &functions[index];
        let name = candidate.symbol.trim_end_matches(|last: char| last.is_ascii_digit()).trim_end_matches('.');
        let parent = name.strip_suffix(".cold").and_then(|name| index_by_name.get(name));
        let get_group = |function: &Function| file.layout.sections[function.fragments[0].section].group;
        if let Some(&parent) = parent.filter(|&&parent| functions[parent].fragments.len() == 1)
            && !call_targets.contains(&candidate.fragments[0].addresses.start)
            && get_group(candidate) == get_group(&functions[parent])
        {
            let cold = std::mem::take(&mut functions[index].fragments);
            functions[parent].fragments.extend(cold);
        }
    }
    functions.retain(|function| !function.fragments.is_empty());
    functions
}

fn split_section(file: &FileAnalysis, index: usize, call_targets: &FxHashSet<Address>, functions: &mut Vec<Function>) {
    let section = &file.layout.sections[index];
    let is_function_start = |symbol: &Symbol| {
        symbol.is_function || (!symbol.is_data && (symbol.is_global || call_targets.contains(&symbol.address)))
    };
    let mut bounds = vec![section.start];
    let mut covered_end = section.start;
    for symbol in
        file.layout.get_symbols_in(section.start..section.get_end()).iter().filter(|symbol| is_function_start(symbol))
    {
        // A symbol within the size of another is a secondary entry point of it.
        if symbol.address >= covered_end {
            covered_end = symbol.address.saturating_add(symbol.size).min(section.get_end());
            bounds.extend([symbol.address, covered_end]);
        }
    }
    bounds.push(section.get_end());
    bounds.dedup();
    for pair in bounds.windows(2) {
        let addresses = pair[0]..pair[1];
        let instructions = file.disassembly.get_instructions_in(addresses.clone());
        let symbols = file.layout.get_symbols_in(addresses.clone());
        let primary_symbol = symbols
            .iter()
            .min_by_key(|symbol| (symbol.address, symbol.is_resolver, !symbol.is_global, !symbol.is_function));
        if instructions.is_empty()
            && !primary_symbol.is_some_and(|symbol| symbol.is_function || (symbol.is_global && !symbol.is_data))
        {
            continue;
        }
        let first = file.disassembly.instructions[instructions.clone()].first().map(|first| first.first_statement);
        functions.push(Function {
            symbol: primary_symbol.map_or_else(
                || format!("{}+{:#x}", section.name, addresses.start - section.start),
                |symbol| symbol.name.to_owned(),
            ),
            is_compiled: first.is_some_and(|first| hints::is_compiler_generated(file.asm, first)),
            fragments: vec![Fragment { section: index, addresses, instructions }],
        });
    }
}
