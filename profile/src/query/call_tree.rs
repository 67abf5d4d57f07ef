//! The tree of sampled stacks. Frames that tail calls removed are restored, library functions are named, and the C
//! library's startup frames are dropped.

use super::AnalyzedFunction;
use super::calls::{Calls, Target};
use crate::model::Samples;
use crate::model::stacks::{Library, SampledEvent, Site, Stacks, TIME, WAIT};
use crate::model::symbols::PLT_NAME;
use rustc_hash::{FxHashMap, FxHashSet};

/// The maximum number of consecutive tail calls that are restored.
const MAX_TAIL_CALLS: usize = 8;
/// The functions that run before `main` or a thread's entry function, in a statically linked C library.
const STARTUP_SYMBOLS: [&str; 6] =
    ["_start", "__libc_start_main", "__libc_start_call_main", "start_thread", "clone", "clone3"];

/// An index into [`CallTree::nodes`].
pub type NodeId = usize;

/// The source-level stacks of a profile, with the samples of each event.
pub struct CallTree {
    /// A node comes after its caller.
    pub nodes: Vec<Node>,
    pub external_functions: Vec<ExternalFunction>,
    /// CPU time, weighted in cycles.
    pub time: NodeSamples,
    /// The requested events that could be measured, off-CPU time included.
    pub events: Vec<NodeSamples>,
    pub(super) preorder: Vec<NodeId>,
    pub(super) external_function_ids: FxHashMap<String, usize>,
}

/// One frame in one calling context.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub caller: Option<NodeId>,
    /// 0 without a caller.
    pub depth: usize,
    pub location: NodeLocation,
}

/// The code that a node was executing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NodeLocation {
    /// An index into the profile's functions, and the executing or calling instruction. `instruction` is `None` if any
    /// of several tail calls may have led to the callee.
    Code { function: usize, instruction: Option<usize> },
    /// An index into [`CallTree::external_functions`].
    Library(usize),
    /// Callers that could not be unwound.
    Lost,
}

/// A function that is not instrumented.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExternalFunction {
    /// Without symbols, the file and the address: `libz.so.1+0x4a10`.
    pub symbol: String,
    /// The file's name, if a sample showed it.
    pub library: Option<String>,
}

/// The samples of one event, indexed by node.
pub struct NodeSamples {
    pub name: String,
    /// The samples that fell at the node itself.
    pub exclusive: Vec<Samples>,
    /// The samples of the node and all its descendants.
    pub inclusive: Vec<Samples>,
    pub sum: Samples,
    /// The part of `sum` whose stacks are incomplete.
    pub lost: u64,
}

impl CallTree {
    pub(super) fn new(stacks: &Stacks, analyzed_functions: &[AnalyzedFunction], calls: &Calls) -> Self {
        let mut builder = Builder {
            analyzed_functions,
            calls,
            libraries: stacks.symbolize_libraries(),
            nodes: Vec::new(),
            node_ids: FxHashMap::default(),
            external_functions: Vec::new(),
            external_function_ids: FxHashMap::default(),
            startup_nodes: FxHashSet::default(),
        };
        let mut node_of_frame: Vec<NodeId> = Vec::with_capacity(stacks.frames.len());
        for frame in &stacks.frames {
            let caller = frame.caller.map(|caller| node_of_frame[caller as usize]);
            node_of_frame.push(builder.add_frame(caller, frame.site));
        }
        let mut collect_samples = |event: &SampledEvent| -> Vec<_> {
            // Page faults and off-CPU samples report the exact instruction.
            let has_skid = !["page-faults", WAIT].contains(&event.name.as_str());
            let samples = event.samples.iter().map(|&(frame, samples)| {
                let scale = (event.name == TIME)
                    .then(|| find_stack_scale(analyzed_functions, stacks.frames[frame as usize].site));
                (node_of_frame[frame as usize], scale.flatten().map_or(samples, |scale| samples.scale_weight(scale)))
            });
            samples
                .map(|(node, samples)| {
                    (if has_skid && samples.has_skid() { builder.correct_skid(node) } else { node }, samples)
                })
                .collect()
        };
        let measured =
            stacks.events.iter().filter(|event| event.unavailable_reason.is_none() || !event.samples.is_empty());
        let (time, events): (Vec<_>, Vec<_>) =
            measured.map(|event| (event.name.as_str(), collect_samples(event))).partition(|&(name, _)| name == TIME);
        let Builder { nodes, external_functions, external_function_ids, .. } = builder;
        Self {
            time: NodeSamples::new(TIME, &nodes, time.into_iter().flat_map(|(_, samples)| samples)),
            events: events.into_iter().map(|(name, samples)| NodeSamples::new(name, &nodes, samples)).collect(),
            preorder: compute_preorder(&nodes),
            nodes,
            external_functions,
            external_function_ids,
        }
    }

