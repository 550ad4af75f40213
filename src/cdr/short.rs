//! Most strings and sequences in messages are short, and for those a call to a general routine costs more than the work.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

use bytemuck::Pod;

use crate::bulk;

/// Padding is written as one store of this width, which costs less than a fill of the exact one.
const WIDEST_PADDING: usize = 8;

/// Appends `padding` zeros, `head`, `body`, and a zero if `terminated`, with one check of the capacity.
#[inline(always)]
pub(super) fn append(out: &mut Vec<u8>, padding: usize, head: &[u8], body: &[u8], terminated: bool) {
    match write(out.spare_capacity_mut(), padding, head, body, terminated) {
        // SAFETY: `write` has initialized that many bytes at the start of the spare capacity.
        Some(written) => unsafe { out.set_len(out.len() + written) },
        None => append_near_the_end(out, padding, head, body, terminated),
    }
}

/// Appends as many of `texts` as there is room for, each after its length and aligned to four bytes from `origin`.
/// Says how many that was. The position stays in a register throughout.
#[inline]
pub(super) fn append_strings(out: &mut Vec<u8>, origin: usize, texts: &[String]) -> usize {
    let (offset, mut used, mut count) = (out.len() - origin, 0, 0);
    let room = out.spare_capacity_mut();
    for text in texts {
        let (padding, Ok(length)) = ((offset + used).wrapping_neg() % 4, u32::try_from(text.len() + 1)) else { break };
        let Some(written) = write(&mut room[used..], padding, &length.to_ne_bytes(), text.as_bytes(), true) else {
            break;
        };
        (used, count) = (used + written, count + 1);
    }
    // SAFETY: each `write` began where the last ended, so the first `used` bytes of the spare capacity are initialized.
    unsafe { out.set_len(out.len() + used) };
    count
}

/// Initializes the start of `room` and says how much of it, unless there is too little.
#[inline(always)]
fn write(room: &mut [MaybeUninit<u8>], padding: usize, head: &[u8], body: &[u8], terminated: bool) -> Option<usize> {
    let (room, padding) = (room.get_mut(..WIDEST_PADDING + head.len() + body.len())?, padding % WIDEST_PADDING);
    room[..WIDEST_PADDING].write_copy_of_slice(&[0; WIDEST_PADDING]);
    let (for_head, rest) = room[padding..].split_at_mut(head.len());
    for_head.write_copy_of_slice(head);
    copy(body, rest);
    if terminated {
        rest[body.len()].write(0);
    }
    Some(padding + head.len() + body.len() + usize::from(terminated))
}

/// Appends `padding` zeros, then `length` more, which it lends.
#[inline(always)]
pub(super) fn append_zeros(out: &mut Vec<u8>, padding: usize, length: usize) -> &mut [u8] {
    let (start, padding) = (out.len(), padding % WIDEST_PADDING);
    if out.capacity() - start < WIDEST_PADDING + length {
        return zeros_near_the_end(out, padding, length);
    }
    // SAFETY: the capacity covers both writes, which between them initialize all up to the new length.
    unsafe {
        let end = out.as_mut_ptr().add(start);
        end.write_bytes(0, WIDEST_PADDING);
        end.add(padding).write_bytes(0, length);
        out.set_len(start + padding + length);
        std::slice::from_raw_parts_mut(end.add(padding), length)
    }
}

#[cold]
fn zeros_near_the_end(out: &mut Vec<u8>, padding: usize, length: usize) -> &mut [u8] {
    let start = out.len() + padding;
    out.resize(start + length, 0);
    &mut out[start..]
}

#[cold]
fn append_near_the_end(out: &mut Vec<u8>, padding: usize, head: &[u8], body: &[u8], terminated: bool) {
    /// Keeps the few members that follow a large array from doubling the buffer.
    const TAIL_ROOM: usize = 64;
    let parts = [&[0; WIDEST_PADDING][..padding], head, body, &[0][..terminated.into()]];
    let length = parts.iter().map(|part| part.len()).sum();
    if out.capacity() - out.len() < length {
        out.reserve(length + TAIL_ROOM);
    }
    parts.iter().for_each(|part| bulk::extend(out, part));
}

/// Fills the start of `target` with `source`, which up to 32 bytes takes two moves that may overlap.
#[inline(always)]
fn copy(source: &[u8], target: &mut [MaybeUninit<u8>]) {
    /// Moves words, not slices, or the compiler merges all the cases into one call of `memcpy`.
    #[inline(always)]
    fn both_ends<Word: Pod>(source: &[u8], target: &mut [MaybeUninit<u8>]) {
        for start in [0, source.len() - size_of::<Word>()] {
            let word: Word = bytemuck::pod_read_unaligned(&source[start..][..size_of::<Word>()]);
            // SAFETY: the slice is as long as the word, and may hold any bytes.
            unsafe { target[start..][..size_of::<Word>()].as_mut_ptr().cast::<Word>().write_unaligned(word) }
        }
    }
    let target = &mut target[..source.len()];
    if source.len() < 16 {
        match source.len() {
            8.. => both_ends::<u64>(source, target),
            4.. => both_ends::<u32>(source, target),
            2.. => both_ends::<u16>(source, target),
            1 => both_ends::<u8>(source, target),
            0 => {}
        }
    } else if source.len() <= 32 {
        both_ends::<u128>(source, target);
    } else if source.len() <= bulk::PIECE {
        target.write_copy_of_slice(source);
    } else {
        bulk::initialize(target, source);
    }
}

/// Replaces `target` with `bytes` if they are UTF-8, or else with nothing, and says whether they were.
///
/// It is the copy that is checked, since `bytes` may be in memory that another process can write to.
#[inline(always)]
pub(super) fn assign_text(target: &mut String, bytes: &[u8]) -> bool {
    if target.capacity() < bytes.len() {
        *target = String::with_capacity(bytes.len());
    }
    // SAFETY: `copy` initializes the new length, and the string is emptied again unless those bytes are UTF-8.
    unsafe {
        let target = target.as_mut_vec();
        target.clear();
        copy(bytes, target.spare_capacity_mut());
        target.set_len(bytes.len());
        compiler_fence(SeqCst);
        let is_text = target.is_ascii() || str::from_utf8(target).is_ok();
        if !is_text {
            target.clear();
        }
        is_text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_length_is_copied_exactly_whatever_room_is_left() {
        let letters: Vec<u8> = (b'!'..=b'~').collect();
        for (length, capacity, padding) in (0..letters.len()).flat_map(|a| (0..120).map(move |b| (a, b, (a + b) % 8))) {
            let (mut out, body) = (vec![0xee; capacity + 1], &letters[..length]);
            out.truncate(1);
            append(&mut out, padding, b"head", body, true);
            assert_eq!(out, [&[0xee], &[0; 8][..padding], b"head", body, &[0]].concat());
            let end = out.len() + padding;
            assert_eq!(append_zeros(&mut out, padding, length).len(), length);
            assert_eq!(out[end - padding..], vec![0; padding + length]);

            let mut text = "é".repeat(capacity);
            assert!(!assign_text(&mut text, b"\xff") && assign_text(&mut text, body));
            assert_eq!(text.as_bytes(), body);
        }
    }
}
