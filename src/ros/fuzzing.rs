//! A command line or parameter file is refused in printable words, or gives valid names and values.

use std::ffi::OsString;

use super::NodeName;
use super::arguments::Arguments;
pub(crate) use super::graph::fuzzing::{run as graph, seeds as graph_seeds};
use super::names::{check_namespace, check_node_name};
use super::remap::{NameKind, remap_node, resolve};
use crate::fuzzing::assert_printable;

/// An input is a parameter file and then arguments, with this between them.
const SEPARATOR: char = '\0';

pub(crate) fn argument_seeds() -> Vec<Vec<u8>> {
    let files = [
        "",
        "robot:\n  base:\n    ros__parameters:\n      pid: {p: 1.5, i: 0x1p-3}\n      ids:\n      - 1\n      - 010\n",
        "%YAML 1.1\n---\n/**: # all\n  ros__parameters: &all\n    on: [yes, Off]\n    text: |\n      two\n      lines\n\
         /*/base: {ros__parameters: {<<: *all, s: !!str 1, q: \"\\u00e9\", f: [-.inf, nan(1)]}}\n...\n",
    ];
    let lines = [
        "",
        "own a:=b --ros-args -r base:__ns:=/robot --remap __node:=arm -r rostopic://~/a:={ns}/{node} -e /e -- rest",
        "--ros-args -p gain:=1e3 --param base:names:=[a,'b'] --log-level a.b:=debug --disable-rosout-logs",
        "--ros-args --log-file-name f --enable-stdout-logs -r rosservice://a:=/b --enclave a/b",
    ];
    let seed = |file, line: &str| format!("{file}{SEPARATOR}{}", line.replace(' ', "\0")).into_bytes();
    files.iter().flat_map(|file| lines.map(|line| seed(file, line))).collect()
}

pub(crate) fn arguments(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let mut parts = text.split(SEPARATOR);
    let file = parts.next().unwrap_or_default();
    // That flag would read this machine's files.
    let parsed = Arguments::parse(parts.filter(|&part| part != "--params-file").map(OsString::from));
    let mut parsed = parsed.inspect_err(|error| assert_printable(error)).unwrap_or_default();
    parsed.overrides.read_text(file, &"the file".into()).unwrap_or_else(assert_printable);

    let node = remap_node(&parsed.rules, NodeName::parse("/robot/base").unwrap());
    check_node_name(node.name()).and(check_namespace(node.namespace())).unwrap();
    for (kind, name) in [(NameKind::Topic, "~/a"), (NameKind::Service, "a")] {
        match resolve(&parsed.rules, &node, kind, name) {
            Ok(full) => assert_eq!(node.expand(&full), Ok(full)),
            Err(reason) => assert_printable(reason),
        }
    }
    parsed.overrides.for_node(&node).values().for_each(|given| assert_printable(&given.value));
}
