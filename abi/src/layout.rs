//! Fixed-size structs. One definition gives the Rust type, the C declaration and the assembler directives.

use std::fmt::Write;

/// A type with a fixed size in an object file, and no padding.
pub trait FixedLayout {
    /// The size in the object file, in bytes. That of the Rust value differs if it holds labels.
    const SIZE: usize;

    /// Returns the C declaration of a field `name` of this type.
    fn declare_field(name: &str) -> String;

    /// Appends the size and the assembler expression of each scalar in `self`.
    fn push_operands(&self, operands: &mut Vec<(usize, String)>);

    /// Returns the data directives that assemble to `self`.
    fn to_directives(&self) -> String {
        let (mut operands, mut text) = (Vec::new(), String::new());
        self.push_operands(&mut operands);
        for line in operands.chunk_by(|a, b| a.0 == b.0) {
            let directive = match line[0].0 {
                2 => "short",
                4 => "long",
                _ => "quad",
            };
            let expressions = Vec::from_iter(line.iter().map(|operand| operand.1.as_str()));
            let _ = writeln!(text, "\t.{directive}\t{}", expressions.join(", "));
        }
        text
    }
}

/// The signed 32-bit distance from the field itself to a label. The default, 0, is a null pointer.
#[derive(Clone, Debug, Default)]
pub struct RelativePointer(pub Option<String>);

/// The unsigned 32-bit distance from one label to a later one. The default is 0.
#[derive(Clone, Debug, Default)]
pub struct LabelDistance(pub Option<(String, String)>);

macro_rules! define_scalars {
    ($($type:ty: $c_type:literal, $size:literal, $format:expr;)*) => {$(
        impl FixedLayout for $type {
            const SIZE: usize = $size;

            fn declare_field(name: &str) -> String {
                format!("{} {name}", $c_type)
            }

            fn push_operands(&self, operands: &mut Vec<(usize, String)>) {
                let format_operand: fn(&Self) -> String = $format;
                operands.push(($size, format_operand(self)));
            }
        }
    )*};
}

define_scalars! {
    u16: "uint16_t", 2, u16::to_string;
    u32: "uint32_t", 4, u32::to_string;
    u64: "uint64_t", 8, |value| format!("{value:#x}");
    i64: "int64_t", 8, i64::to_string;
    RelativePointer: "int32_t", 4, |pointer| pointer.0.as_ref().map_or("0".into(), |label| format!("{label}-."));
    LabelDistance: "uint32_t", 4, |labels| labels.0.as_ref().map_or("0".into(), |(start, end)| format!("{end}-{start}"));
}

impl<T: FixedLayout, const N: usize> FixedLayout for [T; N] {
    const SIZE: usize = N * T::SIZE;

    fn declare_field(name: &str) -> String {
        T::declare_field(&format!("{name}[{N}]"))
    }

    fn push_operands(&self, operands: &mut Vec<(usize, String)>) {
        self.iter().for_each(|element| element.push_operands(operands));
    }
}

/// Formats the lines of a doc comment as a C comment.
pub(crate) fn format_comment(indent: &str, lines: &[&str]) -> String {
    lines.iter().map(|line| format!("{indent}//{line}\n")).collect()
}

/// Formats a C struct from the doc comment and the declaration of each field.
pub(crate) fn format_struct(doc: &[&str], name: &str, fields: &[(&[&str], String)]) -> String {
    let fields = fields.iter().map(|(doc, field)| format!("{}    {field};\n", format_comment("    ", doc)));
    format!("{}struct {name} {{\n{}}};\n", format_comment("", doc), String::from_iter(fields))
}

/// Defines structs that implement [`FixedLayout`], and `declare_c_structs`, which returns their C definitions.
macro_rules! define_structs {
    ($($(#[doc = $doc:literal])* struct $name:ident as $c_name:literal {
        $($(#[doc = $field_doc:literal])* $field:ident: $type:ty,)*
    })*) => {
        $(
            $(#[doc = $doc])*
            #[derive(Clone, Debug, Default)]
            #[repr(C)]
            pub struct $name {
                $($(#[doc = $field_doc])* pub $field: $type,)*
            }

            impl $crate::layout::FixedLayout for $name {
                const SIZE: usize = 0 $(+ <$type>::SIZE)*;

                fn declare_field(name: &str) -> String {
                    format!("struct {} {name}", $c_name)
                }

                fn push_operands(&self, operands: &mut Vec<(usize, String)>) {
                    $(self.$field.push_operands(operands);)*
                }
            }
        )*

        pub(crate) fn declare_c_structs() -> String {
            let mut text = String::new();
            $(
                let fields = [$((&[$($field_doc),*][..], <$type>::declare_field(stringify!($field)))),*];
                text += &$crate::layout::format_struct(&[$($doc),*], $c_name, &fields);
                text += &format!("#define {}_BYTES {}\n", $c_name.to_uppercase(), $name::SIZE);
                text += &format!("_Static_assert(sizeof(struct {}) == {}, \"no padding\");\n\n", $c_name, $name::SIZE);
            )*
            text
        }
    };
}

/// Defines enums that are numbered from 0, and `declare_c_enums`, which returns their C definitions.
macro_rules! define_enums {
    ($($(#[doc = $doc:literal])* enum $name:ident as $c_name:literal {
        $($(#[doc = $variant_doc:literal])* $variant:ident as $c_variant:literal,)*
    })*) => {
        $(
            $(#[doc = $doc])*
            #[derive(Clone, Copy, Debug, PartialEq, Eq)]
            pub enum $name {
                $($(#[doc = $variant_doc])* $variant,)*
            }

            impl $name {
                /// Every variant, in the order of their numbers.
                pub const ALL: [Self; [$($c_variant),*].len()] = [$(Self::$variant),*];
            }
        )*

        pub(crate) fn declare_c_enums() -> String {
            use $crate::layout::format_comment;
            let mut text = String::new();
            $(
                text += &format!("{}enum {} {{\n", format_comment("", &[$($doc),*]), $c_name);
                $(text += &format!("{}    {},\n", format_comment("    ", &[$($variant_doc),*]), $c_variant);)*
                text += &format!("}};\nenum {{ {}_COUNT = {} }};\n\n", $c_name.to_uppercase(), $name::ALL.len());
            )*
            text
        }
    };
}

pub(crate) use {define_enums, define_structs};

#[cfg(test)]
mod tests {
    use super::*;
    use crate::records::CodeFragment;

    #[test]
    fn writes_null_labels_as_zero() {
        let size = LabelDistance(Some(("start".into(), "end".into())));
        let fragments = [CodeFragment { start: RelativePointer(Some("start".into())), size }, CodeFragment::default()];
        assert_eq!(fragments.to_directives(), "\t.long\tstart-., end-start, 0, 0\n");
    }
}
