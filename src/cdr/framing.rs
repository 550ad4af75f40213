//! What surrounds the members of a struct or union: the rules for extensibility, optional members and keys
//! (XTypes 1.3, 7.4.3.5). Static and run-time types both come here.

use smallvec::SmallVec;

use super::decoder::Decoder;
use super::encoder::{Encoder, Scope};
use super::fault::{Fault, Outcome};
use super::types::Extensibility;

/// XCDR1 parameter headers (7.4.1.2.1).
const PID_MASK: u16 = 0x3fff;
const PID_MUST_UNDERSTAND: u16 = 0x4000;
const PID_VENDOR_SPECIFIC: u16 = 0x8000;
const PID_FIRST_RESERVED: u16 = 0x3f00;
const PID_EXTENDED: u16 = 0x3f01;
const PID_LIST_END: u16 = 0x3f02;
const PID_IGNORE: u16 = 0x3f03;

/// XCDR2 member headers (7.4.3.4.2).
const MUST_UNDERSTAND: u32 = 1 << 31;
const LENGTH_CODE_SHIFT: u32 = 28;
const LENGTH_FOLLOWS: u32 = 4;
pub(crate) const MAX_MEMBER_ID: u32 = (1 << LENGTH_CODE_SHIFT) - 1;

/// What the framing needs to know about one member.
#[derive(Clone, Copy)]
pub(crate) struct Role {
    pub(crate) id: u32,
    pub(crate) key: bool,
    pub(crate) optional: bool,
    pub(crate) must_understand: bool,
}

impl Role {
    const fn plain(id: u32) -> Self {
        Self { id, key: false, optional: false, must_understand: false }
    }

    /// The roles of a union's discriminator and of the member in its `index`th case.
    const DISCRIMINATOR: Self = Self { must_understand: true, ..Self::plain(0) };
    const fn of_case(index: usize) -> Self {
        Self::plain(index as u32 + 1)
    }
}

/// The members of a struct, by position.
pub(crate) trait Members {
    fn extensibility(&self) -> Extensibility;
    fn count(&self) -> usize;
    fn name(&self, index: usize) -> &str;
    fn role(&self, index: usize) -> Role;
}

/// The positions of the members that `scope` covers. A struct inside a key that marks none is a key as a whole.
fn members_in(scope: Scope, members: &dyn Members) -> impl Iterator<Item = usize> {
    let all = 0..members.count();
    let only_keys = scope != Scope::Sample && all.clone().any(|index| members.role(index).key);
    all.filter(move |&index| !only_keys || members.role(index).key)
}

#[inline]
fn is_unframed(members: &impl Members) -> bool {
    members.extensibility() == Extensibility::Final
        && members.count() > 0
        && (0..members.count()).all(|index| !members.role(index).optional)
}

/// Where a struct's members are decoded to.
pub(crate) trait Slots {
    fn decode(&mut self, index: usize, decoder: &mut Decoder<'_>) -> Outcome;
    /// Gives a member that the payload lacks its default, or leaves it absent if it is optional.
    fn reset(&mut self, index: usize);
}

type Body<'b, 'a> = &'b mut dyn FnMut(&mut Encoder<'a>) -> Outcome;

impl<'a> Encoder<'a> {
    /// Whether a struct is just its members in order, so that the caller can skip [`structure`](Self::structure).
    #[inline]
    pub(crate) fn is_unframed(&self, members: &impl Members) -> bool {
        self.rules.scope == Scope::Sample && is_unframed(members)
    }

