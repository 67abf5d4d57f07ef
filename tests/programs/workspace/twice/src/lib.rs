use proc_macro::TokenStream;

#[proc_macro]
pub fn twice(number: TokenStream) -> TokenStream {
    format!("{} * {number}", digits::count_digits(10)).parse().unwrap()
}
