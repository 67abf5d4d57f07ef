//! Code generation and assembling for a module's target.

use crate::{ffi, sections};
use anyhow::{Context as _, Result, anyhow, bail};
use inkwell::OptimizationLevel;
use inkwell::attributes::AttributeLoc;
use inkwell::context::Context;
use inkwell::module::Module;
use inkwell::targets::{
    CodeModel, FileType, InitializationConfig, RelocMode, Target, TargetMachine, TargetMachineOptions, TargetTriple,
};
use inkwell::values::FunctionValue;
use instrcc_planner::job::{Codegen, Job};
use instrcc_planner::processor::Processor;
use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::Path;

/// The target machine, configured from the module and the job.
pub struct TargetBackend {
    pub processor: Processor,
    pub machine: TargetMachine,
    abi: String,
    codegen: Codegen,
}

pub fn get_string_attribute(function: FunctionValue, name: &str) -> Option<String> {
    let attribute = function.get_string_attribute(AttributeLoc::Function, name)?;
    Some(attribute.get_string_value().to_string_lossy().into_owned())
}

fn create_target_machine(module: &Module, options: TargetMachineOptions) -> Result<TargetMachine> {
    let triple = module.get_triple();
    let target = Target::from_triple(&triple).map_err(|error| anyhow!("{error}"))?;
    target
        .create_target_machine_from_options(&triple, options)
        .with_context(|| format!("LLVM has no code generator for {}", triple.as_str().to_string_lossy()))
}

fn get_enabled_features(function: FunctionValue) -> BTreeSet<String> {
    let feature_list = get_string_attribute(function, "target-features").unwrap_or_default();
    feature_list.split(',').filter(|feature| feature.starts_with('+')).map(str::to_owned).collect()
}

pub fn iterate_defined_functions<'c>(module: &Module<'c>) -> impl Iterator<Item = FunctionValue<'c>> {
    module.get_functions().filter(|function| function.get_first_basic_block().is_some())
}

/// Rewrites `.file N "directory" "name"` as `.file N "directory/name"`. Returns `None` for any other line.
fn join_file_operands(line: &str) -> Option<String> {
    let (file_number, operands) = line.strip_prefix("\t.file\t")?.split_once(" \"")?;
    let (directory, name) = operands.split_once("\" \"").filter(|(_, name)| name.contains('"'))?;
    file_number.parse::<u32>().ok()?;
    Some(format!("\t.file\t{file_number} \"{}", Path::new(directory).join(name).display()))
}

impl TargetBackend {
    pub fn new(module: &Module, job: &Job) -> Result<Self> {
        if module.get_triple().as_str().is_empty() {
            module.set_triple(&TargetTriple::create(&job.triple));
        }
        let triple = module.get_triple().as_str().to_string_lossy().into_owned();
        let Some(processor) = Processor::from_triple(&triple) else {
            bail!("the IR is for {triple}, and instrcc supports only {}", Processor::ALL_NAMES);
        };
        let initialize_target = match processor {
            Processor::X86_64 | Processor::X86 => Target::initialize_x86,
            Processor::Aarch64 => Target::initialize_aarch64,
            Processor::Riscv64 => Target::initialize_riscv,
        };
        initialize_target(&InitializationConfig::default());

        let is_riscv = processor == Processor::Riscv64;
        let abi = ffi::get_module_flag(module, "target-abi").unwrap_or(if is_riscv { "lp64d" } else { "" }.to_owned());
        // Features are attributes of each function. File-level directives use their intersection.
        let common_features = iterate_defined_functions(module)
            .map(get_enabled_features)
            .reduce(|common, features| &common & &features)
            .unwrap_or_default();
        let default_features = if is_riscv && common_features.is_empty() { "+m,+a,+f,+d,+c" } else { "" };
        let is_pic = job.codegen.is_position_independent
            || ffi::get_module_flag(module, "PIC Level").is_some_and(|level| level != "0");
        let levels = [OptimizationLevel::None, OptimizationLevel::Less, OptimizationLevel::Default];
        let options = TargetMachineOptions::new()
            .set_features(&(Vec::from_iter(common_features).join(",") + default_features))
            .set_abi(&abi)
            .set_level(*levels.get(usize::from(job.codegen.level)).unwrap_or(&OptimizationLevel::Aggressive))
            .set_reloc_mode(if is_pic { RelocMode::PIC } else { RelocMode::Static })
            .set_code_model(match ffi::get_module_flag(module, "Code Model").as_deref() {
                Some("2") => CodeModel::Kernel,
                Some("3") => CodeModel::Medium,
                Some("4") => CodeModel::Large,
                _ => CodeModel::Default,
            });
        if job.codegen.traps_unreachable {
            ffi::enable_trap_on_unreachable();
        }
        let machine = create_target_machine(module, options)?;
        // `synthetic_lines` finds functions and blocks by their comments.
        machine.set_asm_verbosity(true);
        if module.get_data_layout().as_str().is_empty() {
            module.set_data_layout(&machine.get_target_data().get_data_layout());
        }
        Ok(TargetBackend { processor, machine, abi, codegen: job.codegen.clone() })
    }

    /// Call it once for each module, after all passes.
    pub fn emit_assembly(&self, module: &Module) -> Result<String> {
        sections::assign_sections(module, &self.codegen);
        let buffer = self.machine.write_to_memory_buffer(module, FileType::Assembly);
        let buffer = buffer.map_err(|error| anyhow!("{error}"))?;
        let text = String::from_utf8_lossy(buffer.as_slice());
        // The GNU assembler accepts a directory operand in `.file` only for DWARF 5.
        if ffi::get_module_flag(module, "Dwarf Version").is_some_and(|version| version.as_str() >= "5") {
            return Ok(text.into_owned());
        }
        Ok(text.split_inclusive('\n').map(|line| join_file_operands(line).map_or(Cow::from(line), Cow::from)).collect())
    }

    /// Runs LLVM's integrated assembler on `assembly`, as the module-level assembly of an empty module.
    pub fn assemble_text(&self, context: &Context, module: &Module, assembly: &str) -> Result<Vec<u8>> {
        let mut all_features: BTreeSet<String> =
            iterate_defined_functions(module).flat_map(get_enabled_features).collect();
        all_features
            .extend(self.machine.get_feature_string().to_string_lossy().split_terminator(',').map(str::to_owned));
        let assembler = create_target_machine(
            module,
            TargetMachineOptions::new()
                .set_features(&Vec::from_iter(all_features).join(","))
                .set_abi(&self.abi)
                .set_reloc_mode(RelocMode::PIC),
        )?;
        let wrapper_module = context.create_module("");
        wrapper_module.set_triple(&module.get_triple());
        wrapper_module.set_inline_assembly(assembly);
        let buffer =
            assembler.write_to_memory_buffer(&wrapper_module, FileType::Object).map_err(|error| anyhow!("{error}"))?;
        Ok(buffer.as_slice().to_vec())
    }
}
