//! The runtime as object files for the linker. Its source is in `c/`, and README.md maps its modules.

mod flags;

pub use flags::{FLAGS, MAIN_SOURCE, VARIANTS, X86_FLAGS};

/// The [`VARIANTS`], built for x86-64. That of an executable also interposes `sigaction`, `signal`
/// and `_exit` in the program's libraries. That of a library exports nothing.
#[cfg(target_arch = "x86_64")]
pub const PREBUILT: Option<[&[u8]; 2]> = Some([
    include_bytes!(concat!(env!("OUT_DIR"), "/executable.o")),
    include_bytes!(concat!(env!("OUT_DIR"), "/library.o")),
]);
#[cfg(not(target_arch = "x86_64"))]
pub const PREBUILT: Option<[&[u8]; 2]> = None;

/// The source tree with its generated files, for other targets, which only the user's compiler can build for.
pub static SOURCE: include_dir::Dir = include_dir::include_dir!("$OUT_DIR/c");

/// The symbols that the runtime uses if there is a C library. Its references are weak, so that it
/// also links without one, and a static link must be told to include them.
pub const REQUIRED_LIBC_SYMBOLS: [&str; 6] =
    ["pthread_key_create", "pthread_setspecific", "pthread_atfork", "at_quick_exit", "on_exit", "environ"];
