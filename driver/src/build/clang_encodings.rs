//! clang encodes jumps and padding differently when it compiles than when it assembles its own output.

use super::invocation::Invocation;
use super::toolchain::{Config, Family};

/// A processor whose tuning pads with no-ops of up to 15 bytes, as the generic tuning does after clang 14.
const LONG_PADDING_PROCESSOR: &str = "x86-64-v3";

/// The options that make clang's assembler choose the encodings of the plain build.
pub fn list_assembler_options(config: &Config, invocation: &Invocation) -> Vec<String> {
    let Family::Clang { major } = config.family else { return Vec::new() };
    if invocation.has_assembly {
        return Vec::new();
    }
    let find_value = |prefix| invocation.flags.rsplit(' ').find_map(|flag| flag.strip_prefix(prefix));
    let has_long_jumps = match invocation.flags.rsplit(' ').find(|flag| flag.ends_with("relax-all")) {
        Some(flag) => flag == "-mrelax-all",
        None => major < 19 && invocation.get_optimization_level() == "0",
    };
    let processor = match find_value("-mtune=").or_else(|| find_value("-march=")) {
        None | Some("generic" | "x86-64") => (major > 14 && !config.is_32_bit()).then_some(LONG_PADDING_PROCESSOR),
        processor => processor,
    };
    let padding_option = processor.map(|processor| format!("-march={processor}"));
    padding_option.into_iter().chain(has_long_jumps.then(|| "-mrelax-all".to_owned())).collect()
}
