//! Parses llvm-mca's text output, which is the same in every version. Its JSON output is newer and has no encodings.

use serde::Serialize;

pub(super) struct Simulation {
    /// Per iteration.
    pub cycles: f64,
    pub dispatch_width: u32,
    pub steps: Vec<SimulatedInstruction>,
    pub ports: Vec<Port>,
}

/// An instruction, with the model's cost.
pub(super) struct SimulatedInstruction {
    pub micro_operations: u32,
    pub latency: u32,
    pub bytes: Vec<u8>,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Port {
    pub name: String,
    /// Its busy cycles per iteration. For several units of one name, the maximum.
    pub cycles: f64,
}

pub(super) fn parse_simulation(text: &str) -> Option<Simulation> {
    let parse_field = |name: &str| text.lines().find_map(|line| line.strip_prefix(name)?.trim().parse::<u32>().ok());
    let iter_paragraph = |heading: &'static str| {
        text.lines().skip_while(move |line| !line.contains(heading)).take_while(|line| !line.trim().is_empty())
    };

    let mut table = iter_paragraph("Encodings:");
    let heading = table.next()?;
    let encodings = heading.find("Encodings:")?;
    let steps = table.map(|line| {
        let mut values = line.get(..encodings)?.split_whitespace();
        let (micro_operations, latency) = (values.next()?.parse().ok()?, values.next()?.parse().ok()?);
        let length = values.last()?.parse().ok()?;
        let mut tokens = line[encodings..].split_whitespace();
        let bytes =
            tokens.by_ref().take(length).map(|byte| u8::from_str_radix(byte, 16).ok()).collect::<Option<_>>()?;
        Some(SimulatedInstruction { micro_operations, latency, bytes, text: tokens.collect::<Vec<_>>().join(" ") })
    });

    let names = iter_paragraph("Resources:").filter_map(|line| Some(line.split_once("- ")?.1.trim()));
    let pressures = iter_paragraph("Resource pressure per iteration:").nth(2).unwrap_or_default().split_whitespace();
    let used = names.zip(pressures).filter_map(|(name, cycles)| Some((name.to_owned(), cycles.parse().ok()?)));
    let mut ports: Vec<_> = used.map(|(name, cycles)| Port { name, cycles }).collect();
    ports.sort_by(|a, b| b.cycles.total_cmp(&a.cycles));
    let mut seen = std::collections::HashSet::new();
    ports.retain(|port| seen.insert(port.name.clone()));

    Some(Simulation {
        cycles: f64::from(parse_field("Total Cycles:")?) / f64::from(parse_field("Iterations:").filter(|&n| n > 0)?),
        dispatch_width: parse_field("Dispatch Width:").filter(|&n| n > 0)?,
        steps: steps.collect::<Option<_>>()?,
        ports,
    })
}
