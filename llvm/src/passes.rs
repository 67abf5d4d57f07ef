//! Optimization pipelines. At `--level=ir`, the compiler has usually optimized the input already.

use crate::ffi::run_passes;
use crate::target::TargetBackend;
use anyhow::Result;
use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::context::Context;
use inkwell::module::Module;
use instrcc_planner::job::Job;
use instrcc_profile::model::code::Level;

/// Inlines and simplifies without creating, deleting, rotating or peeling a loop.
const LOOP_PRESERVING_PIPELINE: &str = "function(lower-expect,sroa,early-cse,simplifycfg<keep-loops>),\
    cgscc(inline,function(sroa,early-cse,instsimplify,simplifycfg<keep-loops>,adce)),elim-avail-extern,globalopt,globaldce";
/// Function passes only: inlining would separate code from its records.
const POST_INSTRUMENTATION_PIPELINE: &str = "function(sroa,instcombine<no-verify-fixpoint>,tailcallelim,reassociate,\
    loop-mssa(licm,loop-rotate,licm),simplifycfg,loop(indvars),gvn,dse,instcombine<no-verify-fixpoint>,\
    inject-tli-mappings,loop-vectorize,instcombine<no-verify-fixpoint>,simplifycfg,slp-vectorizer,loop-unroll<O2>,\
    instcombine<no-verify-fixpoint>,loop-mssa(licm),simplifycfg)";

pub fn run_before_instrumentation(module: &Module, backend: &TargetBackend, job: &Job, level: Level) -> Result<()> {
    match (level, &job.optimize) {
        (Level::Source, _) => {
            // Code generation requires these passes, for example to lower coroutines.
            run_passes(module, "default<O0>", None)?;
            if job.codegen.level > 0 { run_passes(module, LOOP_PRESERVING_PIPELINE, None) } else { Ok(()) }
        }
        (_, Some(optimize)) => run_passes(module, &format!("default<O{optimize}>"), Some(&backend.machine)),
        (_, None) => Ok(()),
    }
}

pub fn run_after_instrumentation(module: &Module, backend: &TargetBackend, job: &Job, level: Level) -> Result<()> {
    match level {
        Level::Source if job.codegen.level > 0 => {
            run_passes(module, POST_INSTRUMENTATION_PIPELINE, Some(&backend.machine))
        }
        _ => Ok(()),
    }
}

/// RISC-V linker relaxation needs relocations that GNU ld supports only from version 2.41.
pub fn disable_linker_relaxation(context: &Context, module: &Module) {
    for function in module.get_functions() {
        if let Some(features) = crate::target::get_string_attribute(function, "target-features") {
            let attribute = context.create_string_attribute("target-features", &features.replace("+relax", "-relax"));
            function.add_attribute(AttributeLoc::Function, attribute);
        }
    }
}

pub fn get_attribute_kind(name: &str) -> u32 {
    Attribute::get_named_enum_kind_id(name)
}
