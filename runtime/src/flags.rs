/// The compiler options for every target. They keep the compiler from adding calls of the C library.
pub const FLAGS: [&str; 10] = [
    "-std=gnu11",
    "-O2",
    "-fPIC",
    "-ffreestanding",
    "-fno-stack-protector",
    "-fno-plt",
    "-fno-lto",
    "-U_FORTIFY_SOURCE",
    "-fno-function-sections",
    "-fasynchronous-unwind-tables",
];

/// On x86, probes run between any two instructions, so the runtime must not use a vector register.
pub const X86_FLAGS: [&str; 2] = ["-mno-sse", "-mno-mmx"];

/// The option that selects the runtime for an executable, and the one for a shared library.
pub const VARIANTS: [&str; 2] = ["-DINSTRCC_EXECUTABLE", "-DINSTRCC_SHARED"];

/// The one file to compile. It includes every module.
pub const MAIN_SOURCE: &str = "runtime.c";
