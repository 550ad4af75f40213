//! Reads primitives, strings and lengths, checking each against the bytes that are left.

use super::encoder::Rules;
use super::fault::{Fault, Outcome, check_bound};
use super::field::Number;
use super::short;
use crate::bulk;

/// A sample's sequences may take this much memory when decoded, plus a multiple of the payload's size.
const MEMORY_ALLOWANCE: usize = 16 << 20;
const MEMORY_PER_PAYLOAD_BYTE: usize = 64;

/// Reads from a payload, and lends slices of it.
pub struct Decoder<'a> {
    /// The unread bytes of the innermost part whose length is known.
    pub(super) rest: &'a [u8],
    /// The offset of the end of `rest` from where alignment is counted.
    end: usize,
    pub(super) rules: Rules,
    memory_left: usize,
    /// The next struct is the outermost, and only its key is wanted.
    pub(super) stop_after_key: bool,
}

impl<'a> Decoder<'a> {
    #[inline]
    pub(super) fn new(body: &'a [u8], rules: Rules) -> Self {
        let memory_left = body.len().saturating_mul(MEMORY_PER_PAYLOAD_BYTE).saturating_add(MEMORY_ALLOWANCE);
        Self { rest: body, end: body.len(), rules, memory_left, stop_after_key: false }
    }