    /// A node and its callers, from the inside out.
    pub fn iter_stack(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(node), |&node| self.nodes[node].caller)
    }

    /// The function and instruction of a node in instrumented code.
    pub(super) fn get_code_location(&self, node: NodeId) -> Option<(usize, Option<usize>)> {
        match self.nodes[node].location {
            NodeLocation::Code { function, instruction } => Some((function, instruction)),
            NodeLocation::Library(_) | NodeLocation::Lost => None,
        }
    }

    /// The innermost instrumented frame of a node's stack.
    pub(super) fn find_instrumented_frame(&self, node: NodeId) -> Option<(usize, Option<usize>)> {
        self.iter_stack(node).find_map(|node| self.get_code_location(node))
    }

    pub(super) fn get_function(&self, node: NodeId) -> Option<usize> {
        self.get_code_location(node).map(|(function, _)| function)
    }

    pub(super) fn get_external_function(&self, node: NodeId) -> Option<usize> {
        if let NodeLocation::Library(external_function) = self.nodes[node].location {
            Some(external_function)
        } else {
            None
        }
    }
}

impl NodeSamples {
    fn new(name: &str, nodes: &[Node], samples: impl IntoIterator<Item = (NodeId, Samples)>) -> Self {
        let mut exclusive = vec![Samples::default(); nodes.len()];
        samples.into_iter().for_each(|(node, samples)| exclusive[node].add_values(&samples));
        let (mut inclusive, mut sum, mut lost) = (exclusive.clone(), Samples::default(), 0u64);
        for (id, node) in nodes.iter().enumerate().rev() {
            let subtree = inclusive[id];
            node.caller.map_or(&mut sum, |caller| &mut inclusive[caller]).add_values(&subtree);
            lost = lost.saturating_add(if node.location == NodeLocation::Lost { subtree.weight } else { 0 });
        }
        Self { name: name.to_owned(), exclusive, inclusive, sum, lost }
    }
}

fn find_stack_scale(analyzed_functions: &[AnalyzedFunction], site: Site) -> Option<f64> {
    let Site::Code(function, instruction) = site else { return None };
    let analyzed = &analyzed_functions[function as usize];
    analyzed.stack_scales.get(&analyzed.function.code.find_block(instruction as usize)).copied()
}

fn compute_preorder(nodes: &[Node]) -> Vec<NodeId> {
    let mut sizes = vec![1; nodes.len()];
    for (id, node) in nodes.iter().enumerate().rev() {
        node.caller.inspect(|&caller| sizes[caller] += sizes[id]);
    }
    let (mut order, mut next_index, mut next_root) = (vec![0; nodes.len()], vec![0; nodes.len()], 0);
    for (id, node) in nodes.iter().enumerate() {
        let next = node.caller.map_or(&mut next_root, |caller| &mut next_index[caller]);
        let index = std::mem::replace(next, *next + sizes[id]);
        (order[index], next_index[id]) = (id, index + 1);
    }
    order
}

struct Builder<'b> {
    analyzed_functions: &'b [AnalyzedFunction<'b>],
    calls: &'b Calls,
    libraries: Vec<Library>,
    nodes: Vec<Node>,
    node_ids: FxHashMap<(Option<NodeId>, NodeLocation), NodeId>,
    external_functions: Vec<ExternalFunction>,
    external_function_ids: FxHashMap<String, usize>,
    /// The nodes with nothing but start-up code in their stacks.
    startup_nodes: FxHashSet<NodeId>,
}

