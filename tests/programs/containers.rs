//! Nested containers, thread-local storage, a jump table and inline assembly. The landing pads of their drop glue are
//! laid out in the order of their uses, which a round trip through bitcode would change.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::hint::black_box;

thread_local!(pub static NODE_COUNT: Cell<u64> = const { Cell::new(0) });

#[derive(Clone, Debug)]
pub enum Node {
    Number(u64),
    Text(String),
    List(Vec<Node>),
    Pair(Box<Node>, Box<Node>),
    Ordered(BTreeMap<String, Node>),
    Unordered(HashMap<u64, Vec<String>>),
}

#[inline(never)]
pub fn build_tree(depth: u64) -> Node {
    NODE_COUNT.set(NODE_COUNT.get() + 1);
    match black_box(depth) {
        0 => Node::Number(depth),
        1 => Node::Text(format!("{depth:5}")),
        2 => Node::List((0..depth).map(build_tree).collect()),
        3 => Node::Pair(Box::new(build_tree(1)), Box::new(build_tree(2).clone())),
        4 => Node::Unordered((0..depth).map(|key| (key, vec![key.to_string(); 3])).collect()),
        _ => Node::Ordered((0..depth).map(|key| (key.to_string(), build_tree(key))).collect()),
    }
}

#[inline(never)]
pub fn count_down(count: u64) {
    unsafe { std::arch::asm!("2: dec {0}", "jnz 2b", inout(reg) count => _) }
}
