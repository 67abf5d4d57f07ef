//! The LLVM library of a Rust toolchain, loaded at run time. Only long-standing functions of the C API are used, and no
//! enumeration that changes between releases, so one instrcc works with any version of LLVM.

use anyhow::{Context, Result, bail, ensure};
use instrcc_planner::processor::Processor;
use libloading::Library;
use serde::{Deserialize, Serialize};
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

type Handle = *mut c_void;
type DiagnosticHandler = extern "C" fn(Handle, *mut c_void);

const SEVERITY_ERROR: c_int = 0;
const COMDAT_NO_DEDUPLICATE: c_int = 3;
const RELOCATION_STATIC: c_int = 1;
const RELOCATION_PIC: c_int = 2;
/// The names of `-Ccode-model`, in the order of `LLVMCodeModel`.
const CODE_MODELS: [&str; 7] = ["", "jit", "tiny", "small", "kernel", "medium", "large"];
/// The target options that rustc sets and the C API cannot.
const RUSTC_TARGET_OPTIONS: [&str; 2] = ["-trap-unreachable", "-no-trap-after-noreturn"];

macro_rules! declare_api {
    ($($name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case, reason = "the fields have the names of LLVM's functions")]
        struct Api { $($name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)* }

        impl Api {
            fn resolve_symbols(library: &Library) -> Result<Self, libloading::Error> {
                // SAFETY: each declaration matches llvm-c, and the library is never unloaded.
                Ok(Api { $($name: *unsafe { library.get(stringify!($name)) }?,)* })
            }
        }
    };
}

declare_api! {
    LLVMParseCommandLineOptions(c_int, *const *const c_char, *const c_char);
    LLVMDisposeMessage(*mut c_char);
    LLVMGetHostCPUName() -> *mut c_char;
    LLVMContextCreate() -> Handle;
    LLVMContextDispose(Handle);
    LLVMContextSetDiagnosticHandler(Handle, DiagnosticHandler, *mut c_void);
    LLVMGetDiagInfoSeverity(Handle) -> c_int;
    LLVMGetDiagInfoDescription(Handle) -> *mut c_char;
    LLVMCreateMemoryBufferWithMemoryRangeCopy(*const u8, usize, *const c_char) -> Handle;
    LLVMGetBufferStart(Handle) -> *const u8;
    LLVMGetBufferSize(Handle) -> usize;
    LLVMDisposeMemoryBuffer(Handle);
    LLVMParseIRInContext(Handle, Handle, *mut Handle, *mut *mut c_char) -> c_int;
    LLVMWriteBitcodeToMemoryBuffer(Handle) -> Handle;
    LLVMModuleCreateWithNameInContext(*const c_char, Handle) -> Handle;
    LLVMSetSourceFileName(Handle, *const u8, usize);
    LLVMGetTarget(Handle) -> *const c_char;
    LLVMSetTarget(Handle, *const c_char);
    LLVMSetModuleInlineAsm2(Handle, *const u8, usize);
    LLVMGetFirstFunction(Handle) -> Handle;
    LLVMGetNextFunction(Handle) -> Handle;
    LLVMGetFirstGlobal(Handle) -> Handle;
    LLVMGetNextGlobal(Handle) -> Handle;
    LLVMGetNamedGlobal(Handle, *const c_char) -> Handle;
    LLVMGetFirstUse(Handle) -> Handle;
    LLVMGetNextUse(Handle) -> Handle;
    LLVMGetUser(Handle) -> Handle;
    LLVMIsALoadInst(Handle) -> Handle;
    LLVMInstructionEraseFromParent(Handle);
    LLVMIsDeclaration(Handle) -> c_int;
    LLVMGetSection(Handle) -> *const c_char;
    LLVMGetValueName2(Handle, *mut usize) -> *const c_char;
    LLVMGetComdat(Handle) -> Handle;
    LLVMSetComdat(Handle, Handle);
    LLVMGetOrInsertComdat(Handle, *const c_char) -> Handle;
    LLVMSetComdatSelectionKind(Handle, c_int);
    LLVMGetTargetFromTriple(*const c_char, *mut Handle, *mut *mut c_char) -> c_int;
    LLVMCreateTargetMachine(Handle, *const c_char, *const c_char, *const c_char, c_int, c_int, c_int) -> Handle;
    LLVMDisposeTargetMachine(Handle);
    LLVMSetTargetMachineAsmVerbosity(Handle, c_int);
    LLVMTargetMachineEmitToMemoryBuffer(Handle, Handle, c_int, *mut *mut c_char, *mut Handle) -> c_int;
}