    /// Writes a struct, given which of its members are present and how to write each.
    pub(crate) fn structure(
        &mut self,
        members: &dyn Members,
        is_present: &dyn Fn(usize) -> bool,
        encode: &dyn Fn(usize, &mut Encoder<'_>) -> Outcome,
    ) -> Outcome {
        let mut order: SmallVec<[usize; 32]> = SmallVec::new();
        let mut in_scope = members_in(self.rules.scope, members);
        let mut sorted;
        let indices: &mut dyn Iterator<Item = usize> = if self.rules.scope == Scope::KeyHash {
            order.extend(in_scope);
            order.sort_unstable_by_key(|&index| members.role(index).id);
            sorted = order.into_iter();
            &mut sorted
        } else {
            &mut in_scope
        };
        self.framed(members.extensibility(), &mut |encoder, mutable| {
            if members.count() == 0 && members.extensibility() == Extensibility::Final {
                encoder.number(0_u8);
            }
            for index in &mut *indices {
                let role = members.role(index);
                let body: Body<'_, 'a> = &mut |encoder| encode(index, encoder);
                let body = (!role.optional || is_present(index)).then_some(body);
                encoder.member(mutable, role, body).map_err(|fault| fault.in_member(members.name(index)))?;
            }
            Ok(())
        })
    }

    /// Writes a union: its discriminator, then the member of its `case`th case, if that has one.
    pub(crate) fn union(
        &mut self,
        extensibility: Extensibility,
        discriminator: Body<'_, 'a>,
        case: usize,
        mut member: Option<Body<'_, 'a>>,
    ) -> Outcome {
        self.framed(extensibility, &mut |encoder, mutable| {
            encoder.member(mutable, Role::DISCRIMINATOR, Some(discriminator))?;
            member.take().map_or(Ok(()), |member| encoder.member(mutable, Role::of_case(case), Some(member)))
        })
    }

    fn framed(&mut self, extensibility: Extensibility, body: &mut dyn FnMut(&mut Self, bool) -> Outcome) -> Outcome {
        let extensibility = if self.rules.scope == Scope::KeyHash { Extensibility::Final } else { extensibility };
        let mutable = extensibility == Extensibility::Mutable;
        self.delimited(extensibility != Extensibility::Final, |encoder| body(encoder, mutable))?;
        if mutable && !self.rules.xcdr2 {
            self.align(4);
            // Table 34 gives the terminator this flag.
            self.numbers(&[PID_MUST_UNDERSTAND | PID_LIST_END, 0]);
        }
        Ok(())
    }

    fn member(&mut self, mutable: bool, role: Role, body: Option<Body<'_, 'a>>) -> Outcome {
        match body {
            None if mutable => Ok(()),
            Some(body) if mutable && self.rules.xcdr2 => self.with_member_header(role, body),
            Some(body) if !mutable && !role.optional => body(self),
            body if self.rules.xcdr2 => {
                self.number(u8::from(body.is_some()));
                body.map_or(Ok(()), |body| body(self))
            }
            body => self.with_parameter_header(role, body.unwrap_or(&mut |_| Ok(()))),
        }
    }

    fn with_member_header(&mut self, role: Role, body: Body<'_, 'a>) -> Outcome {
        let flags = if role.key || role.must_understand { MUST_UNDERSTAND } else { 0 };
        self.numbers(&[flags | LENGTH_FOLLOWS << LENGTH_CODE_SHIFT | role.id, 0]);
        let start = self.end();
        body(self)?;
        // The header can state the sizes of primitives by itself.
        let length @ (1 | 2 | 4 | 8) = self.end() - start else {
            return self.set_length_before(start);
        };
        let header = flags | length.ilog2() << LENGTH_CODE_SHIFT | role.id;
        self.replace(start - 8..start, &header.to_ne_bytes());
        Ok(())
    }

    /// Payloads are written in this machine's byte order. Only key hashes are not, and they have no headers.
    fn with_parameter_header(&mut self, role: Role, body: Body<'_, 'a>) -> Outcome {
        let flags = if role.key || role.must_understand { PID_MUST_UNDERSTAND } else { 0 };
        self.number(0_u32);
        let start = self.end();
        let origin = std::mem::replace(&mut self.origin, start);
        body(self)?;
        self.origin = origin;
        let header = match (u16::try_from(role.id), u16::try_from(self.end() - start)) {
            (Ok(id @ ..PID_FIRST_RESERVED), Ok(length)) => [flags | id, length],
            _ => {
                let id = u32::from(flags) << 16 | role.id;
                self.replace(start..start, bytemuck::bytes_of(&[id, 0]));
                self.set_length_before(start + 8)?;
                [PID_MUST_UNDERSTAND | PID_EXTENDED, 8]
            }
        };
        self.replace(start - 4..start, bytemuck::bytes_of(&header));
        Ok(())
    }
}

/// What comes before a member of a mutable type.
struct Header {
    /// `None` for a parameter that is not a member.
    id: Option<u32>,
    must_understand: bool,
    length: usize,
}

impl<'a> Decoder<'a> {
    /// Whether a struct is just its members in order, so that the caller can skip [`structure`](Self::structure).
    #[inline]
    pub(crate) fn is_unframed(&self, members: &impl Members) -> bool {
        self.rules.scope == Scope::Sample && !self.stop_after_key && is_unframed(members)
    }

