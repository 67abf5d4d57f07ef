//! The data of `instrcc annotate`, independent of the output format.

use crate::options::AnnotationOptions;
use crate::pipeline::Pipeline;
use instrcc_profile::query::{Analysis, Excerpt, LoopRow, Target, TargetError, VersionedLoop};

pub(crate) struct Annotation<'a> {
    pub analysis: &'a Analysis<'a>,
    pub loops: &'a [LoopRow<'a>],
    pub target: Target<'a>,
    pub excerpts: Vec<Excerpt<'a>>,
    /// This and `pipeline` are `None` unless the target is a loop.
    pub versioned_loop: Option<VersionedLoop<'a>>,
    pub pipeline: Option<Result<Pipeline, String>>,
}

impl<'a> Annotation<'a> {
    pub fn new(
        analysis: &'a Analysis<'a>,
        loops: &'a [LoopRow<'a>],
        options: &AnnotationOptions,
    ) -> Result<Self, TargetError> {
        let target = options
            .target
            .map_or_else(|| analysis.find_hottest_target(loops), |name| analysis.resolve_target(name, loops))?;
        let row = if let Target::Loop(row) = target { Some(row) } else { None };
        Ok(Self {
            analysis,
            loops,
            excerpts: analysis.get_excerpts(&target, loops),
            versioned_loop: row.and_then(|row| analysis.find_versioned_loop(row, loops)),
            pipeline: row.map(|row| Pipeline::analyze_loop(analysis, row, &options.mca)),
            target,
        })
    }
}
