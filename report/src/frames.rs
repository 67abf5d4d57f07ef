//! The names of the frames of a flame graph.

use crate::text::loops::get_loop_site;
use crate::text::names::FunctionNames;
use instrcc_profile::query::{Analysis, FlameNode, Frame, LoopRow};
use rustc_hash::FxHashMap;

/// The name of the outer frames of a stack that could not be fully unwound.
pub const UNKNOWN_CALLERS: &str = "[unknown callers]";

/// The names of the frames that have any weight.
pub fn collect_frame_names(
    analysis: &Analysis,
    loops: &[LoopRow],
    flame_nodes: &[FlameNode],
) -> FxHashMap<Frame, String> {
    let frames = flame_nodes.iter().filter(|flame_node| flame_node.inclusive_weight > 0);
    let mut frame_names: FxHashMap<_, _> = frames.map(|flame_node| (flame_node.frame, String::new())).collect();
    let get_symbol = |frame: Frame| match frame {
        Frame::Function(function) => Some(analysis.get_analyzed_function(function).get_symbol()),
        Frame::Library(external_function) => {
            Some(analysis.get_call_tree().external_functions[external_function].symbol.as_str())
        }
        Frame::Loop(_) | Frame::Lost | Frame::Unattributed => None,
    };
    let names = FunctionNames::new(frame_names.keys().copied().filter_map(get_symbol));
    for (&frame, name) in &mut frame_names {
        *name = match (frame, get_symbol(frame)) {
            (_, Some(symbol)) => names.get_name(symbol),
            (Frame::Loop(row), _) => format!("{} {}", loops[row].id, get_loop_site(&loops[row]).format_site(&names)),
            (Frame::Unattributed, _) => analysis.get_unattributed_name().into(),
            _ => UNKNOWN_CALLERS.into(),
        };
    }
    frame_names
}
