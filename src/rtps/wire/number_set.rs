//! A set of sequence or fragment numbers within 256 of a base (RTPS 2.5, 9.4.2.6 and 9.4.2.8).

use super::{Cursor, Emitter, Malformed};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct NumberSet {
    base: i64,
    len: u32,
    bits: [u32; 8],
}

impl NumberSet {
    pub(crate) const SPAN: i64 = 256;

    pub(crate) fn empty(base: i64) -> Self {
        Self { base, len: 0, bits: [0; 8] }
    }

    /// The set of `members`, which lie in `base..base + SPAN`.
    pub(crate) fn new(base: i64, members: impl IntoIterator<Item = i64>) -> Self {
        let mut set = Self::empty(base);
        for member in members {
            let index = (member - base) as usize;
            set.bits[index / 32] |= 0x8000_0000 >> (index % 32);
            set.len = set.len.max(index as u32 + 1);
        }
        set
    }

    /// As many sets as the ascending `members` need.
    pub(crate) fn covering(members: impl Iterator<Item = i64>) -> impl Iterator<Item = Self> {
        let mut members = members.peekable();
        std::iter::from_fn(move || {
            let base = *members.peek()?;
            Some(Self::new(base, std::iter::from_fn(|| members.next_if(|&member| member < base + Self::SPAN))))
        })
    }

    pub(crate) fn count(&self) -> u64 {
        self.iter().count() as u64
    }

    pub(crate) fn base(&self) -> i64 {
        self.base
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = i64> {
        let is_member = |&index: &u32| self.bits[index as usize / 32] & (0x8000_0000 >> (index % 32)) != 0;
        (0..self.len).filter(is_member).map(|index| self.base + i64::from(index))
    }

    /// Reads what follows the base, whose width depends on the kind of number.
    pub(super) fn parse_bitmap(base: i64, cursor: &mut Cursor<'_>) -> Result<Self, Malformed> {
        let mut set = Self { len: cursor.u32()?, ..Self::empty(base) };
        if i64::from(set.len) > Self::SPAN {
            return Err(Malformed("a bitmap claims over 256 bits"));
        }
        for word in &mut set.bits[..set.len.div_ceil(32) as usize] {
            *word = cursor.u32()?;
        }
        Ok(set)
    }

    pub(super) fn emit_bitmap(&self, out: &mut Emitter<'_>) {
        out.u32(self.len);
        for &word in &self.bits[..self.len.div_ceil(32) as usize] {
            out.u32(word);
        }
    }
}
