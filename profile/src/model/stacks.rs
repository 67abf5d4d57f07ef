//! Sampled call stacks, as a tree in which each frame names its caller.

use super::samples::Samples;
use crate::model::code::InstructionId;
use serde::{Deserialize, Serialize};
use serde_tuple::{Deserialize_tuple, Serialize_tuple};

/// An index into [`Stacks::frames`].
pub type FrameId = u32;

/// The event name of CPU time, whose unit is cycles.
pub const TIME: &str = "time";
/// The event name of off-CPU time, whose unit is nanoseconds. All other events are counted in occurrences.
pub const WAIT: &str = "wait";

/// The frames of all sampled stacks, and each event's samples at them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stacks {
    pub libraries: Vec<Library>,
    /// A frame comes after its caller.
    pub frames: Vec<Frame>,
    #[serde(rename = "measures")]
    pub events: Vec<SampledEvent>,
}

/// A file with code that is not instrumented. That can be the program itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Library {
    pub path: String,
    /// With `modified`, detects whether the file at `path` has changed since the run.
    pub size: u64,
    /// In seconds since 1970.
    pub modified: u64,
    /// Sorted by address. The runtime leaves it empty, and the tools fill it in when they save a profile.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub symbols: Vec<(u64, String)>,
}

/// A node of the stack tree. `caller` is `None` for an outermost frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize_tuple, Deserialize_tuple)]
pub struct Frame {
    pub caller: Option<FrameId>,
    pub site: Site,
}

/// The code that a frame was executing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Site {
    /// An index into [`Profile::functions`](crate::Profile::functions), and the call instruction. In the innermost
    /// frame it is the instruction that was about to execute.
    Code(u32, InstructionId),
    /// An index into [`Stacks::libraries`], and the function's address in that file, or 0 if it is not known.
    Library(u32, u64),
    /// The outer frames of a stack that could not be unwound.
    Lost,
}

/// The samples of one event, each at its innermost frame.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SampledEvent {
    pub name: String,
    /// Why the event could not be measured, in some or all processes.
    #[serde(rename = "unavailable", default, skip_serializing_if = "Option::is_none")]
    pub unavailable_reason: Option<String>,
    /// [`Samples::weight`] is in the unit of the event.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub samples: Vec<(FrameId, Samples)>,
}

impl Library {
    pub fn get_file_name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}
