//! Generates programs of a given size and structure. They are assembly, which avoids compile time, and all of their
//! code is executed.

use std::fmt::Write;

#[derive(Clone, Copy)]
pub enum ProgramShape {
    /// This many functions of about 20 blocks each. SQLite has about 2,500 functions.
    Functions(usize),
    /// One function of this many blocks.
    Blocks(usize),
    /// 50 functions, each with loops nested this deep.
    Depth(usize),
}

impl ProgramShape {
    pub fn format_name(self) -> String {
        match self {
            Self::Functions(count) => format!("{count} functions"),
            Self::Blocks(count) => format!("One function of {count} blocks"),
            Self::Depth(depth) => format!("50 nests, {depth} deep"),
        }
    }

    pub fn generate_assembly(self) -> String {
        let (function_count, depth, group_count) = match self {
            Self::Functions(count) => (count, 1, 4),
            Self::Blocks(count) => (1, 1, count / 5),
            Self::Depth(depth) => (50, depth, 1),
        };
        let mut text = emit_function("leaf", "");
        let mut calls = String::new();
        for index in 0..function_count {
            let groups =
                (0..group_count).map(|group_index| emit_block_group(&format!(".Ls{index}_{group_index}"))).collect();
            let nest = (0..depth).fold(groups, |body: String, level| emit_loop(&format!(".Ln{index}_{level}"), &body));
            text += &emit_function(&format!("f{index}"), &nest);
            _ = writeln!(calls, "call f{index}");
        }
        text + ".globl main\n" + &emit_function("main", &calls) + ".section .note.GNU-stack,\"\",@progbits\n"
    }
}

fn emit_function(name: &str, body: &str) -> String {
    format!(
        ".type {name},@function\n{name}:\n.cfi_startproc\npushq %rbx\n.cfi_def_cfa_offset 16\n.cfi_offset 3,-16\n\
         xorl %ebx,%ebx\n{body}xorl %eax,%eax\npopq %rbx\n.cfi_def_cfa_offset 8\nret\n.cfi_endproc\n\
         .size {name},.-{name}\n"
    )
}

/// A loop that repeats only while `%ebx` is below 2, so that a deep nest terminates quickly.
fn emit_loop(label: &str, body: &str) -> String {
    format!("{label}:\naddl $1,%edx\n{body}addl $1,%ebx\ncmpl $2,%ebx\njb {label}\n")
}

/// Five blocks: a branch between a call and some arithmetic, followed by a short loop.
fn emit_block_group(label: &str) -> String {
    format!(
        "movl %ebx,%eax\ntestb $1,%al\nje {label}a\ncall leaf\nmovl $3,%ecx\njmp {label}b\n\
         {label}a:\nleal 7(%rax,%rax,2),%edx\nxorl %edx,%esi\nmovl $5,%ecx\n\
         {label}b:\naddl %ecx,%edx\nimull %edx,%esi\nsubl $1,%ecx\njne {label}b\n"
    )
}
