//! What instances cost in time and memory, and a take by copy beside a take by loan.
//! Run it with `cargo bench --bench instances`.

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use spindle::Result;
use spindle::cdr::Message;
use spindle::dds::{Config, DiscoveryRange, Participant, Reader, Writer};
use spindle::qos::Qos;

const ROUNDS: usize = 7;
const SAMPLES_PER_ROUND: usize = 200_000;
/// As many as ten instances hold at the default depth.
const BATCH: usize = 100;

struct Counting;

static BYTES_IN_USE: AtomicUsize = AtomicUsize::new(0);

// SAFETY: every call is passed to the system's allocator unchanged.
#[expect(unsafe_code, reason = "an allocator cannot be written without")]
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        BYTES_IN_USE.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's promises are the ones that this call needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        BYTES_IN_USE.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the pointer came from `System` with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

spindle::message! {
    struct Track {
        #[cdr(key)]
        id: u32,
        position: [f64; 7],
    }

    struct Blob {
        bytes: Vec<u8>,
    }
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn pair<T: Message>(participant: &Participant, topic: &str) -> Result<(Writer<T>, Reader<T>)> {
    Ok((participant.writer(topic, Qos::default())?, participant.reader(topic, Qos::default())?))
}

/// Writes to each of `ids` and takes the samples, in batches. Gives the nanoseconds per write and per take.
fn write_and_take((writer, reader): &(Writer<Track>, Reader<Track>), ids: &[u32]) -> Result<[f64; 2]> {
    let mut nanos = [0; 2];
    for batch in ids.chunks(BATCH) {
        let start = Instant::now();
        batch.iter().try_for_each(|&id| writer.write(&Track { id, ..Track::default() }))?;
        let written = Instant::now();
        batch.iter().for_each(|_| _ = black_box(reader.take_next().expect("nothing is evicted")));
        nanos = [nanos[0] + (written - start).as_nanos(), nanos[1] + written.elapsed().as_nanos()];
    }
    Ok(nanos.map(|total| total as f64 / ids.len() as f64))
}

/// Updates every instance in turn, in the order of their creation or in another on each pass.
fn scaling(participant: &Participant, shuffled: bool) -> Result<()> {
    let mut cases = Vec::new();
    for count in [10, 100_000] {
        let endpoints = pair(participant, &format!("tracks{count}"))?;
        let mut ids: Vec<u32> = (0..count).cycle().take(SAMPLES_PER_ROUND).collect();
        write_and_take(&endpoints, &ids)?;
        let mut random = fastrand::Rng::with_seed(1);
        ids.chunks_mut(count as usize).filter(|_| shuffled).for_each(|pass| random.shuffle(pass));
        cases.push((endpoints, ids, Vec::new()));
    }
    for _ in 0..ROUNDS {
        for (endpoints, ids, figures) in &mut cases {
            figures.push(write_and_take(endpoints, ids)?);
        }
    }
    for (column, call) in ["write", "take"].into_iter().enumerate() {
        let [few, many] = [0, 1].map(|case| median(cases[case].2.iter().map(|figures| figures[column]).collect()));
        let order = if shuffled { "at random" } else { "in turn" };
        println!(
            "{call:5} {order:9}: {few:4.0} ns with 10 instances, {many:4.0} ns with 100,000 ({:.2} times)",
            many / few
        );
    }
    Ok(())
}

fn memory(participant: &Participant) -> Result<()> {
    let (endpoints, ids) = (pair(participant, "ending")?, Vec::from_iter(0..100_000));
    let before = BYTES_IN_USE.load(Relaxed);
    let growth = || BYTES_IN_USE.load(Relaxed).saturating_sub(before) as f64 / f64::from(1 << 20);
    write_and_take(&endpoints, &ids)?;
    let alive = growth();
    ids.iter().try_for_each(|&id| endpoints.0.unregister(&Track { id, ..Track::default() }))?;
    assert_eq!(endpoints.1.take().count(), ids.len());
    println!("heap: {alive:.1} MiB more with 100,000 instances, {:.1} MiB once they have ended", growth());
    Ok(())
}

fn copy_or_loan(participant: &Participant, size: usize) -> Result<()> {
    let (writer, reader) = pair::<Blob>(participant, "blobs")?;
    let (blob, mut buffer) = (Blob { bytes: vec![7; size] }, Blob::default());
    let mut figures = [const { Vec::new() }; 3];
    for _ in 0..200 {
        let ways: [&mut dyn FnMut() -> Option<usize>; 3] = [
            &mut || reader.take_next().map(|sample| black_box(sample.data).bytes.len()),
            &mut || reader.take_into(black_box(&mut buffer)).map(|_| size),
            &mut || reader.take_loan().map(|loan| black_box(loan.bytes()).len()),
        ];
        for (take, figures) in ways.into_iter().zip(&mut figures) {
            (0..4).try_for_each(|_| writer.write(&blob))?;
            let start = Instant::now();
            assert!((0..4).all(|_| take() >= Some(size)));
            figures.push(start.elapsed().as_nanos() as f64 / 4.0);
        }
    }
    let [owned, into, loan] = figures.map(median);
    println!("take {size:7} B: {owned:6.0} ns as a new value, {into:6.0} ns into a buffer, {loan:4.0} ns as a loan");
    Ok(())
}

fn main() -> Result<()> {
    let participant = Participant::with_config(Config::default().range(DiscoveryRange::Off))?;
    memory(&participant)?;
    [false, true].into_iter().try_for_each(|shuffled| scaling(&participant, shuffled))?;
    [64, 64 << 10, 1 << 20].into_iter().try_for_each(|size| copy_or_loan(&participant, size))
}
