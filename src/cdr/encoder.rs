//! Writes primitives, strings and lengths with CDR's alignment (XTypes 1.3, 7.4.3.5).

use super::fault::{Outcome, check_bound};
use super::field::Number;

/// Appends to a payload.
pub struct Encoder<'a> {
    pub(super) out: &'a mut Vec<u8>,
    /// The position from which alignment is counted.
    pub(super) origin: usize,
    pub(super) rules: Rules,
}

/// The variations of the encoding that hold for a whole payload.
#[derive(Clone, Copy)]
pub(super) struct Rules {
    pub(super) xcdr2: bool,
    /// The byte order is not this machine's.
    pub(super) swap: bool,
    /// ROS 2's dialect: wide characters take four bytes and not two, and a string's bound counts characters.
    pub(super) ros: bool,
    pub(super) scope: Scope,
}

/// Which members a payload holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scope {
    Sample,
    /// The key members, framed like a sample.
    Key,
    /// The key members, ordered by id and without framing (7.6.8).
    KeyHash,
}

impl Rules {
    /// The length that a string's bound applies to. rclpy lets a string have more bytes than its bound.
    #[inline]
    pub(super) fn bounded_length(self, text: &str, bound: Option<usize>) -> usize {
        if self.ros && bound.is_some_and(|bound| text.len() > bound) { text.chars().count() } else { text.len() }
    }

    pub(super) fn reorder(self, unit: usize, bytes: &mut [u8]) {
        if self.swap {
            bytes.chunks_exact_mut(unit).for_each(<[u8]>::reverse);
        }
    }

    /// The bytes to skip at `offset` before a primitive of `size` bytes.
    #[inline]
    pub(super) fn padding(self, offset: usize, size: usize) -> usize {
        let alignment = size.min(if self.xcdr2 { 4 } else { 8 });
        offset.wrapping_neg() & (alignment - 1)
    }
}

impl Encoder<'_> {
    #[inline]
    pub(super) fn align(&mut self, size: usize) {
        let padding = self.rules.padding(self.out.len() - self.origin, size);
        if padding != 0 {
            // One store of a fixed width is cheaper than a call to fill a variable one.
            let end = self.out.len() + padding;
            self.out.extend_from_slice(&[0; 8]);
            self.out.truncate(end);
        }
    }

    #[inline]
    pub(crate) fn number<N: Number>(&mut self, value: N) {
        self.align(size_of::<N>());
        let value = if self.rules.swap { value.swapped() } else { value };
        self.out.extend_from_slice(bytemuck::bytes_of(&value));
    }

    #[inline]
    pub(crate) fn numbers<N: Number>(&mut self, values: &[N]) {
        /// Keeps the few members that follow a large array from doubling the buffer.
        const TAIL_ROOM: usize = 64;
        if values.is_empty() {
            return;
        }
        if self.rules.swap {
            return values.iter().for_each(|&value| self.number(value));
        }
        self.align(size_of::<N>());
        if self.out.capacity() - self.out.len() < size_of_val(values) {
            self.out.reserve(size_of_val(values) + TAIL_ROOM);
        }
        self.out.extend_from_slice(bytemuck::cast_slice(values));
    }

    /// Writes primitives of `unit` bytes each, given in this machine's byte order.
    pub(crate) fn units(&mut self, unit: usize, bytes: &[u8]) {
        if !bytes.is_empty() {
            self.align(unit);
        }
        let start = self.out.len();
        self.numbers(bytes);
        self.rules.reorder(unit, &mut self.out[start..]);
    }

    /// A key is hashed whatever its length: it is the sample's encoding that reports the excess.
    #[inline]
    fn check_bound(&self, length: usize, bound: Option<usize>) -> Outcome {
        check_bound(length, bound).or_else(|fault| if self.rules.scope == Scope::KeyHash { Ok(()) } else { Err(fault) })
    }

    /// The number of elements that opens a sequence.
    #[inline]
    pub(crate) fn count(&mut self, count: usize, bound: Option<usize>) -> Outcome {
        self.check_bound(count, bound)?;
        self.number(count as u32);
        Ok(())
    }

    #[inline]
    pub(crate) fn string(&mut self, text: &str, bound: Option<usize>) -> Outcome {
        self.check_bound(self.rules.bounded_length(text, bound), bound)?;
        self.number(text.len() as u32 + 1);
        self.out.reserve(text.len() + 4);
        self.out.extend_from_slice(text.as_bytes());
        self.out.push(0);
        Ok(())
    }

    pub(crate) fn wide_string(&mut self, text: &str, bound: Option<usize>) -> Outcome {
        let units = text.encode_utf16().count();
        self.check_bound(if self.rules.ros { text.chars().count() } else { units }, bound)?;
        self.count(if self.rules.ros { units } else { 2 * units }, None)?;
        text.encode_utf16().for_each(|unit| self.wide_char(unit));
        Ok(())
    }

    pub(crate) fn wide_char(&mut self, unit: u16) {
        if self.rules.ros { self.number(u32::from(unit)) } else { self.number(unit) }
    }

    /// Writes `body`, after its length if `wanted` and the encoding has such headers (DHEADER, 7.4.3.4.1).
    #[inline]
    pub(crate) fn delimited(&mut self, wanted: bool, body: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        let start = (wanted && self.rules.xcdr2).then(|| {
            self.number(0_u32);
            self.out.len()
        });
        body(self)?;
        start.map_or(Ok(()), |start| self.set_length_before(start))
    }

    /// Stores the number of bytes since `start` in the four bytes before it.
    pub(super) fn set_length_before(&mut self, start: usize) -> Outcome {
        let length = self.out.len() - start;
        check_bound(length, None)?;
        let length = if self.rules.swap { (length as u32).swap_bytes() } else { length as u32 };
        self.out[start - 4..start].copy_from_slice(&length.to_ne_bytes());
        Ok(())
    }
}
