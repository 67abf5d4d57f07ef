use instrcc_profile::names::{demangle_symbol, escape_unprintable, get_original_symbol, shorten_symbol};

#[test]
fn demangles_full_names() {
    for (symbol, name) in [
        ("f", "f"),
        ("main.cold", "main.cold"),
        ("_Z3fooi", "foo(int)"),
        ("_Z3fooi.isra.0", "foo(int) [clone .isra.0]"),
        ("_Z3maxIiET_S0_S0_", "int max<int>(int, int)"),
        ("_ZN4demo4work17h0123456789abcdefE", "demo::work"),
        ("_Znot a symbol", "_Znot a symbol"),
    ] {
        assert_eq!(demangle_symbol(symbol), name);
    }
}

#[test]
fn shortens_names_to_their_path() {
    for (symbol, name) in [
        ("sum.constprop.0.isra.0", "sum"),
        ("sum.part.0.lto_priv.1", "sum.part.0"),
        ("main._omp_fn.2", "main._omp_fn.2"),
        (".omp_outlined..1", ".omp_outlined..1"),
        ("_Z3fooi.cold", "foo.cold"),
        ("_Z3maxIiET_S0_S0_", "max"),
        ("generate<__gnu_cxx::__normal_iterator<int*, std::vector<int> >, main()::<lambda()> >", "generate"),
        ("operator()<int>", "operator()"),
        ("operator< <main()::<lambda()> >", "operator<"),
        ("operator<< <int>", "operator<<"),
        ("operator<=>", "operator<=>"),
        ("<lambda(int)>", "<lambda(int)>"),
        ("_ZNSt6vectorIiSaIiEE9push_backERKi", "std::vector::push_back"),
        ("_ZNSt6vectorIiSaIiEED2Ev", "std::vector::~vector"),
        ("_ZNK1AltERKS_", "A::operator<"),
        ("_ZltIiEbRK1BIT_ES4_", "operator<"),
        ("_ZlsIiEbRK1BIT_ES4_", "operator<<"),
        ("_ZNK1AIiEclEi", "A::operator()"),
        ("_ZNK1AIiEptEv", "A::operator->"),
        ("_ZN12_GLOBAL__N_14workEv", "work"),
        ("_Z4nameB5cxx11v", "name"),
        (
            "_ZSt9__fill_a1IcEN9__gnu_cxx11__enable_ifIXsrSt9__is_byteIT_E7__valueEvE6__typeEPS3_S7_RKS3_",
            "std::__fill_a1",
        ),
        ("_ZZ3runiENKUliE_clEi", "run::{lambda#1}::operator()"),
        ("_ZZNK1A1fEiENKUlvE0_clEv", "A::f::{lambda#2}::operator()"),
        ("_RINvCs1234_4demo3sumjEB2_", "demo::sum"),
        (
            "_ZN60_$LT$alloc..vec..Vec$LT$T$GT$$u20$as$u20$core..ops..Drop$GT$4drop17h0123456789abcdefE.llvm.12",
            "<alloc::vec::Vec as core::ops::Drop>::drop",
        ),
    ] {
        assert_eq!(shorten_symbol(symbol), name, "{symbol}");
    }
}

#[test]
fn maps_clones_to_original_symbol() {
    assert_eq!(get_original_symbol("sum.part.0.isra.3"), "sum");
    assert_eq!(get_original_symbol("f._omp_fn.1.cold"), "f._omp_fn.1");
    assert_eq!(get_original_symbol("_Z3fooi.constprop.0"), "_Z3fooi");
}

#[test]
fn bounds_output_of_pathological_symbols() {
    let doubling: String =
        "0123456789ABCDEFGHIJKLMNOPQRSTUVWXY".chars().map(|earlier| format!("S_IS{earlier}_S{earlier}_E")).collect();
    for symbol in [
        format!("_Z1f1AIiE{doubling}"),
        format!("_Z1f{}i", "P".repeat(10_000)),
        format!("_Z1f{}", "i".repeat(1_000_000)),
    ] {
        assert!(demangle_symbol(&symbol).len() <= symbol.len());
        assert!(shorten_symbol(&symbol).len() <= symbol.len());
    }
}

#[test]
fn escapes_control_characters() {
    assert_eq!(escape_unprintable("a\x1b[2J\né\u{9b}"), r"a\u{1b}[2J\né\u{9b}");
}