    /// Reads a struct into `slots`.
    pub(crate) fn structure(&mut self, members: &dyn Members, slots: &mut dyn Slots) -> Outcome {
        let stop_after_key = std::mem::take(&mut self.stop_after_key);
        let extensibility = members.extensibility();
        self.delimited(extensibility != Extensibility::Final, |decoder| {
            if extensibility == Extensibility::Mutable {
                return decoder.members_by_id(members, slots, stop_after_key);
            }
            if members.count() == 0 && extensibility == Extensibility::Final {
                return decoder.number::<u8>().map(drop);
            }
            let last_wanted = if stop_after_key { members_in(Scope::Key, members).last() } else { None };
            members_in(decoder.rules.scope, members)
                .take_while(|&index| last_wanted.is_none_or(|last| index <= last))
                .try_for_each(|index| {
                    let outcome = decoder.member_in_order(extensibility, members.role(index), index, slots);
                    outcome.map_err(|fault| fault.in_member(members.name(index)))
                })
        })
    }

    fn member_in_order(&mut self, kind: Extensibility, role: Role, index: usize, slots: &mut dyn Slots) -> Outcome {
        // An older writer stops early. Under XCDR1 up to three bytes of padding may follow its last member.
        let may_be_absent = kind == Extensibility::Appendable && index > 0 && !role.key;
        let only_padding_left = match self.rest {
            [] => true,
            rest => !self.rules.xcdr2 && rest.len() < 4 && rest.iter().all(|&byte| byte == 0),
        };
        if !(may_be_absent && self.rest.is_empty()) {
            let outcome = if role.optional { self.optional_member(index, slots) } else { slots.decode(index, self) };
            if outcome.is_ok() || !(may_be_absent && only_padding_left) {
                return outcome;
            }
            self.rest = &[];
        }
        slots.reset(index);
        Ok(())
    }

    fn optional_member(&mut self, index: usize, slots: &mut dyn Slots) -> Outcome {
        if self.rules.xcdr2 {
            if self.boolean()? {
                return slots.decode(index, self);
            }
        } else if let Some(Header { length: length @ 1.., .. }) = self.parameter_header()? {
            return self.within(length, |decoder| slots.decode(index, decoder));
        }
        slots.reset(index);
        Ok(())
    }

    fn members_by_id(&mut self, members: &dyn Members, slots: &mut dyn Slots, only_keys: bool) -> Outcome {
        let count = members.count();
        let mut seen: SmallVec<[bool; 128]> = SmallVec::from_elem(false, count);
        let mut next = 0;
        self.each_header(&mut |decoder, id| {
            // Members nearly always come in order, so the search starts after the last one.
            let Some(index) = (next..count).chain(0..next).find(|&index| members.role(index).id == id) else {
                return Ok(false);
            };
            next = index + 1;
            let role = members.role(index);
            if (role.key || !only_keys) && !(role.optional && decoder.rest.is_empty()) {
                seen[index] = true;
                slots.decode(index, decoder).map_err(|fault| fault.in_member(members.name(index)))?;
            }
            Ok(true)
        })?;
        (0..count).filter(|&index| !seen[index]).for_each(|index| slots.reset(index));
        Ok(())
    }

