//! Emits the IR of probes. A thread's counters are at the address of the module's counters plus a base: the `%gs`
//! base on x86-64, and a thread-local variable of the runtime on other targets.

use crate::passes::get_attribute_kind;
use anyhow::Result;
use inkwell::AddressSpace;
use inkwell::attributes::AttributeLoc;
use inkwell::builder::Builder;
use inkwell::context::Context;
use inkwell::module::Module;
use inkwell::types::{BasicMetadataTypeEnum, FunctionType};
use inkwell::values::{BasicMetadataValueEnum, BasicValue, CallSiteValue, GlobalValue, IntValue, PointerValue};
use inkwell::{GlobalVisibility, ThreadLocalMode};
use instrcc_planner::processor::Processor;
use instrcc_planner::{Hook, MAPPED_SYMBOL, SLOT_BASE_SYMBOL};

const GS_ADDRESS_SPACE: u16 = 256;
/// The value of `memory(inaccessiblemem: readwrite)`: a probe does not access the program's memory.
const INACCESSIBLE_MEMORY_ONLY: u64 = 3 << 2;
const ARGUMENT_REGISTERS: [&str; 4] = ["{di},", "{si},", "{dx},", "{cx},"];

/// The 64-bit word at `index` after `label`, before the thread's base is added.
#[derive(Clone, Copy)]
pub struct CounterRef<'a> {
    pub label: &'a str,
    pub index: usize,
}

/// Emits at the current position of `builder`.
pub struct ProbeEmitter<'a, 'c> {
    pub context: &'c Context,
    pub module: &'a Module<'c>,
    pub builder: Builder<'c>,
    pub processor: Processor,
}

