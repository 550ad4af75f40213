//! Copies of large arrays that stay fast wherever the two buffers lie.
//!
//! AMD's string-move instruction is fifteen times slower when, within a page, the target is just past the source. That
//! is no rare case: large allocations all start alike, and a payload puts a few bytes of header before its array.

use std::mem::MaybeUninit;

use bytemuck::Pod;

const PAGE: usize = 4096;
/// glibc copies this much with vector moves, which have no such trouble.
pub(crate) const PIECE: usize = 2048;

#[inline]
fn is_slow<T, U>(target: *const T, source: &[U]) -> bool {
    size_of_val(source) > PIECE && (1..64).contains(&(target.addr().wrapping_sub(source.as_ptr().addr()) % PAGE))
}

/// Like [`Vec::extend_from_slice`].
#[inline]
pub(crate) fn extend<T: Pod>(target: &mut Vec<T>, source: &[T]) {
    #[inline(never)]
    fn in_pieces<T: Pod>(target: &mut Vec<T>, source: &[T]) {
        source.chunks(PIECE / size_of::<T>()).for_each(|piece| target.extend_from_slice(piece));
    }
    target.reserve(source.len());
    if is_slow(target.as_ptr_range().end, source) {
        in_pieces(target, source)
    } else {
        target.extend_from_slice(source)
    }
}

/// Like [`slice::copy_from_slice`].
pub(crate) fn copy(target: &mut [u8], source: &[u8]) {
    in_step(target, source, <[u8]>::copy_from_slice);
}

/// Initializes all of `target` from `source`, which is as long.
#[inline(never)]
pub(crate) fn initialize(target: &mut [MaybeUninit<u8>], source: &[u8]) {
    in_step(target, source, |target, source| _ = target.write_copy_of_slice(source));
}

#[inline]
fn in_step<T>(target: &mut [T], source: &[u8], copy: impl Fn(&mut [T], &[u8])) {
    assert_eq!(target.len(), source.len());
    if is_slow(target.as_ptr(), source) {
        target.chunks_mut(PIECE).zip(source.chunks(PIECE)).for_each(|(target, source)| copy(target, source));
    } else {
        copy(target, source);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_is_whole_at_every_distance() {
        let source: Vec<u8> = (0..5000).map(|index| (index % 251) as u8).collect();
        let mut target = Vec::with_capacity(PAGE + source.len());
        for start in 0..PAGE {
            target.clear();
            target.resize(start, 0);
            extend(&mut target, &source);
            assert!(target[start..] == source);
            target.fill(0);
            copy(&mut target[start..], &source);
            assert!(target[start..] == source);
        }
    }
}
