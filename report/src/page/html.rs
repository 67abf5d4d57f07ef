//! One file that holds the style, the scripts and the data.

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Serialize;
use serde_json::{Map, json};
use std::io::{self, Write};

macro_rules! modules {
    ($($name:literal),* $(,)?) => {
        [$((concat!("#", $name), include_str!(concat!("../../web/src/", $name, ".js")))),*]
    };
}

/// An import map joins them, so no bundler is needed.
const MODULES: [(&str, &str); 18] = modules![
    "code",
    "detail",
    "diff",
    "dom",
    "flame",
    "format",
    "functions",
    "graph",
    "histograms",
    "loop_diff",
    "loops",
    "main",
    "overview",
    "pane",
    "pipeline",
    "profile",
    "routes",
    "table",
];
const TEMPLATE: &str = include_str!("../../web/src/page.html");
const STYLE: &str = include_str!("../../web/src/page.css");

/// Writes the page. `data` is Base64-encoded, so no name or source line can inject markup.
pub fn write_html(data: &impl Serialize, output: &mut dyn Write) -> io::Result<()> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::new(2));
    encoder.write_all(&serde_json::to_vec(data)?)?;
    let to_data_url = |script| format!("data:text/javascript;base64,{}", BASE64_STANDARD.encode(script));
    let imports = Map::from_iter(MODULES.map(|(name, script)| (name.into(), to_data_url(script).into())));
    let page = TEMPLATE
        .replace("/*STYLE*/", STYLE)
        .replace("<!--IMPORTS-->", &format!(r#"<script type="importmap">{}</script>"#, json!({ "imports": imports })))
        .replace("<!--DATA-->", &BASE64_STANDARD.encode(encoder.finish()?));
    output.write_all(page.as_bytes())
}