/// What rustc tells its code generator besides the IR.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TargetOptions {
    pub library_path: PathBuf,
    /// The values of `-Cllvm-args`. They are global in LLVM, so those of the first module in a process apply.
    pub llvm_arguments: Vec<String>,
    pub processor: Processor,
    pub cpu: Option<String>,
    pub code_model: Option<String>,
    pub is_position_independent: bool,
    /// From 0 to 3.
    pub optimization_level: u8,
}

/// The values of `LLVMCodeGenFileType`.
#[derive(Clone, Copy)]
pub enum FileType {
    Assembly = 0,
    Object = 1,
}

/// A module in a context of its own, so that threads can compile modules independently.
pub struct Module<'a> {
    api: &'static Api,
    options: &'a TargetOptions,
    context: Handle,
    handle: Handle,
    /// Owned. The context's diagnostic handler writes through this pointer.
    diagnostics: *mut Diagnostics,
}

struct Diagnostics {
    api: &'static Api,
    errors: Vec<String>,
}

fn load_api(path: &Path, options: &TargetOptions) -> Result<Api> {
    // SAFETY: this is the library that the user's rustc runs.
    let library = Box::leak(Box::new(unsafe { Library::new(path) }?));
    let api = Api::resolve_symbols(library)?;
    let backend = match options.processor {
        Processor::X86_64 | Processor::X86 => "X86",
        Processor::Aarch64 => "AArch64",
        Processor::Riscv64 => "RISCV",
    };
    for component in ["TargetInfo", "Target", "TargetMC", "AsmPrinter", "AsmParser"] {
        // SAFETY: the initializers take no parameters.
        unsafe { library.get::<unsafe extern "C" fn()>(format!("LLVMInitialize{backend}{component}"))?() }
    }
    let arguments = ["instrcc"].into_iter().chain(RUSTC_TARGET_OPTIONS).map(str::to_owned);
    let arguments = arguments.chain(options.llvm_arguments.clone()).map(CString::new);
    let pointers = arguments.map(|argument| Ok(argument?.into_raw().cast_const())).collect::<Result<Vec<_>>>()?;
    // SAFETY: the strings are leaked, because LLVM's options keep references to them.
    unsafe { (api.LLVMParseCommandLineOptions)(pointers.len() as c_int, pointers.as_ptr(), null()) };
    Ok(api)
}

fn get_api(options: &TargetOptions) -> Result<&'static Api> {
    static API: OnceLock<Result<Api>> = OnceLock::new();
    match API.get_or_init(|| load_api(&options.library_path, options)) {
        Ok(api) => Ok(api),
        Err(error) => bail!("cannot load rustc's LLVM library {}: {error:#}", options.library_path.display()),
    }
}

impl Api {
    /// # Safety
    /// `message` is a string that LLVM allocated and the caller owns.
    unsafe fn take_message(&self, message: *mut c_char) -> String {
        let text = unsafe { CStr::from_ptr(message) }.to_string_lossy().trim_end().to_owned();
        unsafe { (self.LLVMDisposeMessage)(message) };
        text
    }

    /// # Safety
    /// `buffer` is a memory buffer that the caller owns.
    unsafe fn take_buffer(&self, buffer: Handle) -> Vec<u8> {
        unsafe {
            let bytes = std::slice::from_raw_parts((self.LLVMGetBufferStart)(buffer), (self.LLVMGetBufferSize)(buffer));
            let bytes = bytes.to_vec();
            (self.LLVMDisposeMemoryBuffer)(buffer);
            bytes
        }
    }
}

