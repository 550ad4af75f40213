//! Modules, constants, typedefs, structs, enums and unions.

use std::collections::BTreeSet;
use std::sync::Arc;

use md5::{Digest, Md5};

use super::annotations::Annotations;
use super::lexer::Token;
use super::parser::Parser;
use crate::Result;
use crate::cdr::framing::MAX_MEMBER_ID;
use crate::cdr::types::Literal;
use crate::cdr::{
    CaseType, EnumType, Extensibility, FieldDescription, MemberType, Primitive, StructType, Type, UnionType,
};
use crate::interface::definition::{Constant, Definition, Item, Kind, Place, ros_name};
use crate::interface::{limits, literal};

/// The levels of sequences and strings in one member that `message!` can give a bound.
const BOUNDED_LEVELS: usize = 4;

/// A struct or union, with the comments of its members.
type Documented = (Type, Vec<String>);

impl Parser<'_> {
    pub(super) fn file(mut self) -> Result<()> {
        loop {
            match *self.peek(0) {
                Token::End => break,
                Token::Include(target) => {
                    let place = self.place();
                    self.catalog.include(target, &place)?;
                    self.skip(1);
                }
                _ => self.declaration()?,
            }
        }
        let place = self.place();
        for (message, constant) in std::mem::take(&mut self.message_constants) {
            let reason = || format!("{} belongs to {message}, which is not defined", constant.name);
            self.catalog.definition_mut(&message).ok_or_else(|| place.error(reason()))?.constants.push(constant);
        }
        Ok(())
    }

    fn declaration(&mut self) -> Result<()> {
        let (annotations, place) = (self.annotations()?, self.place());
        if self.eat("module") {
            let name = self.identifier()?;
            self.modules.push(name);
            self.expect("{")?;
            while !self.eat("}") {
                self.nested(Self::declaration)?;
            }
            self.modules.pop();
        } else if self.eat("const") {
            self.constant(annotations.docs, place)?;
        } else if self.eat("typedef") {
            self.typedef(&annotations.docs, &place)?;
        } else if self.eat("struct") {
            self.aggregate(&annotations, place, Self::structure)?;
        } else if self.eat("union") {
            self.aggregate(&annotations, place, Self::union)?;
        } else if self.eat("enum") {
            self.enumeration(annotations, place)?;
        } else if self.eat("@") {
            // The declaration of an annotation: `@annotation Name { ... }`.
            self.skip(2);
            self.skip_group("{", "}")?;
        } else {
            return Err(self.unexpected("module, struct, enum, union, typedef or const"));
        }
        self.expect(";")
    }

    fn constant(&mut self, mut docs: String, place: Place) -> Result<()> {
        let (ty, name) = (self.type_spec()?, self.identifier()?);
        // A constant is never sent, so it can have the widest float that Rust has.
        let ty = if ty == Type::Primitive(Primitive::LongDouble) { Type::Primitive(Primitive::F64) } else { ty };
        self.expect("=")?;
        let value = literal::checked(self.expression(true)?, &ty).map_err(|reason| self.error(reason))?;
        docs += &self.current().trailing;
        if let Some(message) = self.modules.join("::").strip_suffix("_Constants").and_then(ros_name) {
            let constant = Constant { name: name.into(), ty: ty.clone(), value: value.clone(), docs: docs.clone() };
            self.message_constants.push((message, constant));
        }
        self.catalog.define(self.scoped(name), Definition { docs, ..Definition::new(Item::Constant(ty, value), place) })
    }

    fn typedef(&mut self, docs: &str, place: &Place) -> Result<()> {
        let base = self.type_spec()?;
        loop {
            let (name, ty) = self.declarator(&base)?;
            let definition = Definition { docs: docs.into(), ..Definition::new(Item::Alias(ty), place.clone()) };
            self.catalog.define(self.scoped(name), definition)?;
            if !self.eat(",") {
                return Ok(());
            }
        }
    }

    /// A struct or union, which may be declared ahead of its definition.
    fn aggregate(
        &mut self,
        annotations: &Annotations,
        place: Place,
        body: fn(&mut Self, &str, &Annotations) -> Result<Documented>,
    ) -> Result<()> {
        let name = self.identifier()?;
        let scoped = self.scoped(name);
        self.incomplete.push(scoped.clone());
        if self.is_at(0, ";") {
            return Ok(());
        }
        let (ty, member_docs) = body(self, &scoped, annotations)?;
        self.incomplete.pop();
        let name = if let Type::Struct(ty) = &ty { ty.name.clone() } else { scoped };
        let docs = annotations.docs.clone();
        self.catalog
            .define(name.clone(), Definition { docs, member_docs, ..Definition::new(Item::Type(ty), place.clone()) })?;
        match (name.split('/').nth(1).and_then(Kind::from_word), name.rsplit_once('_')) {
            (Some(kind), Some((group, _))) => self.catalog.define_group(group, kind, &place),
            _ => Ok(()),
        }
    }

    fn structure(&mut self, scoped: &str, annotations: &Annotations) -> Result<Documented> {
        let ros = ros_name(scoped);
        // Types are appendable unless they say otherwise (XTypes 1.3, 7.3.1.2.1.8), but ROS 2's are final.
        let mut extensibility = if ros.is_some() { Extensibility::Final } else { Extensibility::Appendable };
        let (mut members, mut docs) = (Vec::new(), Vec::new());
        if self.eat(":") {
            let Type::Struct(base) = self.type_spec()? else {
                return Err(self.error("a struct can only extend a struct"));
            };
            (members, extensibility) = (base.members.clone(), base.extensibility);
            docs.clone_from(&self.catalog.definitions()[&base.name].member_docs);
        }
        let mut names: BTreeSet<_> = members.iter().map(|member| member.name.clone()).collect();
        let mut ids: BTreeSet<_> = members.iter().map(|member| member.id).collect();
        self.expect("{")?;
        while !self.eat("}") {
            let (marks, base) = (self.annotations()?, self.type_spec()?);
            loop {
                let next_id = members.last().map_or(0, |last| last.id + 1);
                let member = self.member(&base, &marks, (!annotations.hashed_ids).then_some(next_id))?;
                if !names.insert(member.name.clone()) || !ids.insert(member.id) {
                    return Err(self.error(format!("{} has the name or id of an earlier member", member.name)));
                }
                members.push(member);
                limits::check_member_count(members.len()).map_err(|reason| self.error(reason))?;
                if !self.eat(",") {
                    break;
                }
            }
            self.expect(";")?;
            docs.resize(members.len(), marks.docs + &self.previous().trailing);
        }
        if ros.is_some() && matches!(&members[..], [only] if only.name == FieldDescription::PLACEHOLDER) {
            members.clear();
        }
        let extensibility = annotations.extensibility.unwrap_or(extensibility);
        let (is_ros, name) = (ros.is_some(), ros.unwrap_or_else(|| scoped.into()));
        Ok((Type::Struct(Arc::new(StructType { name, is_ros, extensibility, members })), docs))
    }

    /// Without a `next_id`, the id is the hash of the name.
    fn member(&mut self, base: &Type, marks: &Annotations, next_id: Option<u32>) -> Result<MemberType> {
        let (name, ty) = self.declarator(base)?;
        let hashed = |text: &str| {
            let digest = Md5::digest(if text.is_empty() { name } else { text });
            u32::from_le_bytes([digest[0], digest[1], digest[2], digest[3]]) & MAX_MEMBER_ID
        };
        let implied = marks.hash_id.as_deref().map(hashed).or(next_id).unwrap_or_else(|| hashed(name));
        let id = u32::try_from(marks.id.unwrap_or(implied.into())).ok().filter(|&id| id <= MAX_MEMBER_ID);
        let id = id.ok_or_else(|| self.error(format!("a member id must be from 0 to {MAX_MEMBER_ID}")))?;
        if marks.key && marks.optional {
            return Err(self.error("a key cannot be optional"));
        }
        if deepest_bound(&ty) > BOUNDED_LEVELS {
            return Err(self.error(format!("a bound can be at most {BOUNDED_LEVELS} sequences deep; nest a struct")));
        }
        let default = marks.default.clone().map(|value| default_value(value, &ty)).transpose();
        let default = default.map_err(|reason| self.error(format!("{name}: {reason}")))?;
        let &Annotations { key, optional, must_understand, .. } = marks;
        Ok(MemberType { name: name.into(), ty, id, key, optional, must_understand, default })
    }

    fn enumeration(&mut self, annotations: Annotations, place: Place) -> Result<()> {
        let name = self.identifier()?;
        let bit_bound @ 1..=32 = annotations.bit_bound.unwrap_or(32) else {
            return Err(self.error("an enum's bit bound must be from 1 to 32"));
        };
        let range = -(1 << (bit_bound - 1))..1 << bit_bound.min(31);
        let (mut variants, mut member_docs, mut values, mut next) = (Vec::new(), Vec::new(), BTreeSet::new(), 0);
        self.expect("{")?;
        while variants.is_empty() || self.eat(",") && !self.is_at(0, "}") {
            let (marks, place, variant) = (self.annotations()?, self.place(), self.identifier()?);
            let value = if self.eat("=") { self.integer()? } else { marks.value.unwrap_or(next) };
            if !range.contains(&value) || !values.insert(value) {
                return Err(self.error(format!("the value of {variant}, {value}, is taken or exceeds the bit bound")));
            }
            limits::check_member_count(values.len()).map_err(|reason| self.error(reason))?;
            next = value + 1;
            // An enumerator belongs to the scope around its enum, but is often written with the enum's name.
            for alias in [variant.into(), format!("{name}::{variant}")] {
                let definition = Definition::new(Item::Enumerator(value as i32), place.clone());
                self.catalog.define(self.scoped(&alias), definition)?;
            }
            let position = if marks.default_literal { 0 } else { variants.len() };
            variants.insert(position, (variant.into(), value as i32));
            member_docs.insert(position, marks.docs + &self.previous().trailing + &self.current().trailing);
        }
        self.expect("}")?;
        let ty = Type::Enum(Arc::new(EnumType { name: self.scoped(name), bit_bound: bit_bound as u8, variants }));
        let definition = Definition { docs: annotations.docs, member_docs, ..Definition::new(Item::Type(ty), place) };
        self.catalog.define(self.scoped(name), definition)
    }

    fn union(&mut self, scoped: &str, annotations: &Annotations) -> Result<Documented> {
        self.expect("switch")?;
        self.expect("(")?;
        self.annotations()?;
        let discriminator = self.type_spec()?;
        let possible = match discriminator {
            Type::Enum(ref ty) => Some(ty.variants.len()),
            Type::Primitive(Primitive::Bool) => Some(2),
            Type::Primitive(Primitive::WideChar) => None,
            Type::Primitive(primitive) => {
                literal::integer_range(primitive).map(|_| 1 << (8 * primitive.size()).min(30))
            }
            _ => None,
        };
        let possible = possible.ok_or_else(|| self.error("a union switches on an integer, char, boolean or enum"))?;
        self.expect(")")?;
        self.expect("{")?;
        let (mut cases, mut docs, mut taken) = (Vec::<CaseType>::new(), Vec::new(), BTreeSet::new());
        while cases.is_empty() || !self.eat("}") {
            let comments = self.annotations()?.docs;
            let labels = self.labels(&discriminator, &mut taken)?;
            let (marks, base) = (self.annotations()?, self.type_spec()?);
            let member = self.member(&base, &marks, Some(0))?;
            if marks.id.is_some() || marks.hash_id.is_some() || annotations.hashed_ids {
                return Err(self.error("the members of a union cannot be given ids"));
            }
            self.expect(";")?;
            cases.push(CaseType { name: member.name, labels, ty: Some(member.ty) });
            docs.push(comments + &marks.docs + &self.previous().trailing);
            limits::check_member_count(taken.len()).map_err(|reason| self.error(reason))?;
        }
        if !taken.contains(&None) && taken.len() < possible {
            cases.push(CaseType { name: "other".into(), labels: Vec::new(), ty: None });
            docs.push("The discriminator selects no member.".into());
        }
        let extensibility = annotations.extensibility.unwrap_or(Extensibility::Appendable);
        Ok((Type::Union(Arc::new(UnionType { name: scoped.into(), extensibility, discriminator, cases })), docs))
    }

    /// The labels of one case, or none for the default. `taken` holds `None` once there is a default.
    fn labels(&mut self, discriminator: &Type, taken: &mut BTreeSet<Option<i64>>) -> Result<Vec<i64>> {
        let mut labels = Vec::new();
        while labels.is_empty() || self.is_at(0, "case") || self.is_at(0, "default") {
            let label = if self.eat("default") {
                None
            } else {
                self.expect("case")?;
                match literal::checked(self.expression(true)?, discriminator).map_err(|reason| self.error(reason))? {
                    Literal::Integer(label) => Some(label as i64),
                    label => Some((label == Literal::Bool(true)).into()),
                }
            };
            if !taken.insert(label) {
                return Err(self.error("this label is used twice"));
            }
            self.expect(":")?;
            labels.push(label);
        }
        Ok(labels.into_iter().collect::<Option<_>>().unwrap_or_default())
    }
}

