//! Sizes a value without encoding it, so that one handed over in a process still meets the limits and bounds.

use super::message::Visit;
use super::options::{Member, Spec};
use super::{Field, Message};

pub(super) fn of_struct<T: Message>(value: &T) -> Option<usize> {
    struct Sum(&'static [Member], Option<usize>);
    impl Visit for Sum {
        #[inline(always)]
        fn member<F: Field>(&mut self, value: &F) {
            self.1 = self.1.and_then(|sum| Some(sum + value.weigh(self.0.split_off_first()?.spec)?));
        }
    }
    let mut sum = Sum(T::MEMBERS, Some(0));
    value.visit(&mut sum);
    sum.1
}

#[inline]
pub(super) fn of_run<F: Field>(values: &[F], spec: Spec) -> Option<usize> {
    match F::SHAPE.fixed_size() {
        Some(size) => Some(size * values.len()),
        None => values.iter().map(|value| value.weigh(spec)).sum(),
    }
}

/// Of the length before a string or sequence, which must be within its bound.
#[inline]
pub(super) fn of_length(length: usize, spec: Spec) -> Option<usize> {
    spec.bound().is_none_or(|bound| length <= bound).then_some(size_of::<u32>())
}
