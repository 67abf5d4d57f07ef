//! Finds the longest loop-carried dependency chain.
//!
//! llvm-mca's own "critical sequence" appears only where its scheduler fills up, and leaves out
//! moves and memory. So the encodings that it prints are decoded, and run with its latencies on a
//! machine of unlimited width.

use super::DependencyKind;
use super::mca_output::SimulatedInstruction;
use iced_x86::{Decoder, DecoderOptions, InstructionInfoFactory, OpAccess, OpKind, Register, RflagsBits};
use std::collections::{BTreeMap, HashMap, HashSet};

/// The number of simulated iterations. The chain is read from the middle ones, which are in the steady state.
const ITERATIONS: usize = 48;
/// The approximate part of a latency that is due to a load. A register operand does not wait for it.
const LOAD_LATENCY: u32 = 4;
const VECTOR_LOAD_LATENCY: u32 = 7;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Location<'a> {
    Register(Register),
    /// Processors track the carry apart from the other flags.
    Carry,
    Flags,
    /// Identified by the text of an operand whose registers are loop-invariant.
    Memory(&'a str),
}

struct Dataflow<'a> {
    /// Each input has its latency to the result, in cycles.
    inputs: Vec<(Location<'a>, DependencyKind, u32)>,
    outputs: Vec<Location<'a>>,
}

/// The indices of the steps on the chain, with the kind of each dependency. Empty if there is no chain.
pub(super) fn find_longest_chain(steps: &[SimulatedInstruction], bits: u32) -> Vec<(usize, DependencyKind)> {
    find_longest_chain_in(&compute_dataflows(steps, bits))
}

/// How a load's address changes between iterations.
#[derive(Clone, Copy)]
pub(super) enum Address {
    Invariant,
    Variant,
    /// The load that fetches the next address: this one, or another from the same registers.
    FetchedBy(usize),
}

pub(super) fn classify_address(steps: &[SimulatedInstruction], bits: u32, load: usize) -> Address {
    let flows = compute_dataflows(steps, bits);
    if flows[load].inputs.iter().any(|input| input.1 == DependencyKind::Store) {
        return Address::Invariant;
    }
    let iter_address_inputs =
        |step: usize| flows[step].inputs.iter().filter(|input| input.1 == DependencyKind::Address).map(|input| input.0);
    let same_address_loads = (0..steps.len()).filter(|&step| {
        iter_address_inputs(step).next().is_some() && iter_address_inputs(step).eq(iter_address_inputs(load))
    });
    let chase = [load].into_iter().chain(same_address_loads).find(|&step| is_pointer_chase(steps, bits, step));
    chase.map_or(Address::Variant, Address::FetchedBy)
}

/// Whether the address of a load depends on what it loaded in an earlier iteration.
fn is_pointer_chase(steps: &[SimulatedInstruction], bits: u32, load: usize) -> bool {
    let mut flows = compute_dataflows(steps, bits);
    for (index, flow) in flows.iter_mut().enumerate() {
        for (_, dependency, latency) in &mut flow.inputs {
            *latency = u32::from(index == load && *dependency == DependencyKind::Address);
        }
    }
    find_longest_chain_in(&flows).contains(&(load, DependencyKind::Address))
}

fn find_longest_chain_in(flows: &[Dataflow]) -> Vec<(usize, DependencyKind)> {
    let mut writers = HashMap::new();
    // For each executed instruction, its completion time and its critical input.
    let mut completions: Vec<(u64, Option<(usize, DependencyKind)>)> = Vec::with_capacity(ITERATIONS * flows.len());
    for flow in flows.iter().cycle().take(ITERATIONS * flows.len()) {
        let ready_times = flow.inputs.iter().filter_map(|&(location, dependency, latency)| {
            let writer: usize = *writers.get(&location)?;
            Some((completions[writer].0 + u64::from(latency), Some((writer, dependency))))
        });
        let last = ready_times.max_by_key(|&(time, _)| time).unwrap_or_default();
        writers.extend(flow.outputs.iter().map(|&location| (location, completions.len())));
        completions.push(last);
    }

    // The instruction with the largest delay over the second half is on the slowest chain, even if another ends later.
    let (count, half) = (flows.len(), ITERATIONS / 2 * flows.len());
    let get_delay = |index: usize| completions[index].0.saturating_sub(completions[index - half].0);
    let mut next = (completions.len() - count..completions.len())
        .filter(|&index| get_delay(index) > 0)
        .max_by_key(|&index| get_delay(index));
    let mut links = BTreeMap::new();
    while let Some((index, (writer, dependency))) = next.and_then(|index| Some((index, completions[index].1?))) {
        if (half..half + half / 2).contains(&index) {
            links.insert(index % count, dependency);
        }
        next = Some(writer);
    }
    links.into_iter().collect()
}