/// The level, from 1, of the innermost sequence or string that has a bound.
fn deepest_bound(ty: &Type) -> usize {
    match ty {
        Type::Array(element, _) => deepest_bound(element),
        Type::Sequence(element, bound) => match deepest_bound(element) {
            0 => bound.is_some().into(),
            inner => inner + 1,
        },
        Type::String { bound, .. } => bound.is_some().into(),
        _ => 0,
    }
}

/// rosidl writes the default of an array as a string that holds a Python tuple.
fn default_value(value: Literal, ty: &Type) -> Result<Literal, String> {
    let (Literal::Text(tuple), Type::Array(element, _) | Type::Sequence(element, _)) = (&value, ty) else {
        return literal::checked(value, ty);
    };
    let list = tuple.trim().strip_prefix(['(', '[']).and_then(|list| list.strip_suffix([')', ']']));
    let elements =
        literal::split_list(list.ok_or("write an array's default as \"(1, 2)\"")?)?.into_iter().map(|text| {
            if let Type::Primitive(primitive) = **element {
                return literal::parse_primitive(text, primitive);
            }
            let inner = text.strip_prefix(['"', '\'']).and_then(|text| text.strip_suffix(['"', '\'']));
            Ok(Literal::Text(literal::unescape(inner.ok_or_else(|| format!("{text:?} needs quotes"))?)))
        });
    literal::checked(Literal::List(elements.collect::<Result<_, _>>()?), ty)
}
