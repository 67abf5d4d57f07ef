//! Folded stacks: a line for each stack, with `;` between its frames and its weight at the end.

use crate::frames;
use instrcc_profile::names::escape_unprintable;
use instrcc_profile::query::{Analysis, Metric};
use std::collections::BTreeMap;
use std::io::{self, Write};

pub fn write_folded_stacks(analysis: &Analysis, metric: Metric, output: &mut dyn Write) -> io::Result<()> {
    let loops = analysis.get_loop_rows();
    let flame_nodes = analysis.build_flame_graph(&loops, metric);
    let mut names = frames::collect_frame_names(analysis, &loops, &flame_nodes);
    names.values_mut().for_each(|name| *name = escape_frame_name(name));
    let mut stacks = BTreeMap::<String, u64>::new();
    for flame_node in flame_nodes.iter().filter(|flame_node| flame_node.self_weight > 0) {
        let ancestors =
            std::iter::successors(Some(flame_node), |flame_node| flame_node.parent.map(|parent| &flame_nodes[parent]));
        let mut frames: Vec<_> = ancestors.map(|flame_node| names[&flame_node.frame].as_str()).collect();
        frames.reverse();
        let weight = stacks.entry(frames.join(";")).or_default();
        *weight = weight.saturating_add(flame_node.self_weight);
    }
    stacks.iter().try_for_each(|(stack, weight)| writeln!(output, "{stack} {weight}"))
}

/// The format has no escapes, and readers take a number at the end of a name for a second weight.
fn escape_frame_name(name: &str) -> String {
    let name = escape_unprintable(name).replace(';', ":");
    match name.rsplit_once(' ') {
        Some((start, end)) if end.chars().all(|c| c.is_ascii_digit() || c == '.') => format!("{start}_{end}"),
        _ => name,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn escapes_separators_in_frame_names() {
        assert_eq!(
            ["a;b", "a\nb", "f 12", "L1 a.c:3 f"].map(super::escape_frame_name),
            ["a:b", "a\\nb", "f_12", "L1 a.c:3 f"]
        );
    }
}