impl<'c> ProbeEmitter<'_, 'c> {
    pub fn get_constant(&self, value: i64) -> IntValue<'c> {
        self.context.i64_type().const_int(value as u64, true)
    }

    /// Declares a hidden symbol that the records or the runtime define.
    fn declare_symbol(&self, name: &str, address_space: Option<AddressSpace>) -> GlobalValue<'c> {
        // The prefix disables name mangling.
        let name = format!("\u{1}{name}");
        self.module.get_global(&name).unwrap_or_else(|| {
            let global = self.module.add_global(self.context.i64_type().array_type(0), address_space, &name);
            global.set_visibility(GlobalVisibility::Hidden);
            global
        })
    }

    fn emit_byte_offset(&self, base: PointerValue<'c>, byte_offset: IntValue<'c>) -> Result<PointerValue<'c>> {
        crate::ffi::build_byte_gep(&self.builder, self.context, base, byte_offset)
    }

    /// The address of a label that is the same for all threads.
    pub fn emit_label_address(&self, label: &str) -> Result<IntValue<'c>> {
        let symbol = self.declare_symbol(label, None).as_pointer_value();
        Ok(self.builder.build_ptr_to_int(symbol, self.context.i64_type(), "")?)
    }

    fn emit_module_address(&self, counter: CounterRef) -> Result<PointerValue<'c>> {
        let address_space = (self.processor == Processor::X86_64).then(|| AddressSpace::from(GS_ADDRESS_SPACE));
        self.emit_byte_offset(
            self.declare_symbol(counter.label, address_space).as_pointer_value(),
            self.get_constant(8 * counter.index as i64),
        )
    }

    /// The address of `counter` without the thread's base, which identifies it to the runtime.
    pub fn emit_counter_id(&self, counter: CounterRef) -> Result<IntValue<'c>> {
        Ok(self.builder.build_ptr_to_int(self.emit_module_address(counter)?, self.context.i64_type(), "")?)
    }

    fn emit_thread_address(&self, counter: CounterRef) -> Result<PointerValue<'c>> {
        if self.processor == Processor::X86_64 {
            return self.emit_module_address(counter);
        }
        let base = self.declare_symbol(SLOT_BASE_SYMBOL, None);
        base.set_thread_local_mode(Some(ThreadLocalMode::InitialExecTLSModel));
        self.emit_byte_offset(self.emit_module_address(counter)?, self.emit_volatile_load(base.as_pointer_value())?)
    }

    fn emit_volatile_load(&self, address: PointerValue<'c>) -> Result<IntValue<'c>> {
        let value = self.builder.build_load(self.context.i64_type(), address, "")?;
        value.as_instruction_value().map(|load| load.set_volatile(true)).transpose()?;
        Ok(value.into_int_value())
    }

    /// Loads the word that is 0 while this module's counters cannot be read through `%gs`.
    pub fn emit_mapped_load(&self) -> Result<IntValue<'c>> {
        self.emit_volatile_load(self.declare_symbol(MAPPED_SYMBOL, None).as_pointer_value())
    }

    pub fn emit_counter_load(&self, counter: CounterRef) -> Result<IntValue<'c>> {
        self.emit_volatile_load(self.emit_thread_address(counter)?)
    }

    /// Adds `amount` to `counter` and returns the sum. A signal can interrupt the update.
    pub fn emit_load_add_store(&self, counter: CounterRef, amount: IntValue<'c>) -> Result<IntValue<'c>> {
        let address = self.emit_thread_address(counter)?;
        let sum = self.builder.build_int_add(self.emit_volatile_load(address)?, amount, "")?;
        self.builder.build_store(address, sum)?.set_volatile(true)?;
        Ok(sum)
    }

    /// Adds `amount` to `counter` without losing the updates of a signal handler. On x86-64 this is one instruction.
    /// On other targets the runtime recognizes the sequence by its scratch register, and restarts it after a handler.
    pub fn emit_counter_add(&self, counter: CounterRef, amount: IntValue<'c>) -> Result<()> {
        let emit_restartable_add = |text, constraints| {
            let address =
                self.builder.build_ptr_to_int(self.emit_thread_address(counter)?, self.context.i64_type(), "")?;
            self.emit_inline_assembly(text, constraints, &[address, amount], false)
        };
        let operand = format!("%gs:{}+{}(%rip)", counter.label, 8 * counter.index);
        let is_one = amount.get_sign_extended_constant() == Some(1);
        match self.processor {
            Processor::Aarch64 => emit_restartable_add(
                "ldr x17, [$0]\nadd x17, x17, $1\nstr x17, [$0]",
                if is_one { "r,I,~{x17}" } else { "r,r,~{x17}" },
            ),
            Processor::Riscv64 => emit_restartable_add(
                ".option push\n.option norvc\nld t6, 0($0)\nadd t6, t6, $1\nsd t6, 0($0)\n.option pop",
                if is_one { "r,I,~{x31}" } else { "r,r,~{x31}" },
            ),
            _ if is_one => self.emit_inline_assembly(&format!("incq {operand}"), "~{flags}", &[], false),
            _ => self.emit_inline_assembly(&format!("addq $0, {operand}"), "r,~{flags}", &[amount], false),
        }
        .map(drop)
    }

    pub fn emit_thread_pointer(&self) -> Result<IntValue<'c>> {
        let text = match self.processor {
            Processor::X86_64 | Processor::X86 => "movq %fs:0, $0",
            Processor::Aarch64 => "mrs $0, tpidr_el0",
            Processor::Riscv64 => "mv $0, tp",
        };
        Ok(self.emit_inline_assembly(text, "=r", &[], true)?.try_as_basic_value().unwrap_basic().into_int_value())
    }

    /// On x86-64 the hooks preserve all registers, so the call is inline assembly that clobbers only the flags.
    pub fn emit_hook_call(&self, hook: Hook, arguments: &[IntValue<'c>]) -> Result<()> {
        let hook = hook.get_symbol();
        if self.processor == Processor::X86_64 {
            let function = self.builder.get_insert_block().and_then(|block| block.get_parent());
            function.inspect(|function| {
                function.add_attribute(AttributeLoc::Function, self.create_attribute("noredzone", 0))
            });
            let constraints = ARGUMENT_REGISTERS[..arguments.len()].concat() + "~{flags}";
            return self.emit_inline_assembly(&format!("call {hook}"), &constraints, arguments, false).map(drop);
        }
        let function = self.module.get_function(hook).unwrap_or_else(|| {
            let function = self.module.add_function(hook, self.get_function_type(arguments, false), None);
            function.as_global_value().set_visibility(GlobalVisibility::Hidden);
            function.add_attribute(AttributeLoc::Function, self.create_attribute("nounwind", 0));
            function
        });
        self.builder.build_call(function, &to_call_arguments(arguments), "")?;
        Ok(())
    }

    fn create_attribute(&self, name: &str, value: u64) -> inkwell::attributes::Attribute {
        self.context.create_enum_attribute(get_attribute_kind(name), value)
    }

    fn get_function_type(&self, arguments: &[IntValue], has_result: bool) -> FunctionType<'c> {
        let i64_type = self.context.i64_type();
        let parameters = vec![BasicMetadataTypeEnum::from(i64_type); arguments.len()];
        if has_result {
            i64_type.fn_type(&parameters, false)
        } else {
            self.context.void_type().fn_type(&parameters, false)
        }
    }

    fn emit_inline_assembly(
        &self,
        text: &str,
        constraints: &str,
        arguments: &[IntValue<'c>],
        has_result: bool,
    ) -> Result<CallSiteValue<'c>> {
        let signature = self.get_function_type(arguments, has_result);
        let code = self.context.create_inline_asm(signature, text.into(), constraints.into(), true, false, None, false);
        let call = self.builder.build_indirect_call(signature, code, &to_call_arguments(arguments), "")?;
        for (name, value) in [("nounwind", 0), ("willreturn", 0), ("memory", INACCESSIBLE_MEMORY_ONLY)] {
            call.add_attribute(AttributeLoc::Function, self.create_attribute(name, value));
        }
        Ok(call)
    }
}

fn to_call_arguments<'c>(values: &[IntValue<'c>]) -> Vec<BasicMetadataValueEnum<'c>> {
    values.iter().map(|&value| value.into()).collect()
}
