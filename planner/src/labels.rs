//! The local labels by which a function's probes and its record refer to each other.

use instrcc_abi::records::WORD_SIZE;
use instrcc_profile::model::code::LoopId;

/// Generates the labels of the function with this index, which must be unique in the file.
#[derive(Clone, Copy)]
pub struct LabelGenerator(pub usize);

impl LabelGenerator {
    /// The label is distinct for each `role` and `index`.
    pub fn format_label(self, role: &str, index: usize) -> String {
        format!(".Li{}_{role}{index}", self.0)
    }

    pub fn format_fragment_start(self, fragment: usize) -> String {
        self.format_label("start", fragment)
    }

    pub fn format_fragment_end(self, fragment: usize) -> String {
        self.format_label("end", fragment)
    }

    /// The start of the code range of an address map entry.
    pub fn format_map_entry(self, index: usize) -> String {
        self.format_label("", index)
    }

    /// The encoded trip count expression of loop `id`.
    pub fn format_trip_count(self, id: LoopId) -> String {
        self.format_label("trips", id.to_index())
    }

    /// The first of the function's counter words.
    pub fn format_counters(self) -> String {
        format!(".Li{}_counters", self.0)
    }

    /// The address expression of the counter word at `index`.
    pub fn format_word(self, index: usize) -> String {
        format!("{}+{}", self.format_counters(), WORD_SIZE * index)
    }
}
