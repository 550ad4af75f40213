//! What the targets in `fuzz/` run. It exists only in their build and in tests, which replay the seeds and findings.
//!
//! A target that needs a module's private parts lives in that module's `fuzzing.rs`.

mod cdr;
mod discovery;
pub(crate) mod traffic;
mod wire;

use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

use crate::{interface, ros, sim};

/// A parser, with what must hold for any input to it.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    /// The name of its binary, and of its folders of inputs.
    pub name: &'static str,
    /// Feeds it an input, and panics if a property does not hold.
    pub run: fn(&[u8]),
    /// Valid inputs to start from, made of our own traffic and files.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// The memory that a run may take: this many bytes, and this many more for each byte of input.
    pub memory: (usize, usize),
}

macro_rules! targets {
    ($($(#[$attribute:meta])* $name:ident: $run:path, $seeds:path, $memory:expr;)*) => {
        $(
            $(#[$attribute])*
            pub fn $name() -> Target {
                Target { name: stringify!($name), run: $run, seeds: $seeds, memory: $memory }
            }
        )*

        #[cfg(test)]
        mod survives_its_seeds_and_findings {
            $(
                $(#[$attribute])*
                #[test]
                fn $name() {
                    super::$name().replay();
                }
            )*
        }
    };
}

targets! {
    /// The submessages of one datagram.
    datagram: wire::run, wire::seeds, (1 << 20, 64);
    /// The announcement of a participant or an endpoint.
    discovery: discovery::run, discovery::seeds, (16 << 10, 128);
    /// A sample, read as a compiled type and as the same type at run time.
    cdr: cdr::run, cdr::seeds, (2 << 20, 4096);
    /// A sample of `ros_discovery_info`.
    graph: ros::fuzzing::graph, ros::fuzzing::graph_seeds, (1 << 20, 256);
    /// A `.msg`, `.srv`, `.action` or `.idl` file.
    definition: interface::fuzzing::run, interface::fuzzing::seeds, (32 << 20, 4096);
    /// A command line and a parameter file.
    arguments: ros::fuzzing::arguments, ros::fuzzing::argument_seeds, (96 << 20, 4096);
    /// A shared-memory ring whose other end does what it likes.
    #[cfg(all(target_os = "linux", not(spindle_portable)))]
    ring: crate::transport::shm::fuzzing::run, crate::transport::shm::fuzzing::seeds, (1 << 20, 64);
    /// Datagrams for a simulated node, with time passing between them.
    participant: sim::fuzzing::run, sim::fuzzing::seeds, (32 << 20, 1024);
}

#[cfg(test)]
impl Target {
    fn replay(self) {
        let seeds = (self.seeds)();
        assert!(!seeds.is_empty());
        let findings = files_in(&format!("tests/findings/{}", self.name));
        let findings = findings.iter().map(|path| std::fs::read(path).unwrap());
        seeds.into_iter().chain(findings).for_each(|input| (self.run)(&input));
    }
}

/// The files under a folder of the repository, in a fixed order.
pub(crate) fn files_in(folder: &str) -> Vec<std::path::PathBuf> {
    let (mut unvisited, mut files) = (vec![std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)], Vec::new());
    while let Some(path) = unvisited.pop() {
        match path.read_dir() {
            Ok(entries) => unvisited.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) => files.extend(path.is_file().then_some(path)),
        }
    }
    files.sort();
    files
}

/// An input whose first byte selects what the rest is read as.
pub(crate) fn selected(selector: usize, rest: impl AsRef<[u8]>) -> Vec<u8> {
    [&[selector as u8], rest.as_ref()].concat()
}

/// What is shown to a user must not be able to steer their terminal.
#[track_caller]
pub(crate) fn assert_printable(text: impl ToString) {
    let text = text.to_string();
    assert!(!text.contains(|it: char| it.is_control() && !matches!(it, '\n' | '\t')), "{text:?}");
}

/// Keeps this thread's warnings, of which bad input causes many, out of the log.
pub(crate) fn silence() -> tracing::subscriber::DefaultGuard {
    // With no subscriber at all, they would go to the console.
    struct Deaf;
    impl Subscriber for Deaf {
        fn enabled(&self, _: &Metadata<'_>) -> bool {
            false
        }
        fn new_span(&self, _: &Attributes<'_>) -> Id {
            Id::from_u64(1)
        }
        fn record(&self, _: &Id, _: &Record<'_>) {}
        fn record_follows_from(&self, _: &Id, _: &Id) {}
        fn event(&self, _: &Event<'_>) {}
        fn enter(&self, _: &Id) {}
        fn exit(&self, _: &Id) {}
    }
    tracing::subscriber::set_default(Deaf)
}
