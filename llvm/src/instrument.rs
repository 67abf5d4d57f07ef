//! Runs the instrumentation phases on a module.

use crate::backend::{IrBackend, Plan};
use crate::cfg::{self, FunctionCfg};
use crate::ir_text::{self, FunctionText};
use crate::probe_codegen::ProbeEmitter;
use crate::synthetic_lines::{self, SyntheticLines};
use crate::target::TargetBackend;
use crate::{branch_probability, ffi, metadata, passes, probe_insertion, sections};
use anyhow::{Result, anyhow, ensure};
use inkwell::attributes::AttributeLoc;
use inkwell::context::Context;
use inkwell::module::{Linkage, Module};
use inkwell::values::FunctionValue;
use instrcc_planner::Hook;
use instrcc_planner::job::Job;
use instrcc_planner::labels::LabelGenerator;
use instrcc_planner::options::Options;
use instrcc_planner::processor::Processor;
use instrcc_planner::record::{InstrumentedFunction, RecordWriter, SectionRef};
use instrcc_planner::source_paths::SourcePaths;
use instrcc_profile::model::code::{Code, Level, Unit};
use rustc_hash::{FxHashMap, FxHashSet};

struct ProcessedFunction<'c> {
    symbol: String,
    group: Option<String>,
    /// The error is the reason why the function is not instrumented.
    outcome: Result<(Code, Plan<'c>), String>,
}

/// Returns the assembly of the instrumented module, followed by the records for the runtime.
pub fn instrument_module<'c>(
    context: &'c Context,
    module: &Module<'c>,
    backend: &TargetBackend,
    job: &Job,
    options: &Options,
) -> Result<String> {
    ensure!(backend.processor != Processor::X86, "32-bit x86 supports only --level=asm");
    let mut unit = Unit { architecture: Some(backend.processor.into()), ..metadata::build_unit(module, &options.unit) };
    passes::run_before_instrumentation(module, backend, job, unit.level)?;
    let mut synthetic_lines = SyntheticLines::default();
    let functions = instrument_functions(context, module, backend, job, options, &mut unit, &mut synthetic_lines)?;
    module
        .verify()
        .map_err(|error| anyhow!("internal error: the instrumented IR is not valid: {}", error.to_string_lossy()))?;
    passes::run_after_instrumentation(module, backend, job, unit.level)?;

    let labels =
        functions.iter().enumerate().map(|(index, function)| (function.symbol.as_str(), LabelGenerator(index)));
    let (assembly, address_maps) =
        synthetic_lines.build_address_maps(&backend.emit_assembly(module)?, &labels.collect());
    if address_maps.is_empty() {
        return Ok(assembly);
    }
    let mut records = RecordWriter::new(&unit, options.for_library, backend.processor);
    for (index, function) in functions.iter().enumerate() {
        let Some(address_map) = address_maps.get(&index) else { continue };
        let (section, labels) = (SectionRef { index, group: function.group.as_deref() }, LabelGenerator(index));
        match &function.outcome {
            Ok((code, plan)) => {
                // Each address map entry covers one instruction, so only the number of sizes is used.
                let instruction_sizes = vec![0; code.instructions.len()];
                records.add_function(
                    section,
                    InstrumentedFunction { code, plan, address_map, instruction_sizes, fragment_count: 1 },
                    labels,
                )
            }
            Err(reason) => records.add_uninstrumented_code(
                section,
                &function.symbol,
                &labels.format_fragment_start(0),
                reason,
                labels,
            ),
        }
    }
    Ok(assembly + &records.into_text())
}