fn compute_dataflows(steps: &[SimulatedInstruction], bits: u32) -> Vec<Dataflow<'_>> {
    let mut factory = InstructionInfoFactory::new();
    let decode_instruction =
        |step: &SimulatedInstruction| Decoder::new(bits, &step.bytes, DecoderOptions::NONE).decode();
    let decoded: Vec<_> = steps
        .iter()
        .map(decode_instruction)
        .map(|instruction| (instruction, factory.info(&instruction).clone()))
        .collect();
    let used = decoded.iter().flat_map(|(_, info)| info.used_registers());
    let changed: HashSet<_> =
        used.filter(|used| is_write(used.access())).map(|used| used.register().full_register()).collect();

    let flows = steps.iter().zip(&decoded).map(|(step, (instruction, info))| {
        let mut flow = Dataflow { inputs: Vec::new(), outputs: Vec::new() };
        let iter_loads = || info.used_memory().iter().filter(|memory| is_read(memory.access()));
        let is_vector = info.used_registers().iter().any(|used| used.register().is_vector_register());
        let latency = match iter_loads().next() {
            Some(_) => step.latency.saturating_sub(if is_vector { VECTOR_LOAD_LATENCY } else { LOAD_LATENCY }).max(1),
            None => step.latency,
        };
        // The processor's stack engine tracks pushes and pops without latency.
        let registers = info.used_registers().iter().map(|used| (used.register(), used.access()));
        for (register, access) in registers.filter(|(register, _)| register.full_register() != Register::RSP) {
            let full_register = register.full_register();
            let is_merged = is_write(access) && (register.is_gpr8() || register.is_gpr16());
            if is_read(access) || is_merged || access == OpAccess::CondWrite {
                let is_address = iter_loads()
                    .flat_map(|memory| [memory.base(), memory.index()])
                    .any(|register| register.full_register() == full_register);
                let (dependency, latency) =
                    if is_address { (DependencyKind::Address, step.latency) } else { (DependencyKind::Value, latency) };
                flow.inputs.push((Location::Register(full_register), dependency, latency));
            }
            flow.outputs.extend(is_write(access).then_some(Location::Register(full_register)));
        }
        for (location, flags) in [(Location::Carry, RflagsBits::CF), (Location::Flags, !RflagsBits::CF)] {
            flow.inputs.extend((instruction.rflags_read() & flags != 0).then_some((
                location,
                DependencyKind::Value,
                latency,
            )));
            flow.outputs.extend((instruction.rflags_modified() & flags != 0).then_some(location));
        }
        let is_invariant = [instruction.memory_base(), instruction.memory_index()]
            .iter()
            .all(|register| !changed.contains(&register.full_register()));
        let operand = (0..instruction.op_count()).find(|&operand| instruction.op_kind(operand) == OpKind::Memory);
        if let (true, Some(operand), Some(text)) = (is_invariant, operand, find_memory_operand(&step.text)) {
            let access = info.op_access(operand);
            flow.inputs.extend(is_read(access).then_some((
                Location::Memory(text),
                DependencyKind::Store,
                step.latency,
            )));
            flow.outputs.extend(is_write(access).then_some(Location::Memory(text)));
        }
        flow
    });
    flows.collect()
}

/// The encoding does not distinguish symbols, so an address is identified by its text.
fn find_memory_operand(text: &str) -> Option<&str> {
    let mut operands = text.split(' ').skip(1).map(|operand| operand.trim_end_matches(','));
    operands.find(|operand| operand.contains(['(', ':']) || !operand.starts_with(['%', '$', '{']))
}

fn is_read(access: OpAccess) -> bool {
    matches!(access, OpAccess::Read | OpAccess::CondRead | OpAccess::ReadWrite | OpAccess::ReadCondWrite)
}

fn is_write(access: OpAccess) -> bool {
    matches!(access, OpAccess::Write | OpAccess::CondWrite | OpAccess::ReadWrite | OpAccess::ReadCondWrite)
}
