//! Writes primitives, strings and lengths with CDR's alignment (XTypes 1.3, 7.4.3.5).

use std::ops::Range;

use super::codec::Apart;
use super::fault::{Outcome, check_bound};
use super::field::Number;
use super::short;

pub(super) const WIDEST_ALIGNMENT: usize = 8;
/// An array of this size is worth keeping out of the payload, to be copied only once.
pub(crate) const APART_FROM: usize = 32 << 10;

/// Appends to a payload.
pub struct Encoder<'a> {
    out: &'a mut Vec<u8>,
    /// The position from which alignment is counted.
    pub(super) origin: usize,
    pub(super) rules: Rules,
    /// Takes the large arrays. It is set only if no length has to be filled in afterwards.
    pub(super) apart: Option<Apart<'a>>,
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
        let alignment = if size > 4 && !self.xcdr2 { 8 } else { size.min(4) };
        offset.wrapping_neg() & (alignment - 1)
    }
}

impl<'a> Encoder<'a> {
    #[inline]
    pub(super) fn new(out: &'a mut Vec<u8>, rules: Rules) -> Self {
        Self { origin: out.len(), out, rules, apart: None }
    }

    /// The length of the payload so far.
    #[inline]
    pub(super) fn end(&self) -> usize {
        self.out.len()
    }

    /// Appends `head`, `body` and perhaps a terminator, after the padding for a primitive of `unit` bytes.
    #[inline(always)]
    pub(super) fn put(&mut self, unit: usize, head: &[u8], body: &[u8], terminated: bool) {
        short::append(self.out, self.rules.padding(self.end() - self.origin, unit), head, body, terminated);
    }

    /// Appends and lends `length` zeros. Where the caller fills them all, the compiler writes no zeros.
    #[inline(always)]
    pub(super) fn zeros(&mut self, unit: usize, length: usize) -> &mut [u8] {
        short::append_zeros(self.out, self.rules.padding(self.end() - self.origin, unit), length)
    }

    /// Replaces bytes that are already written, and moves those after them if the length differs.
    #[inline]
    pub(super) fn replace(&mut self, range: Range<usize>, bytes: &[u8]) {
        if range.len() == bytes.len() {
            self.out[range].copy_from_slice(bytes);
        } else {
            self.out.splice(range, bytes.iter().copied());
        }
    }

    #[inline]
    pub(super) fn align(&mut self, unit: usize) {
        self.put(unit, &[], &[], false);
    }

    #[inline]
    pub(crate) fn number<N: Number>(&mut self, value: N) {
        let value = if self.rules.swap { value.swapped() } else { value };
        self.put(size_of::<N>(), bytemuck::bytes_of(&value), &[], false);
    }

    #[inline]
    pub(crate) fn numbers<N: Number>(&mut self, values: &[N]) {
        self.units(size_of::<N>(), bytemuck::cast_slice(values));
    }

    /// Writes primitives of `unit` bytes each, given in this machine's byte order.
    #[inline(always)]
    pub(crate) fn units(&mut self, unit: usize, mut bytes: &[u8]) {
        if bytes.len() >= APART_FROM {
            bytes = self.set_apart(unit, bytes);
        }
        // No padding comes before elements that are absent.
        if !bytes.is_empty() {
            self.put(unit, &[], bytes, false);
        }
        if self.rules.swap {
            let start = self.end() - bytes.len();
            self.rules.reorder(unit, &mut self.out[start..]);
        }
    }

    /// Returns what is still to be appended, which leaves the alignment as the whole array would.
    #[inline(never)]
    fn set_apart<'b>(&mut self, unit: usize, bytes: &'b [u8]) -> &'b [u8] {
        self.align(unit);
        let Some(apart) = &mut self.apart else { return bytes };
        let (most, rest) = bytes.split_at(bytes.len() - bytes.len() % WIDEST_ALIGNMENT);
        apart(self.out.len(), most);
        rest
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

    #[inline(always)]
    pub(crate) fn string(&mut self, text: &str, bound: Option<usize>) -> Outcome {
        self.check_bound(self.rules.bounded_length(text, bound), bound)?;
        let length = text.len() as u32 + 1;
        let length = if self.rules.swap { length.swap_bytes() } else { length };
        self.put(4, &length.to_ne_bytes(), text.as_bytes(), true);
        Ok(())
    }

    /// Writes unbounded strings.
    #[inline]
    pub(super) fn strings(&mut self, texts: &[String]) -> Outcome {
        let done = if self.rules.swap { 0 } else { short::append_strings(self.out, self.origin, texts) };
        texts[done..].iter().try_for_each(|text| self.string(text, None))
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
    #[inline(always)]
    pub(crate) fn delimited(&mut self, wanted: bool, body: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        let start = (wanted && self.rules.xcdr2).then(|| {
            self.number(0_u32);
            self.end()
        });
        body(self)?;
        start.map_or(Ok(()), |start| self.set_length_before(start))
    }

    /// Stores the number of bytes since `start` in the four bytes before it.
    pub(super) fn set_length_before(&mut self, start: usize) -> Outcome {
        let length = self.end() - start;
        check_bound(length, None)?;
        let length = if self.rules.swap { (length as u32).swap_bytes() } else { length as u32 };
        self.replace(start - 4..start, &length.to_ne_bytes());
        Ok(())
    }
}
