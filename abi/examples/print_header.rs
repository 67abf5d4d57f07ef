//! Prints the runtime's `abi.h`, for tools that check the C source outside a Cargo build.

fn main() {
    print!("{}", instrcc_abi::generate_c_header());
}