    /// The next `length` bytes, after the padding for a primitive of `unit` bytes.
    #[inline(always)]
    pub(super) fn take(&mut self, unit: usize, length: usize) -> Outcome<&'a [u8]> {
        let padding = self.rules.padding(self.end - self.rest.len(), unit);
        match self.rest.get(padding..).and_then(|rest| rest.split_at_checked(length)) {
            Some((taken, rest)) => {
                self.rest = rest;
                Ok(taken)
            }
            None => Err(cut_short(length.saturating_add(padding), self.rest.len())),
        }
    }

    #[inline]
    pub(crate) fn number<N: Number>(&mut self) -> Outcome<N> {
        let value: N = bytemuck::pod_read_unaligned(self.take(size_of::<N>(), size_of::<N>())?);
        Ok(if self.rules.swap { value.swapped() } else { value })
    }

    #[inline]
    pub(crate) fn boolean(&mut self) -> Outcome<bool> {
        match self.number::<u8>()? {
            byte @ (0 | 1) => Ok(byte == 1),
            byte => Err(Fault::new(format_args!("{byte} is not a boolean"))),
        }
    }

    /// No padding comes before elements that are absent.
    #[inline]
    fn bytes_of_numbers<N>(&mut self, count: usize) -> Outcome<&'a [u8]> {
        if count == 0 { Ok(&[]) } else { self.take(size_of::<N>(), count.saturating_mul(size_of::<N>())) }
    }

    #[inline]
    fn restore_order<N: Number>(&self, values: &mut [N]) {
        if self.rules.swap && size_of::<N>() > 1 {
            values.iter_mut().for_each(|value| *value = value.swapped());
        }
    }

    #[inline]
    pub(crate) fn numbers_over<N: Number>(&mut self, values: &mut [N]) -> Outcome {
        let bytes = self.bytes_of_numbers::<N>(values.len())?;
        bytemuck::cast_slice_mut(values).copy_from_slice(bytes);
        self.restore_order(values);
        Ok(())
    }

    #[inline]
    pub(crate) fn numbers_into<N: Number>(&mut self, count: usize, values: &mut Vec<N>) -> Outcome {
        let bytes = self.bytes_of_numbers::<N>(count)?;
        clear_for(count, values);
        match bytemuck::try_cast_slice(bytes) {
            Ok(aligned) => bulk::extend(values, aligned),
            Err(_) => N::extend_from_bytes(values, bytes),
        }
        self.restore_order(values);
        Ok(())
    }

    /// Replaces `bytes` with `count` primitives of `unit` bytes each, in this machine's byte order.
    pub(crate) fn units_into(&mut self, unit: usize, count: usize, bytes: &mut Vec<u8>) -> Outcome {
        let units = if count == 0 { &[] } else { self.take(unit, count.saturating_mul(unit))? };
        clear_for(units.len(), bytes);
        bulk::extend(bytes, units);
        self.rules.reorder(unit, bytes);
        Ok(())
    }

    /// Reads one primitive as wide as `bytes`.
    pub(crate) fn unit_over(&mut self, bytes: &mut [u8]) -> Outcome {
        bytes.copy_from_slice(self.take(bytes.len(), bytes.len())?);
        self.rules.reorder(bytes.len(), bytes);
        Ok(())
    }

    /// The number of elements that opens a sequence, each of which takes at least `wire_size` bytes here and
    /// `memory_size` bytes once decoded.
    #[inline]
    pub(crate) fn count(&mut self, bound: Option<usize>, wire_size: usize, memory_size: usize) -> Outcome<usize> {
        let count = self.number::<u32>()? as usize;
        check_bound(count, bound)?;
        if count.saturating_mul(wire_size.max(1)) > self.rest.len() {
            return Err(overstated(count, self.rest.len()));
        }
        self.spend_memory(count.saturating_mul(memory_size))?;
        Ok(count)
    }

    #[inline]
    pub(crate) fn spend_memory(&mut self, bytes: usize) -> Outcome {
        self.memory_left = self.memory_left.checked_sub(bytes).ok_or_else(too_large)?;
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn string_into(&mut self, bound: Option<usize>, target: &mut String) -> Outcome {
        let length = self.number::<u32>()? as usize;
        // Some writers give an empty string no terminator.
        let ([text @ .., 0] | text @ []) = self.take(1, length)? else {
            return Err(Fault::new("the string does not end with a NUL"));
        };
        if !short::assign_text(target, text) {
            return Err(Fault::new("the string is not UTF-8"));
        }
        check_bound(self.rules.bounded_length(target, bound), bound)
    }

    pub(crate) fn wide_string(&mut self, bound: Option<usize>) -> Outcome<String> {
        let units = match self.count(None, 1, 0)? {
            units if self.rules.ros => units,
            bytes if bytes % 2 == 0 => bytes / 2,
            _ => return Err(Fault::new("the wide string has an odd number of bytes")),
        };
        let units = (0..units).map(|_| self.wide_char()).collect::<Outcome<Vec<_>>>()?;
        let text = String::from_utf16(&units).map_err(|_| Fault::new("the wide string is not UTF-16"))?;
        check_bound(if self.rules.ros { text.chars().count() } else { units.len() }, bound).map(|()| text)
    }

    pub(crate) fn wide_char(&mut self) -> Outcome<u16> {
        if !self.rules.ros {
            return self.number();
        }
        let unit = self.number::<u32>()?;
        unit.try_into().map_err(|_| Fault::new(format_args!("{unit:#x} is not a UTF-16 code unit")))
    }

    /// Reads `body`, within the length that comes first if `wanted` and the encoding has such headers.
    #[inline(always)]
    pub(crate) fn delimited(&mut self, wanted: bool, body: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        let outer = if wanted && self.rules.xcdr2 {
            let length = self.number::<u32>()?;
            Some(self.narrow(length as usize)?)
        } else {
            None
        };
        body(self)?;
        if let Some(outer) = outer {
            (self.rest, self.end) = outer;
        }
        Ok(())
    }

    /// Reads `body` from the next `length` bytes, counting alignment from their start, and skips what it leaves.
    pub(super) fn within(&mut self, length: usize, body: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        let outer = self.narrow(length)?;
        body(self)?;
        (self.rest, self.end) = outer;
        Ok(())
    }

    /// Every such part starts on a multiple of four, so under XCDR2 the new origin changes nothing.
    fn narrow(&mut self, length: usize) -> Outcome<(&'a [u8], usize)> {
        let inner = self.take(1, length)?;
        Ok((std::mem::replace(&mut self.rest, inner), std::mem::replace(&mut self.end, length)))
    }
}

/// Empties `values`, and leaves it room for `count`.
#[inline(always)]
fn clear_for<T>(count: usize, values: &mut Vec<T>) {
    values.clear();
    if values.capacity() < count {
        // Growing would copy the old contents, and takes the allocator's slower route.
        *values = Vec::with_capacity(count);
    }
}

#[cold]
fn cut_short(needed: usize, left: usize) -> Fault {
    Fault::new(format_args!("it needs {needed} bytes, but only {left} are left"))
}

#[cold]
fn overstated(count: usize, left: usize) -> Fault {
    Fault::new(format_args!("it claims {count} elements, but only {left} bytes are left"))
}

#[cold]
fn too_large() -> Fault {
    Fault::new(format_args!(
        "the decoded sample would take over {MEMORY_PER_PAYLOAD_BYTE} times the payload's size plus {} MiB",
        MEMORY_ALLOWANCE >> 20
    ))
}
