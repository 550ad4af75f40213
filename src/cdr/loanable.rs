//! Messages whose bulk is written and read in place, with the other members encoded around it.

use std::any::Any;
use std::ops::Range;

use super::decoder::Decoder;
use super::encoder::{Encoder, WIDEST_ALIGNMENT};
use super::fault::{Fault, Outcome};
use super::message::{Visit, VisitMut};
use super::options::Member;
use super::topic::Format;
use super::{DecodeError, EncodeError, Extensibility, Field, Message, PayloadKind, Representation};

/// A message with a sequence of bytes that a writer can fill in place and a reader can view in place.
///
/// `Image`, `CompressedImage` and `PointCloud2` have it. So can any final struct without optional members:
///
/// ```
/// spindle::message! {
///     pub struct Recording {
///         pub rate: u32,
///         pub samples: Vec<u8>,
///     }
/// }
///
/// impl spindle::cdr::Loanable for Recording {
///     const BULK: &str = "samples";
/// }
/// ```
pub trait Loanable: Message {
    /// The name of the member, which is a `Vec<u8>`.
    const BULK: &str;
}

const fn format_of<T: Loanable>() -> Format {
    let (mut members, mut has_bulk) = (T::MEMBERS, false);
    assert!(matches!(T::DECLARATION.extensibility, Extensibility::Final), "a loanable message must be final");
    while let [member, rest @ ..] = members {
        assert!(!member.role.optional, "a loanable message cannot have optional members");
        has_bulk |= member.name.eq_ignore_ascii_case(T::BULK);
        members = rest;
    }
    assert!(has_bulk, "`BULK` names no member of the message");
    Format { extensibility: Extensibility::Final, is_ros: T::DECLARATION.is_ros }
}

/// Encodes `message` as if its bulk had `len` bytes. They belong in place of the returned part of `out`.
pub(crate) fn encode_around<T: Loanable>(
    message: &T,
    len: usize,
    representation: Representation,
    out: &mut Vec<u8>,
) -> Result<Range<usize>, EncodeError> {
    let mut gap = 0..0;
    let outcome = const { format_of::<T>() }.encode(PayloadKind::Sample, representation, out, |encoder| {
        let mut visitor = Around::new::<T>(encoder, len);
        message.visit(&mut visitor);
        visitor.finish().map(|found| gap = found)
    });
    outcome.map(|()| gap).map_err(|fault| fault.encoding(&T::type_name()))
}

/// Decodes all but the bulk, and says where in `payload` that is.
pub(crate) fn decode_around<T: Loanable>(payload: &[u8]) -> Result<(T, Range<usize>), DecodeError> {
    let mut message = T::default();
    let outcome = const { format_of::<T>() }.open(payload, PayloadKind::Sample).and_then(|mut decoder| {
        let mut visitor = Around::new::<T>(&mut decoder, payload.as_ptr().addr());
        message.visit_mut(&mut visitor);
        visitor.finish()
    });
    outcome.map(|bulk| (message, bulk)).map_err(|fault| fault.decoding(&T::type_name()))
}

/// Moves the bulk out of `message`.
pub(crate) fn take_bulk<T: Loanable>(message: &mut T) -> Vec<u8> {
    struct Take(&'static [Member], &'static str, Vec<u8>);
    impl VisitMut for Take {
        fn member<F: Field>(&mut self, value: &mut F) {
            if self.0.split_off_first().is_some_and(|member| member.name == self.1)
                && let Some(bulk) = (value as &mut dyn Any).downcast_mut()
            {
                self.2 = std::mem::take(bulk);
            }
        }
    }
    let mut visitor = Take(T::MEMBERS, T::BULK, Vec::new());
    message.visit_mut(&mut visitor);
    visitor.2
}

struct Around<'a, Coder> {
    coder: &'a mut Coder,
    members: &'static [Member],
    bulk_name: &'static str,
    /// For an encoder the bulk's length, and for a decoder the payload's address.
    given: usize,
    bulk: Outcome<Option<Range<usize>>>,
}

impl<'a, Coder> Around<'a, Coder> {
    fn new<T: Loanable>(coder: &'a mut Coder, given: usize) -> Self {
        Self { coder, members: T::MEMBERS, bulk_name: T::BULK, given, bulk: Ok(None) }
    }

    /// Has `code` deal with the next member, unless an earlier one failed.
    fn step(&mut self, code: impl FnOnce(&mut Self, &Member) -> Outcome) {
        if let Some(member) = self.members.split_off_first().filter(|_| self.bulk.is_ok())
            && let Err(fault) = code(self, member)
        {
            self.bulk = Err(fault.in_member(member.name));
        }
    }

    fn finish(self) -> Outcome<Range<usize>> {
        self.bulk?.ok_or_else(|| Fault::new(format_args!("it has no `Vec<u8>` named `{}` to lend", self.bulk_name)))
    }
}

impl Visit for Around<'_, Encoder<'_>> {
    fn member<F: Field>(&mut self, value: &F) {
        self.step(|this, member| {
            let bulk = (value as &dyn Any).downcast_ref::<Vec<u8>>().filter(|_| member.name == this.bulk_name);
            let Some(bulk) = bulk else { return value.encode_field(this.coder, member.spec) };
            if !bulk.is_empty() {
                return Err(Fault::new("it must be empty, since the loaned buffer takes its place"));
            }
            this.coder.count(this.given, member.spec.bound())?;
            let start = this.coder.end();
            // What follows is then aligned as it would be after the whole bulk.
            this.coder.zeros(1, this.given % WIDEST_ALIGNMENT);
            this.bulk = Ok(Some(start..this.coder.end()));
            Ok(())
        });
    }
}

impl VisitMut for Around<'_, Decoder<'_>> {
    fn member<F: Field>(&mut self, value: &mut F) {
        self.step(|this, member| {
            if !((value as &dyn Any).is::<Vec<u8>>() && member.name == this.bulk_name) {
                return value.decode_field(this.coder, member.spec);
            }
            let len = this.coder.count(member.spec.bound(), 1, 0)?;
            let start = this.coder.take(1, len)?.as_ptr().addr() - this.given;
            this.bulk = Ok(Some(start..start + len));
            Ok(())
        });
    }
}