    /// Reads a union: `select` reads the discriminator, and `member` what that selects, if anything.
    pub(crate) fn union<S: Copy>(
        &mut self,
        extensibility: Extensibility,
        select: impl Fn(&mut Self) -> Outcome<S>,
        mut member: impl FnMut(S, &mut Self) -> Outcome,
    ) -> Outcome {
        self.delimited(extensibility != Extensibility::Final, |decoder| {
            if extensibility != Extensibility::Mutable {
                return member(select(decoder)?, decoder);
            }
            let (mut selected, mut done) = (None, false);
            decoder.each_header(&mut |decoder, _| {
                match selected {
                    None => selected = Some(select(decoder)?),
                    Some(_) if done => return Ok(false),
                    Some(selected) => {
                        member(selected, decoder)?;
                        done = true;
                    }
                }
                Ok(true)
            })?;
            let selected = selected.ok_or_else(|| Fault::new("the union has no discriminator"))?;
            if done { Ok(()) } else { decoder.within(0, |decoder| member(selected, decoder)) }
        })
    }

    /// Hands each member of a mutable type to `read`, which says whether it knows that id.
    fn each_header(&mut self, read: &mut dyn FnMut(&mut Self, u32) -> Outcome<bool>) -> Outcome {
        while let Some(header) = if self.rules.xcdr2 { self.member_header()? } else { self.parameter_header()? } {
            self.within(header.length, |decoder| {
                let known = header.id.map_or(Ok(false), |id| read(decoder, id))?;
                if known || !header.must_understand {
                    return Ok(());
                }
                let id = header.id.map_or_else(String::new, |id| format!(" with id {id}"));
                Err(Fault::new(format_args!("an unknown member{id} is marked as one that must be understood")))
            })?;
        }
        Ok(())
    }

    fn member_header(&mut self) -> Outcome<Option<Header>> {
        if self.rest.len() < 4 {
            return Ok(None);
        }
        let header = self.number::<u32>()?;
        let length = match header >> LENGTH_CODE_SHIFT & 7 {
            code @ ..LENGTH_FOLLOWS => 1 << code,
            LENGTH_FOLLOWS => self.number::<u32>()? as usize,
            code => {
                // The member's own first word is a count of 1, 4 or 8 byte units.
                let member = self.rest;
                let count = self.number::<u32>()? as usize;
                self.rest = member;
                count.saturating_mul([1, 4, 8][code as usize - 5]).saturating_add(4)
            }
        };
        Ok(Some(Header { id: Some(header & MAX_MEMBER_ID), must_understand: header & MUST_UNDERSTAND != 0, length }))
    }

    fn parameter_header(&mut self) -> Outcome<Option<Header>> {
        self.take(4, 0)?;
        let (pid, length) = (self.number::<u16>()?, self.number::<u16>()?);
        let (flags, id, length) = match pid & PID_MASK {
            PID_LIST_END => return Ok(None),
            PID_IGNORE => (0, None, length.into()),
            PID_EXTENDED => {
                let (id, length) = (self.number::<u32>()?, self.number::<u32>()?);
                ((id >> 16) as u16, Some(id & MAX_MEMBER_ID), length as usize)
            }
            id => (pid, Some(id.into()), length.into()),
        };
        let id = id.filter(|_| flags & PID_VENDOR_SPECIFIC == 0);
        Ok(Some(Header { id, must_understand: flags & PID_MUST_UNDERSTAND != 0, length }))
    }
}