impl Builder<'_> {
    fn intern_node(&mut self, caller: Option<NodeId>, location: NodeLocation) -> NodeId {
        *self.node_ids.entry((caller, location)).or_insert_with(|| {
            self.nodes.push(Node { caller, depth: caller.map_or(0, |caller| self.nodes[caller].depth + 1), location });
            self.nodes.len() - 1
        })
    }

    fn add_frame(&mut self, caller: Option<NodeId>, site: Site) -> NodeId {
        let is_in_startup = caller.is_none_or(|caller| self.startup_nodes.contains(&caller));
        let (caller, called) = self.follow_tail_calls(caller, site);
        match site {
            Site::Lost => self.intern_node(None, NodeLocation::Lost),
            Site::Code(function, instruction) => {
                let location =
                    NodeLocation::Code { function: function as usize, instruction: Some(instruction as usize) };
                let is_from_outside =
                    caller.is_none_or(|caller| !matches!(self.nodes[caller].location, NodeLocation::Code { .. }));
                let is_main = is_from_outside && self.analyzed_functions[function as usize].get_symbol() == "main";
                self.intern_node(caller.filter(|_| !is_in_startup && !is_main), location)
            }
            Site::Library(library, address) => {
                let external_function = self.intern_external_function(library as usize, address, called);
                let is_startup = is_in_startup
                    && (caller.is_none()
                        || is_c_library(self.libraries[library as usize].get_file_name())
                        || STARTUP_SYMBOLS.contains(&self.external_functions[external_function].symbol.as_str()));
                let node = self.intern_node(
                    caller.filter(|_| is_startup || !is_in_startup),
                    NodeLocation::Library(external_function),
                );
                self.startup_nodes.extend(is_startup.then_some(node));
                node
            }
        }
    }

    /// Adds a node for each function that tail calls removed between `caller` and `site`. Returns the innermost node,
    /// and the target of its call.
    fn follow_tail_calls(&mut self, mut caller: Option<NodeId>, site: Site) -> (Option<NodeId>, Target) {
        let mut called = match caller.map(|caller| self.nodes[caller].location) {
            Some(NodeLocation::Code { function, instruction: Some(instruction) }) => {
                self.calls.get_target(function, instruction)
            }
            _ => Target::Pointer,
        };
        for _ in 0..MAX_TAIL_CALLS {
            let Target::Function(function) = called else { break };
            let reaches_site = |target| self.may_reach(target, site, &mut FxHashSet::from_iter([function]));
            let tail_calls: Vec<_> = match site {
                Site::Code(reached, _) if reached as usize == function => break,
                _ => self.calls.iter_tail_calls(function).filter(|call| reaches_site(call.target)).copied().collect(),
            };
            let Some(tail_call) = tail_calls.first() else { break };
            let instruction = (tail_calls.len() == 1).then_some(tail_call.instruction);
            caller = Some(self.intern_node(caller, NodeLocation::Code { function, instruction }));
            called = if tail_calls.iter().all(|other| other.target == tail_call.target) {
                tail_call.target
            } else {
                Target::Pointer
            };
        }
        (caller, called)
    }

    fn may_reach(&self, target: Target, site: Site, seen: &mut FxHashSet<usize>) -> bool {
        match (target, site) {
            (Target::Pointer, Site::Code(reached, _)) => self.calls.indirect[reached as usize] != Some(0),
            (Target::Pointer | Target::Library(_), _) => matches!(site, Site::Library(..)),
            (Target::Function(function), Site::Code(reached, _)) if function == reached as usize => true,
            // A search that reaches its limit cannot exclude the path.
            (Target::Function(_), _) if seen.len() > MAX_TAIL_CALLS * MAX_TAIL_CALLS => true,
            (Target::Function(function), _) => {
                seen.insert(function)
                    && self.calls.iter_tail_calls(function).any(|call| self.may_reach(call.target, site, seen))
            }
        }
    }

    /// Prefers the symbol in the call instruction: `memcpy` rather than `__memmove_avx_unaligned_erms`.
    fn intern_external_function(&mut self, library: usize, address: u64, called: Target) -> usize {
        let library = &self.libraries[library];
        let exclusive =
            library.symbols.binary_search_by_key(&address, |symbol| symbol.0).map(|i| &library.symbols[i].1);
        let symbol = match (called, exclusive) {
            (Target::Library(symbol), _) => self.calls.symbols[symbol].clone(),
            (_, Ok(symbol)) => symbol.clone(),
            _ if address == 0 => library.get_file_name().to_owned(),
            _ => format!("{}+{address:#x}", library.get_file_name()),
        };
        let is_trampoline = matches!(called, Target::Library(_))
            && (exclusive.is_ok_and(|exclusive| exclusive == PLT_NAME)
                || library.get_file_name().starts_with("ld-linux"));
        let id = *self.external_function_ids.entry(symbol).or_insert_with_key(|symbol| {
            self.external_functions.push(ExternalFunction { symbol: symbol.clone(), library: None });
            self.external_functions.len() - 1
        });
        if !is_trampoline {
            self.external_functions[id].library.get_or_insert_with(|| library.get_file_name().to_owned());
        }
        id
    }

    fn correct_skid(&mut self, node: NodeId) -> NodeId {
        let Node { caller, location: NodeLocation::Code { function, instruction: Some(next) }, .. } = self.nodes[node]
        else {
            return node;
        };
        let analyzed = &self.analyzed_functions[function];
        let instruction = Some(analyzed.function.code.correct_skid(next as u32, analyzed.unit.level));
        self.intern_node(caller, NodeLocation::Code { function, instruction })
    }
}

fn is_c_library(file: &str) -> bool {
    ["libc.so", "libc-2.", "libpthread", "ld-"].iter().any(|start| file.starts_with(start))
}
