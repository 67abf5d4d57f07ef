//! Variable-length items. One definition gives the Rust type, its encoder and the C function that decodes it.
//! Numbers are unsigned LEB128. The C functions that read single fields are in `prelude.h`.

/// A value with a variable-length encoding.
pub trait Encode {
    /// Appends the encoding of `self` to `bytes`.
    fn encode(&self, bytes: &mut Vec<u8>);
}

/// A type that a field of an item can have.
pub(crate) trait Field: Encode {
    const C_TYPE: &str;
    /// A C expression that reads the field at `*cursor` and advances it.
    const C_READER: &str;
}

/// A small value that is stored in the low bits of the number before it.
pub(crate) trait Tag {
    const C_TYPE: &str;
    const BITS: u32;
}

impl Tag for bool {
    const C_TYPE: &str = "bool";
    const BITS: u32 = 1;
}

/// A string that ends in a zero byte.
pub struct TerminatedString<'a>(pub &'a str);

/// A string that follows its length, so that the runtime can skip it without reading it.
pub struct SizedString<'a>(pub &'a str);

/// The runtime prints strings unescaped, so they must not contain a newline or a terminal escape.
fn replace_control_characters(text: &str) -> String {
    text.replace(char::is_control, "?")
}

macro_rules! define_fields {
    ($($type:ty: $c_type:literal, $c_reader:literal, |$value:ident, $bytes:ident| $body:expr;)*) => {$(
        impl Encode for $type {
            fn encode(&self, $bytes: &mut Vec<u8>) {
                let $value = self;
                $body;
            }
        }

        impl Field for $type {
            const C_TYPE: &str = $c_type;
            const C_READER: &str = $c_reader;
        }
    )*};
}

define_fields! {
    usize: "size_t", "(size_t)read_uleb128(cursor)",
        |number, bytes| leb128::write::unsigned(bytes, *number as u64).expect("writing to a Vec cannot fail");
    i64: "int64_t", "read_sign_magnitude(cursor)",
        |number, bytes| ((number.unsigned_abs() as usize) << 1 | usize::from(*number < 0)).encode(bytes);
    Option<usize>: "size_t", "read_optional_index(cursor)",
        |index, bytes| index.map_or(0, |index| index + 1).encode(bytes);
    TerminatedString<'_>: "const char *", "read_terminated_string(cursor)",
        |text, bytes| bytes.extend(replace_control_characters(text.0).bytes().chain([0]));
    SizedString<'_>: "struct sized_string", "read_sized_string(cursor)", |text, bytes| {
        let text = replace_control_characters(text.0);
        text.len().encode(bytes);
        bytes.extend(text.bytes())
    };
}

/// Defines structs that implement [`Encode`], and `declare_c_items`, which returns a C struct and a function
/// `decode_NAME` for each. `number: usize | tag: Type` packs a [`Tag`] into the low bits of a number.
macro_rules! define_items {
    ($($(#[doc = $doc:literal])* struct $name:ident $(<$lifetime:lifetime>)? as $c_name:literal {
        $($(#[doc = $field_doc:literal])* $field:ident: $type:ty $(| $tag:ident: $tag_type:ty)?,)*
    })*) => {
        $(
            $(#[doc = $doc])*
            pub struct $name $(<$lifetime>)? {
                $($(#[doc = $field_doc])* pub $field: $type, $(pub $tag: $tag_type,)?)*
            }

            impl $(<$lifetime>)? $crate::encoding::Encode for $name $(<$lifetime>)? {
                fn encode(&self, bytes: &mut Vec<u8>) {
                    $({
                        let field = &self.$field;
                        $(let field = field << <$tag_type as Tag>::BITS | self.$tag as usize;)?
                        field.encode(bytes);
                    })*
                }
            }

            impl $(<$lifetime>)? $name $(<$lifetime>)? {
                fn declare_c_item() -> String {
                    let (mut fields, mut body) = (Vec::new(), String::new());
                    $(
                        let field = stringify!($field);
                        fields.push((&[$($field_doc),*][..], format!("{} {field}", <$type as Field>::C_TYPE)));
                        body += &format!("    item.{field} = {};\n", <$type as Field>::C_READER);
                        $(
                            let (tag, bits) = (stringify!($tag), <$tag_type as Tag>::BITS);
                            fields.push((&[], format!("{} {tag}", <$tag_type as Tag>::C_TYPE)));
                            body += &format!("    item.{tag} = item.{field} % {};\n", 1 << bits);
                            body += &format!("    item.{field} >>= {bits};\n");
                        )?
                    )*
                    let (name, definition) = ($c_name, $crate::layout::format_struct(&[$($doc),*], $c_name, &fields));
                    format!(
                        "{definition}\nstatic inline struct {name} decode_{name}(const uint8_t **cursor) {{\n    \
                         struct {name} item;\n{body}    return item;\n}}\n\n"
                    )
                }
            }
        )*

        pub(crate) fn declare_c_items() -> String {
            [$($name::declare_c_item()),*].concat()
        }
    };
}

pub(crate) use define_items;
