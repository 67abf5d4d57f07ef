//! The benchmark programs. Each has a driver in `programs/`, and some link a third-party library.

use crate::workspace;
use anyhow::{Context, Result};
use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;

/// A deterministic program that takes a scale in percent and prints a checksum.
#[derive(Debug)]
pub struct Workload {
    pub name: &'static str,
    driver: &'static str,
    library: Option<Library>,
}

/// C sources that ship in a crate.
#[derive(Debug)]
struct Library {
    package: &'static str,
    /// The directory of the public header, relative to the package.
    directory: &'static str,
    sources: Sources,
    defines: &'static [&'static str],
}

#[derive(Debug)]
enum Sources {
    /// Space-separated file names, without `.c`.
    Files(&'static str),
    /// All C files in these directories, which are relative to the library's `directory`.
    Directories(&'static [&'static str]),
}

/// The workloads that run by default.
pub const WORKLOADS: &[Workload] = &[
    Workload {
        name: "sqlite",
        driver: "sqlite.c",
        library: Some(Library {
            package: "libsqlite3-sys",
            directory: "sqlite3",
            sources: Sources::Files("sqlite3"),
            defines: &[
                "SQLITE_THREADSAFE=0",
                "SQLITE_OMIT_LOAD_EXTENSION",
                "SQLITE_ENABLE_MEMSYS5",
                "SQLITE_TEMP_STORE=3",
            ],
        }),
    },
    Workload {
        name: "lua",
        driver: "lua.c",
        library: Some(Library {
            package: "lua-src",
            directory: "lua-5.4.9",
            sources: Sources::Directories(&["."]),
            // Otherwise the hash seed, the sort pivots and the string cache depend on addresses and clocks.
            defines: &["LUA_USE_POSIX", "luai_makeseed(L)=1", "l_randomizePivot()=1", "STRCACHE_N=1", "STRCACHE_M=2"],
        }),
    },
    Workload {
        name: "zstd",
        driver: "zstd.c",
        library: Some(Library {
            package: "zstd-sys",
            directory: "zstd/lib",
            sources: Sources::Directories(&["common", "compress", "decompress"]),
            // Disables dispatch on `cpuid`, whose result differs under valgrind.
            defines: &["DYNAMIC_BMI2=0", "ZSTD_DISABLE_ASM"],
        }),
    },
    Workload {
        name: "bzip2",
        driver: "bzip2.c",
        library: Some(Library {
            package: "bzip2-sys",
            directory: "bzip2-1.0.8",
            sources: Sources::Files("blocksort bzlib compress crctable decompress huffman randtable"),
            defines: &["BZ_NO_STDIO"],
        }),
    },
    Workload {
        name: "zlib",
        driver: "zlib.c",
        library: Some(Library {
            package: "libz-sys",
            directory: "src/zlib",
            sources: Sources::Files("adler32 compress crc32 deflate inffast inflate inftrees trees uncompr zutil"),
            defines: &[],
        }),
    },
    Workload::without_library("stencil", "stencil.c"),
    Workload::without_library("nbody", "nbody.c"),
    Workload::without_library("sparse", "sparse.c"),
    Workload::without_library("stl", "stl.cpp"),
];

/// Held-out workloads, which were not used to tune instrcc. They run only when selected by name.
pub const HELD_OUT_WORKLOADS: &[Workload] = &[
    Workload {
        name: "wren",
        driver: "wren.c",
        library: Some(Library {
            package: "ruwren-sys",
            directory: "include",
            sources: Sources::Directories(&["../src"]),
            defines: &["WREN_OPT_META=0", "WREN_OPT_RANDOM=0"],
        }),
    },
    Workload {
        name: "pcre2",
        driver: "pcre2.c",
        library: Some(Library {
            package: "pcre2-sys",
            directory: "upstream/include",
            sources: Sources::Directories(&["../src"]),
            defines: &["PCRE2_CODE_UNIT_WIDTH=8", "HAVE_CONFIG_H", "HAVE_MEMMOVE", "PCRE2_STATIC"],
        }),
    },
    Workload {
        name: "lz4",
        driver: "lz4_text.c",
        library: Some(Library {
            package: "lz4-sys",
            directory: "liblz4/lib",
            sources: Sources::Files("lz4 lz4hc"),
            defines: &[],
        }),
    },
];

/// C files that other files `#include`, and that must not be compiled separately.
const INCLUDE_ONLY_FILES: [&str; 3] = ["pcre2_jit_match.c", "pcre2_jit_misc.c", "pcre2_ucptables.c"];

impl Workload {
    const fn without_library(name: &'static str, driver: &'static str) -> Self {
        Self { name, driver, library: None }
    }

    /// The default and the held-out workloads.
    pub fn iter_all() -> impl Iterator<Item = &'static Self> {
        WORKLOADS.iter().chain(HELD_OUT_WORKLOADS)
    }

    pub fn from_name(name: &str) -> Result<&'static Self> {
        let workload = Self::iter_all().find(|workload| workload.name == name);
        workload.with_context(|| {
            let names: Vec<_> = Self::iter_all().map(|workload| workload.name).collect();
            format!("unknown program {name}, expected one of {}", names.join(", "))
        })
    }

    /// The source file that defines `main`.
    pub fn get_driver(&self) -> PathBuf {
        get_programs_directory().join(self.driver)
    }

    /// The header that all drivers include.
    pub fn get_shared_header() -> PathBuf {
        get_programs_directory().join("workload.h")
    }

    /// The driver, followed by the library's sources.
    pub fn list_sources(&self) -> Result<Vec<PathBuf>> {
        let mut sources = vec![self.get_driver()];
        if let Some(library) = &self.library {
            sources.extend(library.list_sources()?);
        }
        Ok(sources)
    }

    /// The compiler flags that the workload's sources require.
    pub fn get_flags(&self) -> Result<Vec<String>> {
        // The alignment of its one short loop changes its run time by 15%, with any instrumentation or none.
        if self.name == "stencil" {
            return Ok(vec!["-falign-loops=64".to_owned()]);
        }
        let Some(library) = &self.library else {
            let is_cxx = self.driver.ends_with(".cpp");
            return Ok(is_cxx.then(|| "-std=c++17".into()).into_iter().collect());
        };
        let mut flags = vec![format!("-isystem{}", library.get_directory()?.display())];
        flags.extend(library.defines.iter().map(|define| format!("-D{define}")));
        Ok(flags)
    }
}

impl Library {
    fn get_directory(&self) -> Result<PathBuf> {
        Ok(workspace::get_package_directory(self.package)?.join(self.directory))
    }

    fn list_sources(&self) -> Result<Vec<PathBuf>> {
        let directory = self.get_directory()?;
        let mut sources = Vec::new();
        match self.sources {
            Sources::Files(names) => {
                sources.extend(names.split(' ').map(|name| directory.join(format!("{name}.c"))));
            }
            Sources::Directories(names) => {
                for name in names {
                    for entry in fs::read_dir(directory.join(name))? {
                        sources.push(entry?.path());
                    }
                }
                sources.retain(|path| path.extension() == Some(OsStr::new("c")));
                sources.retain(|path| !INCLUDE_ONLY_FILES.iter().any(|name| path.ends_with(name)));
                sources.sort();
            }
        }
        Ok(sources)
    }
}

fn get_programs_directory() -> PathBuf {
    workspace::get_root().join("bench/programs")
}