extern "C" fn record_diagnostic(diagnostic: Handle, diagnostics: *mut c_void) {
    // SAFETY: `Module::create_context` registered this pointer, and the module outlives its context.
    unsafe {
        let Diagnostics { api, errors } = &mut *diagnostics.cast::<Diagnostics>();
        if (api.LLVMGetDiagInfoSeverity)(diagnostic) == SEVERITY_ERROR {
            errors.push(api.take_message((api.LLVMGetDiagInfoDescription)(diagnostic)));
        }
    }
}

// SAFETY, for the blocks below: `context` and `handle` are valid until `drop`, and only one thread uses them.
impl<'a> Module<'a> {
    fn create_context(options: &'a TargetOptions) -> Result<Self> {
        let api = get_api(options)?;
        let diagnostics = Box::into_raw(Box::new(Diagnostics { api, errors: Vec::new() }));
        let context = unsafe { (api.LLVMContextCreate)() };
        unsafe { (api.LLVMContextSetDiagnosticHandler)(context, record_diagnostic, diagnostics.cast()) };
        Ok(Module { api, options, context, handle: null_mut(), diagnostics })
    }

    /// Parses textual IR, and names the module's source file `source`.
    pub fn parse(options: &'a TargetOptions, ir: &[u8], source: &str) -> Result<Self> {
        let mut module = Self::create_context(options)?;
        let (api, mut message) = (module.api, null_mut());
        unsafe {
            let buffer = (api.LLVMCreateMemoryBufferWithMemoryRangeCopy)(ir.as_ptr(), ir.len(), c"IR".as_ptr());
            if (api.LLVMParseIRInContext)(module.context, buffer, &mut module.handle, &mut message) != 0 {
                bail!("LLVM cannot parse the IR that rustc printed: {}", api.take_message(message));
            }
            (api.LLVMSetSourceFileName)(module.handle, source.as_ptr(), source.len());
        }
        Ok(module)
    }

    /// Assembles `assembly` as the top-level assembly of an empty module for `triple`.
    pub fn assemble_text(options: &TargetOptions, triple: &str, assembly: &[u8]) -> Result<Vec<u8>> {
        // The code generator tunes `x86-64` as `generic`, which pads with longer instructions.
        let is_generic =
            options.processor == Processor::X86_64 && options.cpu.as_deref().is_none_or(|cpu| cpu == "x86-64");
        let options =
            &TargetOptions { cpu: is_generic.then(|| "generic".into()).or(options.cpu.clone()), ..options.clone() };
        let (mut module, triple) = (Module::create_context(options)?, CString::new(triple)?);
        unsafe {
            module.handle = (module.api.LLVMModuleCreateWithNameInContext)(c"".as_ptr(), module.context);
            (module.api.LLVMSetTarget)(module.handle, triple.as_ptr());
            (module.api.LLVMSetModuleInlineAsm2)(module.handle, assembly.as_ptr(), assembly.len());
        }
        module.emit_code(FileType::Object)
    }

    pub fn get_triple(&self) -> String {
        unsafe { CStr::from_ptr((self.api.LLVMGetTarget)(self.handle)) }.to_string_lossy().into_owned()
    }

    pub fn to_bitcode(&self) -> Vec<u8> {
        unsafe { self.api.take_buffer((self.api.LLVMWriteBitcodeToMemoryBuffer)(self.handle)) }
    }

    /// With debug information, rustc gives `main` a load whose only purpose is to keep a section for gdb alive.
    pub fn remove_gdb_scripts_load(&mut self) {
        let api = self.api;
        unsafe {
            let global = (api.LLVMGetNamedGlobal)(self.handle, c"__rustc_debug_gdb_scripts_section__".as_ptr());
            let mut next_use = if global.is_null() { null_mut() } else { (api.LLVMGetFirstUse)(global) };
            while !next_use.is_null() {
                let load = (api.LLVMIsALoadInst)((api.LLVMGetUser)(next_use));
                next_use = (api.LLVMGetNextUse)(next_use);
                if !load.is_null() && (api.LLVMGetFirstUse)(load).is_null() {
                    (api.LLVMInstructionEraseFromParent)(load);
                }
            }
        }
    }

