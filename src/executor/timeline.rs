//! A record of callbacks in the Trace Event Format, which Perfetto and `chrome://tracing` open.

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;
use std::thread::{self, ThreadId};
use std::time::Duration;
use std::{fmt, iter};

use json_event_parser::{JsonEvent, WriterJsonSerializer};

use crate::sync::Mutex;
use crate::time::Instant;
use crate::waitset::call_log::{Call, CallListener};
use crate::waitset::runtime;
use crate::{Error, Result};

const MAX_CALLS: usize = 1 << 20;

/// Records when each callback ran, on every executor of the process or of this thread's simulation, until dropped.
///
/// It keeps the latest 1,048,576 calls.
///
/// ```
/// use spindle::executor::{Executor, Timeline};
/// use std::time::Duration;
///
/// let timeline = Timeline::record();
/// let executor = Executor::new();
/// executor.timer(Duration::from_millis(1), || ());
/// executor.spin_for(Duration::from_millis(5))?;
/// # let path = std::env::temp_dir().join(format!("timeline-{}.json", std::process::id()));
/// timeline.save(&path)?; // Open it at ui.perfetto.dev.
/// # std::fs::remove_file(path).unwrap();
/// # Ok::<(), spindle::Error>(())
/// ```
#[must_use = "recording ends when the timeline is dropped"]
pub struct Timeline(Arc<Mutex<Recording>>);

#[derive(Clone, Default)]
struct Recording {
    calls: VecDeque<Slice>,
    /// Hosts, nodes and callbacks, numbered from 1.
    names: BTreeMap<String, usize>,
    /// One for each node on each thread, so that the calls on a track never overlap.
    tracks: foldhash::HashMap<(usize, usize, ThreadId), usize>,
}

#[derive(Clone, Copy)]
struct Slice {
    host: usize,
    track: usize,
    callback: usize,
    start: Instant,
    ran: Duration,
    waited: Duration,
    failed: bool,
}

impl Timeline {
    /// Starts recording.
    pub fn record() -> Self {
        let recording = Arc::<Mutex<Recording>>::default();
        runtime::current().call_log().listen(recording.clone());
        Self(recording)
    }

    /// Writes what has been recorded so far as JSON: a process for each host, and a track for each node and thread.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        // A copy, so that no callback waits for the disk.
        let (recording, path) = (self.0.lock().clone(), path.as_ref());
        File::create(path)
            .and_then(|file| recording.write(BufWriter::new(file)))
            .map_err(|error| Error::system(format!("write the timeline {}", path.display()), error))
    }
}

impl fmt::Debug for Timeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Timeline").field("calls", &self.0.lock().calls.len()).finish()
    }
}

impl CallListener for Mutex<Recording> {
    fn called(&self, call: &Call<'_>) {
        let recording = &mut *self.lock();
        let [host, node, callback] = [call.host.unwrap_or("spindle"), call.node.unwrap_or("executor"), call.callback]
            .map(|name| recording.number(name));
        let next_track = recording.tracks.len() + 1;
        let track = *recording.tracks.entry((host, node, thread::current().id())).or_insert(next_track);
        if recording.calls.len() == MAX_CALLS {
            recording.calls.pop_front();
        }
        let (ran, waited) = (call.end - call.start, call.start - call.ready);
        recording.calls.push_back(Slice { host, track, callback, start: call.start, ran, waited, failed: call.failed });
    }
}

type Member<'a> = (&'a str, JsonEvent<'a>);

impl Recording {
    fn number(&mut self, name: &str) -> usize {
        let next = self.names.len() + 1;
        self.names.get(name).copied().unwrap_or_else(|| *self.names.entry(name.into()).or_insert(next))
    }

    fn write(&self, out: impl Write) -> io::Result<()> {
        let names: BTreeMap<_, _> = self.names.iter().map(|(name, &number)| (number, name.as_str())).collect();
        let tracks: BTreeMap<_, _> =
            self.tracks.iter().map(|(&(host, node, _), &track)| (track, (host, node))).collect();
        let mut json = WriterJsonSerializer::new(out);
        json.serialize_event(JsonEvent::StartArray)?;
        for (track, (host, node)) in tracks {
            for (kind, name) in [("process_name", host), ("thread_name", node)] {
                let head = [("ph", text("M")), ("name", text(kind)), ("pid", number(host)), ("tid", number(track))];
                write_event(&mut json, head, [("name", text(names[&name]))])?;
            }
        }
        for slice in &self.calls {
            let head = [
                ("ph", text("X")),
                ("name", text(names[&slice.callback])),
                ("pid", number(slice.host)),
                ("tid", number(slice.track)),
                ("ts", microseconds(slice.start - Instant::ZERO)),
                ("dur", microseconds(slice.ran)),
            ];
            let details = [("waited_us", microseconds(slice.waited)), ("failed", JsonEvent::Boolean(slice.failed))];
            write_event(&mut json, head, details)?;
        }
        json.serialize_event(JsonEvent::EndArray)?;
        json.finish()?.flush()
    }
}

fn write_event<'a>(
    json: &mut WriterJsonSerializer<impl Write>,
    head: impl IntoIterator<Item = Member<'a>>,
    details: impl IntoIterator<Item = Member<'a>>,
) -> io::Result<()> {
    let members = head.into_iter().chain([("args", JsonEvent::StartObject)]).chain(details);
    iter::once(JsonEvent::StartObject)
        .chain(members.flat_map(|(key, value)| [JsonEvent::ObjectKey(key.into()), value]))
        .chain([JsonEvent::EndObject, JsonEvent::EndObject])
        .try_for_each(|event| json.serialize_event(event))
}

fn text(text: &str) -> JsonEvent<'_> {
    JsonEvent::String(text.into())
}

fn number(number: impl fmt::Display) -> JsonEvent<'static> {
    JsonEvent::Number(number.to_string().into())
}

fn microseconds(duration: Duration) -> JsonEvent<'static> {
    number(format_args!("{}.{:03}", duration.as_micros(), duration.as_nanos() % 1000))
}
