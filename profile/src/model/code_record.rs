//! The serialized forms of a function's [`Code`]: a JSON object, or that JSON deflated and Base64-encoded. Code is most
//! of a profile, and writing it dominates the exit time of a large program.

use super::code::{Block, Call, Code, DebugLocation, DebugLocationId, Edge, Instruction, InstructionKind, Loop};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::borrow::Cow;

/// The deflate level. Higher levels take twice as long and save only 10%.
const LEVEL: u8 = 2;
/// The reader's limit against decompression bombs. Real code has a ratio of at most 20.
const MAX_COMPRESSION_RATIO: usize = 300;

/// The letter of each kind in [`CodeRecord::kinds`].
const KIND_LETTERS: [(InstructionKind, char); 9] = [
    (InstructionKind::Other, 'o'),
    (InstructionKind::Return, 'r'),
    (InstructionKind::Jump, 'j'),
    (InstructionKind::IndirectJump, 'i'),
    (InstructionKind::ConditionalBranch, 'b'),
    (InstructionKind::Call, 'c'),
    (InstructionKind::Division, 'd'),
    (InstructionKind::Synchronization, 's'),
    (InstructionKind::RepeatedString, 'm'),
];

/// The JSON object of a [`Code`].
#[derive(Serialize, Deserialize)]
struct CodeRecord<'a> {
    symbol: Cow<'a, str>,
    strings: Cow<'a, [String]>,
    positions: Cow<'a, [DebugLocation]>,
    #[serde(default, skip_serializing_if = "<[u16]>::is_empty")]
    line_digests: Cow<'a, [u16]>,
    instructions: Vec<(Cow<'a, str>, Option<DebugLocationId>, u8)>,
    /// One of [`KIND_LETTERS`] for each instruction, in upper case if the instruction accesses the stack.
    #[serde(skip_serializing_if = "Option::is_none")]
    kinds: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    intel_syntax: bool,
    blocks: Cow<'a, [Block]>,
    edges: Cow<'a, [Edge]>,
    loops: Cow<'a, [Loop]>,
    calls: Cow<'a, [Call]>,
}

impl CodeRecord<'_> {
    fn into_code<E: Error>(self) -> Result<Code, E> {
        let expected = self.instructions.len();
        if let Some(actual) = self.kinds.as_ref().map(|kinds| kinds.chars().count()).filter(|&count| count != expected)
        {
            return Err(E::custom(format!("there are {actual} instruction kinds, expected {expected}")));
        }
        let mut letters = self.kinds.as_deref().unwrap_or_default().chars();
        let instructions = self.instructions.into_iter().map(|(text, debug_location, traits)| {
            let letter = letters.next();
            // A letter that this version does not define is a kind that none of its queries distinguishes.
            let kind = letter.map_or(InstructionKind::Unknown, |letter| {
                let entry = KIND_LETTERS.iter().find(|(_, defined)| defined.eq_ignore_ascii_case(&letter));
                entry.map_or(InstructionKind::Other, |&(kind, _)| kind)
            });
            let accesses_stack = letter.is_some_and(|letter| letter.is_ascii_uppercase());
            Instruction { text: text.into_owned(), debug_location, traits, kind, accesses_stack }
        });
        Ok(Code {
            symbol: self.symbol.into_owned(),
            strings: self.strings.into_owned(),
            debug_locations: self.positions.into_owned(),
            line_digests: self.line_digests.into_owned(),
            instructions: instructions.collect(),
            is_intel_syntax: self.intel_syntax,
            blocks: self.blocks.into_owned(),
            edges: self.edges.into_owned(),
            loops: self.loops.into_owned(),
            calls: self.calls.into_owned(),
        })
    }
}

impl Serialize for Code {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let encode_kind = |instruction: &Instruction| {
            let &(_, letter) = KIND_LETTERS.iter().find(|(kind, _)| *kind == instruction.kind)?;
            Some(if instruction.accesses_stack { letter.to_ascii_uppercase() } else { letter })
        };
        let instructions = self.instructions.iter();
        let record = CodeRecord {
            symbol: Cow::from(&self.symbol),
            strings: Cow::from(&self.strings),
            positions: Cow::from(&self.debug_locations),
            line_digests: Cow::from(&self.line_digests),
            kinds: instructions.clone().map(encode_kind).collect(),
            instructions: instructions
                .map(|instruction| (Cow::from(&instruction.text), instruction.debug_location, instruction.traits))
                .collect(),
            intel_syntax: self.is_intel_syntax,
            blocks: Cow::from(&self.blocks),
            edges: Cow::from(&self.edges),
            loops: Cow::from(&self.loops),
            calls: Cow::from(&self.calls),
        };
        record.serialize(serializer)
    }
}

impl Code {
    /// The compressed form, which the build stores in the program.
    pub fn to_packed_string(&self) -> String {
        let json = serde_json::to_vec(self).expect("plain data is always valid JSON");
        let deflated = miniz_oxide::deflate::compress_to_vec(&json, LEVEL);
        // Thousands of equal instructions can exceed the reader's limit, and are then stored uncompressed.
        let is_plausible = json.len() <= deflated.len() * MAX_COMPRESSION_RATIO;
        STANDARD.encode(if is_plausible { deflated } else { miniz_oxide::deflate::compress_to_vec(&json, 0) })
    }
}

impl<'de> Deserialize<'de> for Code {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(PlainOrPacked)
    }
}

struct PlainOrPacked;

impl<'de> Visitor<'de> for PlainOrPacked {
    type Value = Code;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("a function's code")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Code, A::Error> {
        CodeRecord::deserialize(MapAccessDeserializer::new(map))?.into_code()
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Code, E> {
        let deflated = STANDARD.decode(text).map_err(E::custom)?;
        let json =
            miniz_oxide::inflate::decompress_to_vec_with_limit(&deflated, deflated.len() * MAX_COMPRESSION_RATIO);
        serde_json::from_slice::<CodeRecord>(&json.map_err(E::custom)?).map_err(E::custom)?.into_code()
    }
}

#[cfg(test)]
mod tests {
    use crate::model::code::{Code, Instruction};

    #[test]
    fn round_trips_highly_repetitive_code() {
        for count in [1, 200_000] {
            let nop = Instruction { text: "nop".into(), ..Instruction::default() };
            let code = Code { symbol: "f".into(), instructions: vec![nop; count], ..Code::default() };
            assert_eq!(serde_json::from_value::<Code>(code.to_packed_string().into()).unwrap(), code);
        }
    }
}
