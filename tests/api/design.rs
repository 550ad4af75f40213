//! Rules about the source that the compiler does not enforce.

use std::fs;
use std::path::{Path, PathBuf};

/// Each file of the library at or under `path`, with its code, but without comments and tests.
fn sources(path: &Path) -> Vec<(PathBuf, String)> {
    let name = path.file_stem().unwrap().to_str().unwrap();
    if name.ends_with("tests") || name == "fuzzing" {
        return Vec::new();
    }
    if let Ok(folder) = fs::read_dir(path) {
        return folder.flat_map(|entry| sources(&entry.unwrap().path())).collect();
    }
    let Ok(text) = fs::read_to_string(path.with_extension("rs")) else { return Vec::new() };
    let code = text.lines().take_while(|line| *line != "mod tests {").filter(|line| !line.trim().starts_with("//"));
    vec![(path.into(), code.collect())]
}

/// The library's modules in the order of lib.rs, with their sources.
fn modules() -> Vec<(&'static str, Vec<(PathBuf, String)>)> {
    let lines = include_str!("../../src/lib.rs").lines();
    let names = lines.filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod ")?.strip_suffix(';'));
    let modules: Vec<_> =
        names.filter(|&name| name != "fuzzing").map(|name| (name, sources(&Path::new("src").join(name)))).collect();
    assert!(modules.len() > 10 && modules.iter().all(|(_, files)| !files.is_empty()));
    modules
}

/// The first word of each path that starts at `crate::`.
fn named_from_the_root(code: &str) -> impl Iterator<Item = &str> {
    let paths = code.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(group) => group.split(';').next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    paths.filter_map(|path| path.trim().split(|it: char| !it.is_alphanumeric() && it != '_').next())
}

#[test]
fn a_module_uses_only_those_declared_before_it() {
    let modules = modules();
    for (place, (_, files)) in modules.iter().enumerate() {
        for (file, code) in files {
            let is_above = |name: &&str| modules[place + 1..].iter().any(|(above, _)| above == name);
            assert_eq!(named_from_the_root(code).find(is_above), None, "{} uses a higher layer", file.display());
        }
    }
}

#[test]
fn the_library_logs_through_the_console_so_that_a_program_with_no_subscriber_sees_it() {
    for (file, code) in modules().into_iter().flat_map(|(_, files)| files) {
        let is_bare = ["tracing::warn!", "tracing::error!"].iter().any(|call| code.contains(call));
        assert!(!is_bare || file.ends_with("ros/logging.rs"), "{} should use `console::warn!`", file.display());
    }
}
