//! LLVM's names of processors.

/// In each family, a processor is followed by the most similar older ones.
const PROCESSOR_FAMILIES: [&[&str]; 4] = [
    &["znver5", "znver4", "znver3", "znver2", "znver1"],
    &["graniterapids", "emeraldrapids", "sapphirerapids", "icelake-server", "cascadelake", "skylake-avx512"],
    &["arrowlake", "meteorlake", "raptorlake", "alderlake", "tigerlake", "icelake-client", "skylake"],
    &["broadwell", "haswell", "ivybridge", "sandybridge"],
];
/// Every llvm-mca has this model, and it supports the widest vectors.
const FALLBACK_MODEL: &str = "skylake-avx512";

/// From `eax` of `cpuid` leaf 1.
pub fn identify_processor(cpuid: u32) -> Option<&'static str> {
    let extract_bits = |shift: u32, mask: u32| (cpuid >> shift) & mask;
    let family = extract_bits(8, 0xf) + extract_bits(20, 0xff);
    let model = extract_bits(16, 0xf) << 4 | extract_bits(4, 0xf);
    Some(match (family, model) {
        (0x17, ..0x30) | (0x18, _) => "znver1",
        (0x17, _) => "znver2",
        (0x19, 0x10..=0x1f | 0x60..=0x7f | 0xa0..=0xaf) => "znver4",
        (0x19, _) => "znver3",
        (0x1a, _) => "znver5",
        (6, 0x2a | 0x2d) => "sandybridge",
        (6, 0x3a | 0x3e) => "ivybridge",
        (6, 0x3c | 0x3f | 0x45 | 0x46) => "haswell",
        (6, 0x3d | 0x47 | 0x4f | 0x56) => "broadwell",
        (6, 0x4e | 0x5e | 0x8e | 0x9e | 0xa5 | 0xa6) => "skylake",
        (6, 0x55) if extract_bits(0, 0xf) >= 5 => "cascadelake",
        (6, 0x55) => "skylake-avx512",
        (6, 0x7d | 0x7e | 0xa7) => "icelake-client",
        (6, 0x6a | 0x6c) => "icelake-server",
        (6, 0x8c | 0x8d) => "tigerlake",
        (6, 0x97 | 0x9a) => "alderlake",
        (6, 0xb7 | 0xba | 0xbf) => "raptorlake",
        (6, 0xaa | 0xac) => "meteorlake",
        (6, 0xb5 | 0xbd | 0xc5 | 0xc6) => "arrowlake",
        (6, 0x8f) => "sapphirerapids",
        (6, 0xcf) => "emeraldrapids",
        (6, 0xad | 0xae) => "graniterapids",
        _ => return None,
    })
}

/// The models to try for a processor, best first.
pub fn list_models(processor: Option<&'static str>) -> Vec<&'static str> {
    let iter_successors =
        |family: &&'static [&'static str]| family.iter().skip_while(move |&&name| Some(name) != processor);
    PROCESSOR_FAMILIES.iter().flat_map(iter_successors).copied().chain([FALLBACK_MODEL]).collect()
}

/// Whether `model` is the fallback and is not in the family of `processor`.
pub fn is_unrelated_fallback(processor: Option<&str>, model: &str) -> bool {
    let is_related = |family: &&[&str]| family.contains(&model) && processor.is_some_and(|name| family.contains(&name));
    model == FALLBACK_MODEL && !PROCESSOR_FAMILIES.iter().any(is_related)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn maps_cpuid_to_model_and_fallbacks() {
        let names = [0x00b0_0f21, 0x00a1_0f11, 0x00a0_0f11, 0x0005_0657, 0x0008_06f8]
            .map(|cpuid| identify_processor(cpuid).unwrap());
        assert_eq!(names, ["znver5", "znver4", "znver3", "cascadelake", "sapphirerapids"]);
        assert_eq!(list_models(Some("znver2")), ["znver2", "znver1", FALLBACK_MODEL]);
        assert_eq!(list_models(identify_processor(0)), [FALLBACK_MODEL]);
    }
}