    /// Has the effect of `-ffunction-sections -fdata-sections`, which the C API lacks: a definition in a group of its own
    /// gets its own sections, for its jump tables and exception tables too. The linker does not deduplicate these groups.
    pub fn separate_sections(&mut self) {
        let api = self.api;
        let lists =
            [(api.LLVMGetFirstFunction, api.LLVMGetNextFunction), (api.LLVMGetFirstGlobal, api.LLVMGetNextGlobal)];
        for (get_first, get_next) in lists {
            let mut value = unsafe { get_first(self.handle) };
            while !value.is_null() {
                unsafe {
                    let section = (api.LLVMGetSection)(value);
                    let has_section = !section.is_null() && *section != 0;
                    let name = (api.LLVMGetValueName2)(value, &mut 0);
                    if (api.LLVMIsDeclaration)(value) == 0
                        && !has_section
                        && (api.LLVMGetComdat)(value).is_null()
                        && *name != 0
                    {
                        let comdat = (api.LLVMGetOrInsertComdat)(self.handle, name);
                        (api.LLVMSetComdatSelectionKind)(comdat, COMDAT_NO_DEDUPLICATE);
                        (api.LLVMSetComdat)(value, comdat);
                    }
                    value = get_next(value);
                }
            }
        }
    }

    /// Runs the code generator, which modifies the module.
    pub fn emit_code(self, file_type: FileType) -> Result<Vec<u8>> {
        let (api, machine) = (self.api, self.create_target_machine()?);
        let (mut message, mut buffer) = (null_mut(), null_mut());
        unsafe {
            // The comments tell the rewriter which blocks are in loops.
            (api.LLVMSetTargetMachineAsmVerbosity)(machine, 1);
            let failed = (api.LLVMTargetMachineEmitToMemoryBuffer)(
                machine,
                self.handle,
                file_type as c_int,
                &mut message,
                &mut buffer,
            );
            (api.LLVMDisposeTargetMachine)(machine);
            let output = api.take_buffer(buffer);
            ensure!(failed == 0, "{}", api.take_message(message));
            let errors = &(*self.diagnostics).errors;
            ensure!(errors.is_empty(), "{}", errors.join("\n"));
            Ok(output)
        }
    }

    /// Each function names its own CPU and features. Those of the machine apply to rustc's shims, and to padding.
    fn create_target_machine(&self) -> Result<Handle> {
        let (api, options) = (self.api, self.options);
        let (default_cpu, features, default_code_model) = match options.processor {
            Processor::X86_64 => ("x86-64", c"", ""),
            Processor::X86 => ("pentium4", c"", ""),
            Processor::Aarch64 => ("generic", c"", ""),
            Processor::Riscv64 => ("generic-rv64", c"+m,+a,+f,+d,+c", "medium"),
        };
        let cpu = CString::new(match options.cpu.as_deref() {
            Some("native") => unsafe { api.take_message((api.LLVMGetHostCPUName)()) },
            cpu => cpu.unwrap_or(default_cpu).to_owned(),
        })?;
        let code_model = options.code_model.as_deref().unwrap_or(default_code_model);
        let code_model_index = CODE_MODELS.iter().position(|name| *name == code_model);
        let code_model = code_model_index.with_context(|| format!("unknown code model {code_model}"))? as c_int;
        let relocation = if options.is_position_independent { RELOCATION_PIC } else { RELOCATION_STATIC };
        let (mut target, mut message) = (null_mut(), null_mut());
        unsafe {
            let triple = (api.LLVMGetTarget)(self.handle);
            ensure!(
                (api.LLVMGetTargetFromTriple)(triple, &mut target, &mut message) == 0,
                "{}",
                api.take_message(message)
            );
            let level = options.optimization_level.into();
            Ok((api.LLVMCreateTargetMachine)(
                target,
                triple,
                cpu.as_ptr(),
                features.as_ptr(),
                level,
                relocation,
                code_model,
            ))
        }
    }
}

impl Drop for Module<'_> {
    fn drop(&mut self) {
        // The context owns the module.
        unsafe {
            (self.api.LLVMContextDispose)(self.context);
            drop(Box::from_raw(self.diagnostics));
        }
    }
}
