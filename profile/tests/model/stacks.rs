use crate::common::{create_example, create_samples, random};
use instrcc_profile::Profile;
use instrcc_profile::model::stacks::{Frame, Library, SampledEvent, Site, Stacks, TIME};
use instrcc_profile::query::{Analysis, NodeLocation};
use proptest::prelude::*;
use std::collections::BTreeSet;

/// `work` calls a library on line 5, which calls `work` back.
fn create_recursive_profile() -> Profile {
    let mut profile = create_example();
    profile.processes[0].library_samples = create_samples(50);
    profile.processes[0].cpu_ns.0 *= 2;
    let (call, library) = (Site::Code(0, 7), Site::Library(0, 16));
    let sites = [(None, call), (Some(0), library), (Some(1), Site::Code(0, 3)), (None, Site::Code(0, 5))];
    profile.stacks = Stacks {
        libraries: vec![Library {
            path: "/gone/libx.so".into(),
            symbols: vec![(16, "visit".into())],
            ..Library::default()
        }],
        frames: sites.map(|(caller, site)| Frame { caller, site }).into(),
        events: vec![SampledEvent {
            name: TIME.into(),
            unavailable_reason: None,
            samples: vec![(1, create_samples(50)), (2, create_samples(80)), (3, create_samples(19))],
        }],
    };
    profile
}

#[test]
fn counts_recursion_once_and_attributes_libraries_to_calling_line() {
    let profile = create_recursive_profile();
    let analysis = Analysis::new(&profile);
    assert_eq!(analysis.get_function_rows()[0].inclusive_time.unwrap().cycles.0, 150_000);
    let lines = analysis.get_line_rows();
    let call = lines.iter().find(|row| row.location.line == 5).unwrap();
    assert_eq!(
        [call.self_time, call.attributed_time, call.inclusive_time].map(|time| time.unwrap().cycles.0),
        [0, 50_000, 130_000]
    );
    let library = &analysis.get_library_rows()[0];
    assert_eq!((library.symbol, library.library), ("visit", Some("libx.so")));
    assert_eq!([library.self_time, library.inclusive_time].map(|time| time.unwrap().cycles.0), [50_000, 130_000]);
}

#[test]
fn widens_inclusive_error_by_lost_stacks() {
    let get_error = |profile: &Profile| {
        let analysis = Analysis::new(profile);
        analysis.get_line_rows().iter().find(|row| row.location.line == 5).unwrap().inclusive_time.unwrap().error.0
    };
    let mut lossy = create_recursive_profile();
    lossy
        .stacks
        .frames
        .extend([Frame { caller: None, site: Site::Lost }, Frame { caller: Some(4), site: Site::Code(0, 5) }]);
    lossy.stacks.events[0].samples[2].0 = 5;
    assert!(get_error(&lossy) >= get_error(&create_recursive_profile()) + 18_000);
}

proptest! {
    #![proptest_config(random::get_config())]

    #[test]
    fn sums_samples_of_all_stacks_through_function(profile in random::generate_profile()) {
        let analysis = Analysis::new(&profile);
        let tree = analysis.get_call_tree();
        for (index, event) in tree.events.iter().enumerate() {
            let mut expected = vec![0; profile.functions.len()];
            for (node, samples) in event.exclusive.iter().enumerate() {
                let get_function = |node: usize| if let NodeLocation::Code { function, .. } = tree.nodes[node].location { Some(function) } else { None };
                tree.iter_stack(node).filter_map(get_function).collect::<BTreeSet<_>>().iter().for_each(|&id| expected[id] += samples.weight);
            }
            for row in analysis.get_function_rows() {
                prop_assert_eq!(row.events[index].inclusive.value, expected[row.analyzed.index]);
            }
        }
    }

    #[test]
    fn doubles_stacks_when_merged_with_itself(profile in random::generate_profile()) {
        let mut twice = profile.clone();
        twice.merge_profile(profile.clone());
        prop_assert_eq!(&twice.stacks.frames, &profile.stacks.frames);
        let get_scaled_sums = |profile: &Profile, times: u64| -> Vec<_> {
            Analysis::new(profile).get_call_tree().time.inclusive.iter().map(|samples| samples.weight * times).collect()
        };
        prop_assert_eq!(get_scaled_sums(&twice, 1), get_scaled_sums(&profile, 2));
    }
}
