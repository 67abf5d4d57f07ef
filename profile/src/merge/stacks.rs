//! Sums call stacks, so that no library, frame or event appears twice.

use super::coalesce_by_key;
use crate::model::stacks::{Frame, FrameId, Library, SampledEvent, Site, Stacks};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub(super) struct Index {
    libraries: FxHashMap<(String, u64, u64), u32>,
    frames: FxHashMap<Frame, FrameId>,
    events: FxHashMap<String, usize>,
}

impl Index {
    /// `functions` maps the function indices in `addend` to those in `sums`.
    pub fn merge_stacks(&mut self, sums: &mut Stacks, addend: Stacks, functions: &[usize]) {
        let libraries: Vec<_> =
            addend.libraries.into_iter().map(|library| self.intern_library(sums, library)).collect();
        let mut frames: Vec<FrameId> = Vec::with_capacity(addend.frames.len());
        for Frame { caller, site } in addend.frames {
            let site = match site {
                Site::Code(function, instruction) => Site::Code(functions[function as usize] as u32, instruction),
                Site::Library(library, address) => Site::Library(libraries[library as usize], address),
                Site::Lost => Site::Lost,
            };
            let frame = Frame { caller: caller.map(|caller| frames[caller as usize]), site };
            frames.push(*self.frames.entry(frame).or_insert_with(|| {
                sums.frames.push(frame);
                sums.frames.len() as FrameId - 1
            }));
        }
        for SampledEvent { name, unavailable_reason, samples } in addend.events {
            let id = *self.events.entry(name).or_insert_with_key(|name| {
                sums.events.push(SampledEvent { name: name.clone(), ..SampledEvent::default() });
                sums.events.len() - 1
            });
            let sum = &mut sums.events[id];
            sum.unavailable_reason = sum.unavailable_reason.take().or(unavailable_reason);
            sum.samples.extend(samples.into_iter().map(|(frame, samples)| (frames[frame as usize], samples)));
        }
        for sum in &mut sums.events {
            coalesce_by_key(&mut sum.samples, |entry| entry.0, |sum, addend| sum.1.add_values(&addend.1));
        }
    }

    fn intern_library(&mut self, sums: &mut Stacks, mut library: Library) -> u32 {
        let symbols = std::mem::take(&mut library.symbols);
        let id = *self.libraries.entry((library.path.clone(), library.size, library.modified)).or_insert_with(|| {
            sums.libraries.push(library);
            sums.libraries.len() as u32 - 1
        });
        let known = &mut sums.libraries[id as usize].symbols;
        known.extend(symbols);
        coalesce_by_key(known, |symbol| symbol.0, |_, _| {});
        id
    }
}
