//! The callgrind format, for KCachegrind and `callgrind_annotate`.
//!
//! A profile has no addresses, and a viewer would disassemble the wrong code at synthetic ones. So single instructions
//! are shown as the lines of a listing.

mod costs;

use crate::frames::UNKNOWN_CALLERS;
use crate::text::header;
use costs::{Costs, FunctionCosts, Owner};
use instrcc_profile::model::code::EdgeKind;
use instrcc_profile::names::{demangle_symbol, escape_unprintable};
use instrcc_profile::query::{Analysis, AnalyzedFunction, CallGraphNode, Metric};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::path::Path;

const UNKNOWN: &str = "???";

/// A file, as its directory and its relative name.
type File<'a> = (&'a str, &'a str);

/// With a `listing`, which [`write_listing`] must fill, costs are at its lines and not at those of the source.
pub fn write_callgrind(analysis: &Analysis, listing: Option<&str>, output: &mut dyn Write) -> io::Result<()> {
    let metrics = analysis.get_metrics();
    let costs = Costs::new(analysis, &metrics);
    let lengths =
        analysis.get_analyzed_functions().iter().map(|analyzed| analyzed.function.code.instructions.len() + 1);
    let external_functions = analysis.get_call_tree().external_functions.iter();
    let mut writer = Writer {
        analysis,
        output: BufWriter::new(output),
        listing,
        heading_lines: lengths.scan(1, |next, length| Some(std::mem::replace(next, *next + length))).collect(),
        libraries: external_functions
            .filter_map(|function| Some((function.symbol.as_str(), function.library.as_deref()?)))
            .collect(),
        name_ids: FxHashMap::default(),
        file: None,
    };
    writer.write_header(&metrics, &costs.totals)?;
    costs.functions.iter().try_for_each(|(&owner, function_costs)| writer.write_function(owner, function_costs))?;
    write!(writer.output, "\ntotals:")?;
    writer.write_values(&costs.totals)?;
    writer.output.flush()
}

/// A line for each function's name, and one for each of its instructions.
pub fn write_listing(analysis: &Analysis, output: &mut dyn Write) -> io::Result<()> {
    for analyzed in analysis.get_analyzed_functions() {
        writeln!(output, "# {}", escape_unprintable(&analyzed.name))?;
        for instruction in analysis.list_instructions(analyzed) {
            let label = instruction.label.map(|label| format!("{label}:")).unwrap_or_default();
            let location = instruction
                .get_user_location()
                .map(|location| format!("# {}", crate::text::locations::format_location(location)));
            let line = format!("{label:10} {:44} {}", instruction.text, location.unwrap_or_default());
            writeln!(output, "{}", escape_unprintable(line.trim_end()))?;
        }
    }
    Ok(())
}