fn instrument_functions<'c>(
    context: &'c Context,
    module: &Module<'c>,
    backend: &TargetBackend,
    job: &Job,
    options: &Options,
    unit: &mut Unit,
    synthetic_lines: &mut SyntheticLines,
) -> Result<Vec<ProcessedFunction<'c>>> {
    let definitions: Vec<_> = crate::target::iterate_defined_functions(module).collect();
    let resolvers = ffi::get_ifunc_resolvers(module);
    let (mut paths, mut file_names) = (SourcePaths::new(options), FxHashSet::default());
    let recorded_directory = paths.map_unit(unit, []).directory;
    // At the source level, tail call elimination runs after instrumentation, so no call is marked `tail` yet.
    let all_calls_may_be_tail = unit.level == Level::Source && job.codegen.level > 0;
    let build_cfg = |function: FunctionValue<'c>| {
        let exclusion = options.find_exclusion(&ffi::get_symbol_name(function), unit, || {
            metadata::find_defining_file(context, function, &unit.directory)
                .map(|name| paths.find_file(&name).map_or(name, instrcc_profile::source::encode_path))
        });
        let get_skip_reason =
            || find_skip_reason(function, resolvers.contains(&function), backend.processor).map(str::to_owned);
        exclusion.or_else(get_skip_reason).map_or(Ok(()), Err)?;
        cfg::hoist_allocas(context, function);
        cfg::duplicate_tail_returns(context, module, function, all_calls_may_be_tail);
        FunctionCfg::new(module, function, all_calls_may_be_tail)
    };
    let is_emitted = |function: &&FunctionValue| function.get_linkage() != Linkage::AvailableExternally;
    let cfgs: Vec<_> = definitions.iter().filter(is_emitted).map(|&function| (function, build_cfg(function))).collect();
    let instrumented: FxHashSet<_> =
        cfgs.iter().filter(|(_, cfg)| cfg.is_ok()).map(|(function, _)| *function).collect();
    let text = module.print_to_string().to_string_lossy().into_owned();
    let bodies: FxHashMap<_, _> = definitions.iter().copied().zip(ir_text::split_function_bodies(&text)).collect();
    synthetic_lines::add_missing_subprograms(
        context,
        module,
        &cfgs.iter().map(|(function, _)| *function).collect::<Vec<_>>(),
    );

    let emitter = ProbeEmitter { context, module, builder: context.create_builder(), processor: backend.processor };
    let mut functions = Vec::new();
    for (function, cfg) in cfgs {
        let outcome = match cfg {
            Ok(cfg) if cfg.blocks.is_empty() => continue,
            Ok(mut cfg) => {
                let is_local = matches!(function.get_linkage(), Linkage::Internal | Linkage::Private);
                let is_external_entry = !is_local
                    || ffi::iterate_callers(function)
                        .any(|caller| caller.is_none_or(|caller| !instrumented.contains(&caller)));
                let mut code = metadata::build_function_metadata(
                    context,
                    module,
                    function,
                    &cfg,
                    FunctionText::new(function, bodies[&function]),
                    &unit.directory,
                );
                file_names
                    .extend(code.debug_locations.iter().map(|position| code.strings[position.file as usize].clone()));
                paths.map_code(&mut code);
                instrcc_planner::metadata::mark_condition_blocks(&code, &mut cfg.graph);
                branch_probability::estimate_probabilities(context, &mut cfg);
                let plan = Plan::new(&cfg.graph, &IrBackend { module, cfg: &cfg, is_external_entry }, options);
                instrcc_planner::metadata::add_loops(&mut code, &plan.forest, cfg.blocks.len());
                code.line_digests = paths.sources.compute_line_digests(&recorded_directory, &code);
                synthetic_lines.assign_lines(context, function, &cfg);
                let entry_hook = if resolvers.contains(&function) { Hook::Resolver } else { Hook::AcquireSlot };
                probe_insertion::insert_probes(
                    &emitter,
                    &cfg,
                    &plan,
                    LabelGenerator(functions.len()),
                    (is_external_entry && !unit.is_probe_free).then_some(entry_hook),
                )?;
                Ok((code, plan))
            }
            Err(reason) => Err(reason),
        };
        let group = sections::get_comdat_name(module, function);
        functions.push(ProcessedFunction { symbol: ffi::get_symbol_name(function), group, outcome });
    }
    *unit = paths.map_unit(unit, file_names);
    Ok(functions)
}

/// Why `function` cannot be instrumented safely.
fn find_skip_reason(function: FunctionValue, is_resolver: bool, processor: Processor) -> Option<&'static str> {
    let has_attribute =
        |name| function.get_enum_attribute(AttributeLoc::Function, passes::get_attribute_kind(name)).is_some();
    if has_attribute("naked") {
        Some("it is a naked function")
    } else if is_resolver && !processor.is_x86() {
        Some("it runs before threads have their storage")
    } else if crate::target::get_string_attribute(function, "split-stack").is_some() {
        Some("it has a split stack")
    } else {
        None
    }
}
