//! Detects the width and colour support of a terminal.

use anstream::stream::RawStream;
use anstream::{AutoStream, ColorChoice};
use instrcc_report::Terminal;
use std::os::fd::AsFd;

/// Colour follows `NO_COLOR`, `CLICOLOR` and `TERM`. A terminal that reports no width gets a default one.
pub fn detect_screen(stream: impl RawStream + AsFd) -> Option<Terminal> {
    const DEFAULT_WIDTH: u16 = 200;
    stream.is_terminal().then(|| Terminal {
        width: terminal_size::terminal_size_of(&stream).map_or(DEFAULT_WIDTH, |(width, _)| width.0).into(),
        has_color: AutoStream::choice(&stream) != ColorChoice::Never,
    })
}