/// A name that the format compresses to an id.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Name<'a> {
    Object(&'a str),
    File(File<'a>),
    Function(Owner<'a>),
}

struct Writer<'a, 'w> {
    analysis: &'a Analysis<'a>,
    output: BufWriter<&'w mut dyn Write>,
    listing: Option<&'a str>,
    /// By function, the line of its name in the listing.
    heading_lines: Vec<usize>,
    libraries: FxHashMap<&'a str, &'a str>,
    name_ids: FxHashMap<Name<'a>, usize>,
    /// The file that line numbers currently refer to.
    file: Option<File<'a>>,
}

impl<'a> Writer<'a, '_> {
    fn write_header(&mut self, metrics: &[Metric], totals: &[u64]) -> io::Result<()> {
        let command = self.analysis.profile.processes.first().map(|process| process.command.join(" "));
        writeln!(self.output, "# callgrind format\nversion: 1\ncreator: instrcc {}", env!("CARGO_PKG_VERSION"))?;
        writeln!(self.output, "cmd: {}", escape_unprintable(&command.unwrap_or_default()))?;
        for (name, lines) in header::collect_properties(self.analysis) {
            lines.iter().try_for_each(|line| writeln!(self.output, "desc: {name}: {}", escape_unprintable(line)))?;
        }
        let mut events = Vec::new();
        for &metric in metrics {
            let name = self.analysis.get_metric_name(metric);
            let event = if metric == Metric::Instructions { "Ir" } else { name };
            events.push(event.replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
            let note = if self.analysis.has_stacks(metric) { "" } else { " (inclusive: estimated from calls)" };
            writeln!(self.output, "event: {} : {}{note}", events[events.len() - 1], escape_unprintable(name))?;
        }
        write!(self.output, "positions: line\nevents: {}\nsummary:", events.join(" "))?;
        self.write_values(totals)
    }

    fn write_values(&mut self, values: &[u64]) -> io::Result<()> {
        values.iter().try_for_each(|value| write!(self.output, " {value}"))?;
        writeln!(self.output)
    }

    /// Writes a name in full on first use, and as its id afterwards.
    fn write_name(&mut self, key: &str, name: Name<'a>) -> io::Result<()> {
        if let Some(number) = self.name_ids.get(&name) {
            return writeln!(self.output, "{key}=({number})");
        }
        let text = match name {
            Name::Object(path) => path.into(),
            Name::File((directory, file)) => Path::new(directory).join(file).to_string_lossy().into_owned(),
            Name::Function(Owner::Node(CallGraphNode::Function(function))) => {
                self.analysis.get_analyzed_function(function).name.clone()
            }
            Name::Function(Owner::Node(CallGraphNode::Library(symbol))) => demangle_symbol(symbol),
            Name::Function(Owner::Lost) => UNKNOWN_CALLERS.into(),
            Name::Function(Owner::Unattributed) => self.analysis.get_unattributed_name().into(),
            Name::Function(Owner::IndirectCallers) => "[pointers and libraries]".into(),
        };
        let number = self.name_ids.len() + 1;
        self.name_ids.insert(name, number);
        writeln!(
            self.output,
            "{key}=({number}) {}",
            escape_unprintable(if text.trim().is_empty() { UNKNOWN } else { &text })
        )
    }

    fn get_function(&self, owner: Owner) -> Option<&'a AnalyzedFunction<'a>> {
        if let Owner::Node(CallGraphNode::Function(function)) = owner {
            Some(self.analysis.get_analyzed_function(function))
        } else {
            None
        }
    }

    fn get_object_name(&self, owner: Owner) -> Name<'a> {
        Name::Object(match owner {
            Owner::Node(CallGraphNode::Library(symbol)) => self.libraries.get(symbol).copied().unwrap_or(UNKNOWN),
            _ => self.get_function(owner).map_or(UNKNOWN, |analyzed| &analyzed.module.path),
        })
    }

    /// The file and line of `instruction`, or of the start of the function if it is `None`.
    fn get_position(&self, owner: Owner, instruction: Option<usize>) -> (File<'a>, usize) {
        let Some(analyzed) = self.get_function(owner) else { return (("", UNKNOWN), 0) };
        if let Some(listing) = self.listing {
            return (
                ("", listing),
                self.heading_lines[analyzed.index] + instruction.map_or(0, |instruction_index| instruction_index + 1),
            );
        }
        let (code, directory) = (&analyzed.function.code, analyzed.unit.directory.as_str());
        let self_costs = instruction.and_then(|instruction_index| {
            code.iter_inline_chain(code.instructions[instruction_index].debug_location).next()
        });
        match (self_costs, self_costs.is_none().then(|| analyzed.get_location()).flatten()) {
            (Some(debug_location), _) => {
                ((directory, &code.strings[debug_location.file as usize]), debug_location.line as usize)
            }
            (_, Some(start)) => ((directory, start.file), if instruction.is_none() { start.line as usize } else { 0 }),
            _ => (analyzed.get_source_name().map_or(("", UNKNOWN), |file| (directory, file)), 0),
        }
    }

    fn switch_file(&mut self, file: File<'a>) -> io::Result<()> {
        if self.file.replace(file) == Some(file) { Ok(()) } else { self.write_name("fi", Name::File(file)) }
    }

    fn write_function(&mut self, owner: Owner<'a>, function_costs: &FunctionCosts<'a>) -> io::Result<()> {
        let (defining_file, _) = self.get_position(owner, None);
        writeln!(self.output)?;
        self.write_name("ob", self.get_object_name(owner))?;
        self.write_name("fl", Name::File(defining_file))?;
        self.write_name("fn", Name::Function(owner))?;
        self.file = Some(defining_file);

        let mut lines = FxHashMap::default();
        for (column, self_costs) in function_costs.self_costs.iter().enumerate() {
            for &(instruction, value) in self_costs {
                let sums = lines
                    .entry(self.get_position(owner, instruction))
                    .or_insert_with(|| vec![0u64; function_costs.self_costs.len()]);
                sums[column] = sums[column].saturating_add(value);
            }
        }
        let mut lines = Vec::from_iter(lines);
        lines.sort_unstable_by_key(|&((file, line), _)| (line, file));
        for ((file, line), sums) in lines {
            self.switch_file(file)?;
            write!(self.output, "{line}")?;
            self.write_values(&sums)?;
        }
        for (&(instruction, callee), call) in &function_costs.calls {
            let ((file, line), (target_file, target_line)) =
                (self.get_position(owner, instruction), self.get_position(callee, None));
            self.switch_file(file)?;
            self.write_name("cob", self.get_object_name(callee))?;
            // callgrind_annotate shortens every path but this one, and would list the callee twice.
            if target_file != file {
                self.write_name("cfi", Name::File(target_file))?;
            }
            self.write_name("cfn", Name::Function(callee))?;
            write!(self.output, "calls={} {target_line}\n{line}", call.count)?;
            self.write_values(&call.values)?;
        }
        self.get_function(owner).map_or(Ok(()), |analyzed| self.write_jumps(owner, analyzed))
    }

    fn write_jumps(&mut self, owner: Owner<'a>, analyzed: &AnalyzedFunction) -> io::Result<()> {
        let (function, code) = (analyzed.function, &analyzed.function.code);
        let fall_through_blocks: FxHashSet<_> =
            code.edges.iter().filter(|edge| edge.kind == EdgeKind::Fall).filter_map(|edge| edge.from).collect();
        let mut jumps = BTreeMap::<_, [u64; 2]>::new();
        for (edge, &count) in code.edges.iter().zip(&function.edges).filter(|(edge, _)| edge.kind == EdgeKind::Jump) {
            let (Some(from), Some(to), Some(taken @ 1..)) = (edge.from, edge.to, count) else { continue };
            let ends =
                code.get_block_range(from.to_index()).next_back().zip(code.get_block_range(to.to_index()).next());
            let Some((last, first)) = ends else { continue };
            let key = (
                self.get_position(owner, Some(last)),
                self.get_position(owner, Some(first)),
                fall_through_blocks.contains(&from),
            );
            let sums = jumps.entry(key).or_default();
            let executed = function.blocks[from].unwrap_or(taken);
            *sums = [sums[0].saturating_add(taken), sums[1].saturating_add(executed)];
        }
        for (((file, line), (target_file, target_line), is_conditional), [taken, executed]) in jumps {
            self.switch_file(file)?;
            if target_file != file {
                self.write_name("jfi", Name::File(target_file))?;
            }
            match is_conditional {
                true => writeln!(self.output, "jcnd={taken}/{executed} {target_line}\n{line}")?,
                false => writeln!(self.output, "jump={taken} {target_line}\n{line}")?,
            }
        }
        Ok(())
    }
}
