//! Large samples that a writer fills in place and a reader views in place.

use std::fmt;
use std::ops::{Deref, DerefMut, Range};

use super::serialize::{LEND_FROM, TAIL_ROOM};
use super::{Reader, SampleInfo, Writer};
use crate::Result;
use crate::cdr::{Loanable, PayloadKind, loanable};
use crate::history_cache::CachedSample;
use crate::payload::{Holder, Payload, PayloadBuffer};
use crate::rtps::MAX_SAMPLE_SIZE;
use crate::transport::shm::SharedBuffer;

/// The members before the bulk are written up to here afterwards, so the bulk starts on a page whatever their size.
const HEAD_ROOM: usize = 4096;

/// Bytes on loan from [`Writer::loan`], to be filled and then written. Dropping it gives them back unused.
///
/// It may still hold an earlier sample of this process, so fill all of it.
pub struct LoanedBuffer(Storage);

enum Storage {
    /// The bytes follow the head room.
    Shared(SharedBuffer, usize),
    Heap(PayloadBuffer),
}

impl LoanedBuffer {
    /// Shortens it to `len` bytes, for data whose size is known only once it is there.
    pub fn truncate(&mut self, len: usize) {
        match &mut self.0 {
            Storage::Shared(_, old_len) => *old_len = len.min(*old_len),
            Storage::Heap(buffer) => buffer.truncate(len),
        }
    }

    fn between(self, head: &[u8], tail: &[u8]) -> Payload {
        match self.0 {
            Storage::Shared(mut buffer, len) if head.len() <= HEAD_ROOM && tail.len() <= TAIL_ROOM => {
                let (start, end) = (HEAD_ROOM - head.len(), HEAD_ROOM + len + tail.len());
                buffer[start..HEAD_ROOM].copy_from_slice(head);
                buffer[HEAD_ROOM + len..end].copy_from_slice(tail);
                buffer.freeze(start..end)
            }
            _ => {
                let mut whole = PayloadBuffer::with_capacity(head.len() + self.len() + tail.len());
                [head, &self, tail].iter().for_each(|part| whole.extend_from_slice(part));
                whole.freeze()
            }
        }
    }
}

impl Deref for LoanedBuffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &self.0 {
            Storage::Shared(buffer, len) => &buffer[HEAD_ROOM..][..*len],
            Storage::Heap(buffer) => buffer,
        }
    }
}

impl DerefMut for LoanedBuffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        match &mut self.0 {
            Storage::Shared(buffer, len) => &mut buffer[HEAD_ROOM..][..*len],
            Storage::Heap(buffer) => buffer,
        }
    }
}

impl fmt::Debug for LoanedBuffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "LoanedBuffer({} bytes)", self.len())
    }
}

impl<T: Loanable> Writer<T> {
    /// Lends `len` bytes for the [bulk](Loanable) of a sample. It never waits: without shared memory they are ordinary.
    ///
    /// ```
    /// use spindle::{dds::Participant, msgs::sensor_msgs::Image, qos::Qos};
    ///
    /// let participant = Participant::new(0)?;
    /// let reader = participant.reader::<Image>("frames", Qos::default())?;
    /// let writer = participant.writer::<Image>("frames", Qos::default())?;
    ///
    /// let mut pixels = writer.loan(640 * 480)?;
    /// pixels.fill(128);
    /// let image = Image { width: 640, height: 480, step: 640, encoding: "mono8".into(), ..Image::default() };
    /// writer.write_loan(&image, pixels)?;
    ///
    /// let frame = reader.take_view().unwrap();
    /// assert_eq!((frame.message().width, frame.data()[0]), (640, 128));
    /// # Ok::<(), spindle::Error>(())
    /// ```
    pub fn loan(&self, len: usize) -> Result<LoanedBuffer> {
        if len > MAX_SAMPLE_SIZE {
            return Err(self.core().too_large(len));
        }
        let may_share = len >= LEND_FROM && self.participant.shared().port.same_host().is_ok();
        Ok(LoanedBuffer(match may_share.then(|| SharedBuffer::new(HEAD_ROOM + len + TAIL_ROOM)).flatten() {
            Some(buffer) => Storage::Shared(buffer, len),
            None => {
                let mut buffer = PayloadBuffer::with_capacity(len);
                buffer.resize(len, 0);
                Storage::Heap(buffer)
            }
        }))
    }

    /// Writes `message` with `bulk` as its bulk, which in `message` itself must be empty.
    pub fn write_loan(&self, message: &T, bulk: LoanedBuffer) -> Result<()> {
        let mut rest = PayloadBuffer::with_capacity(size_of::<T>());
        let gap = loanable::encode_around(message, bulk.len(), self.representation, &mut rest);
        let gap = gap.map_err(|error| self.unencodable(&error))?;
        self.write_payload(bulk.between(&rest[..gap.start], &rest[gap.end..]), self.key_hash(message))
    }
}

/// A sample whose [bulk](Loanable) is still where it arrived, which may be the writer's own buffer.
///
/// Nothing overwrites it while this lives, even if the writer's process ends.
pub struct View<T> {
    message: T,
    payload: Payload,
    bulk: Range<usize>,
    info: SampleInfo,
}

impl<T> View<T> {
    /// The other members, which are checked copies. Its bulk is empty.
    pub fn message(&self) -> &T {
        &self.message
    }

    /// The bulk. It has no particular alignment.
    pub fn data(&self) -> &[u8] {
        &self.payload[self.bulk.clone()]
    }

    /// Who wrote it, when, and its states.
    pub fn info(&self) -> &SampleInfo {
        &self.info
    }
}

impl<T: fmt::Debug> fmt::Debug for View<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("View").field("message", &self.message).field("len", &self.bulk.len()).finish()
    }
}

impl Holder for Vec<u8> {
    fn bytes(&self) -> &[u8] {
        self
    }
}

impl<T: Loanable> Reader<T> {
    /// Removes the oldest sample and returns it without copying its bulk, however it was written.
    pub fn take_view(&self) -> Option<View<T>> {
        std::iter::from_fn(|| self.core().take_next()).find_map(|cached| self.view(cached))
    }

    fn view(&self, mut cached: CachedSample) -> Option<View<T>> {
        let info = cached.info;
        let mut message = match self.typed.take_value(&mut cached.payload, cached.info.writer) {
            Some(message) => message,
            None if cached.kind == PayloadKind::Key => self.typed.decode(cached)?.data,
            None => {
                let decoded = loanable::decode_around(&cached.payload);
                let decoded = decoded.inspect_err(|error| self.core().report_undecodable(info.writer, error));
                return decoded.ok().map(|(message, bulk)| View { message, payload: cached.payload, bulk, info });
            }
        };
        let bulk = loanable::take_bulk(&mut message);
        Some(View { message, bulk: 0..bulk.len(), payload: Payload::held_by(bulk), info })
    }
}
