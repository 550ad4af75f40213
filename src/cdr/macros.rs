//! The `message!` macro. It expands to tables and one-line visits, and never recurses over fields.

/// Declares structs, enums and unions that can travel on a topic.
///
/// Each type gets `Clone`, `Debug`, `PartialEq` and `Default`, and a struct gets
/// [`Message`](crate::cdr::Message). Doc comments and the attributes `derive`, `serde`, `cfg_attr`, `allow` and
/// `repr` pass through.
///
/// ```
/// spindle::message! {
///     /// A ROS 2 type.
///     #[cdr(ros = "my_robot/msg/Battery")]
///     pub struct Battery {
///         #[default(12.0)]
///         pub volts: f32,
///         #[cdr(bound = 8)]
///         pub cells: Vec<f32>,
///         pub r#type: u8,
///     }
///
///     /// A plain DDS type.
///     #[cdr(name = "ShapeType", appendable)]
///     pub struct Shape {
///         #[cdr(key, bound = 128)]
///         pub color: String,
///         pub fill: Fill,
///         pub label: Option<Label>,
///     }
///
///     pub enum Fill {
///         Solid,
///         Hatched = 5,
///     }
///
///     #[switch(i32)]
///     pub enum Label {
///         #[case(1, 2)]
///         Number(f64),
///         #[case(3)]
///         Text(String),
///         /// With no `case`, a variant takes every other discriminator.
///         Other,
///     }
/// }
/// assert_eq!(Battery::default().volts, 12.0);
/// ```
///
/// | `#[cdr(...)]` on a type | Meaning |
/// |---|---|
/// | `ros = "pkg/msg/Name"` | A ROS 2 type, announced as `pkg::msg::dds_::Name_` with its type hash |
/// | `name = "module::Name"` | The DDS name, if it is not the Rust name |
/// | `appendable`, `mutable` | How the type may change; otherwise it is final |
/// | `bit_bound = N` | An enum that takes one or two bytes |
///
/// | `#[cdr(...)]` on a member | Meaning |
/// |---|---|
/// | `key` | Part of the key |
/// | `bound = N` | The greatest length of a string or sequence, checked when it is written and read |
/// | `element_bound = N` | The same for the strings or sequences inside a sequence; repeat it for each level |
/// | `wide` | A `String` is a `wstring`, and a `u16` a `wchar` |
/// | `octet`, `char` | A `u8` is ROS 2's `byte` or IDL's `char`, which changes only the type hash |
/// | `id = N`, `must_understand` | For mutable types. Ids otherwise count up from the last one, or from 0 |
/// | `name = "..."` | The member's name, if it is not the Rust name |
///
/// An `Option` is an optional member. The default of an enum or union is its first variant.
#[macro_export]
macro_rules! message {
    ($(
        $(#[$($attribute:tt)*])*
        $vis:vis $keyword:ident $name:ident $(<$parameter:ident: $bound:path>)? { $($body:tt)* }
    )*) => {$(
        $crate::__message_item! {
            $(#[$($attribute)*])* $vis $keyword $name [$($parameter: $bound)?] { $($body)* }
        }
    )*};
}

/// A macro cannot drop some attributes and keep the rest without recursion, so it lists those it knows.
#[doc(hidden)]
#[macro_export]
macro_rules! __message_item {
    (
        $(#[
            $(doc = $doc:tt)? $(derive $derive:tt)? $(serde $serde:tt)? $(cfg_attr $cfg_attr:tt)?
            $(allow $allow:tt)? $(repr $repr:tt)? $(cdr($($option:ident $(= $value:expr)?),* $(,)?))?
        ])*
        $vis:vis struct $name:ident [$($parameter:ident: $bound:path)?] {$(
            $(#[
                $(doc = $field_doc:tt)? $(serde $field_serde:tt)? $(cfg_attr $field_cfg_attr:tt)?
                $(allow $field_allow:tt)? $(default($default:expr))?
                $(cdr($($field_option:ident $(= $field_value:expr)?),* $(,)?))?
            ])*
            $field_vis:vis $field:ident: $type:ty
        ),* $(,)?}
    ) => {
        #[derive(Clone, Debug, PartialEq)]
        $(
            $(#[doc = $doc])? $(#[derive $derive])? $(#[serde $serde])? $(#[cfg_attr $cfg_attr])?
            $(#[allow $allow])? $(#[repr $repr])?
        )*
        $vis struct $name $(<$parameter: $bound>)? {$(
            $($(#[doc = $field_doc])? $(#[serde $field_serde])? $(#[cfg_attr $field_cfg_attr])? $(#[allow $field_allow])?)*
            $field_vis $field: $type,
        )* $(
            _parameter: ::core::marker::PhantomData<$parameter>,
        )?}

        impl $(<$parameter: $bound>)? ::core::default::Default for $name $(<$parameter>)? {
            #[inline]
            fn default() -> Self {
                #[allow(unused_mut)]
                let mut value = Self {
                    $($field: $crate::cdr::Field::initial(),)*
                    $(_parameter: ::core::marker::PhantomData::<$parameter>,)?
                };
                $($($(value.$field = $default;)?)*)*
                value
            }
        }

        impl $(<$parameter: $bound>)? $crate::cdr::Message for $name $(<$parameter>)? {
            const DECLARATION: $crate::cdr::__private::Declaration =
                $crate::cdr::__private::Declaration::new(stringify!($name)) $($($(.$option($($value)?))*)?)*;

            const MEMBERS: &'static [$crate::cdr::__private::Member] = &$crate::cdr::__private::numbered([$(
                $crate::cdr::__private::Member::of::<$type>(stringify!($field))
                    $($(.defaults_to(stringify!($default)))? $($(.$field_option($($field_value)?))*)?)*,
            )*]);

            #[inline(always)]
            fn visit<__V: $crate::cdr::__private::Visit>(&self, _visitor: &mut __V) {
                $(_visitor.member(&self.$field);)*
            }

            #[inline(always)]
            fn visit_mut<__V: $crate::cdr::__private::VisitMut>(&mut self, _visitor: &mut __V) {
                $(_visitor.member(&mut self.$field);)*
            }
        }
    };

    (
        $(#[
            $(doc = $doc:tt)? $(derive $derive:tt)? $(serde $serde:tt)? $(cfg_attr $cfg_attr:tt)?
            $(allow $allow:tt)? $(repr $repr:tt)? $(cdr($($option:ident $(= $value:expr)?),* $(,)?))?
        ])*
        $vis:vis enum $name:ident [] {
            $($(#[$variant_attribute:meta])* $variant:ident $(= $number:expr)?),+ $(,)?
        }
    ) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        $(
            $(#[doc = $doc])? $(#[derive $derive])? $(#[serde $serde])? $(#[cfg_attr $cfg_attr])?
            $(#[allow $allow])? $(#[repr $repr])?
        )*
        $vis enum $name {
            $($(#[$variant_attribute])* $variant $(= $number)?,)+
        }

        const _: () = {
            use $crate::cdr::__private as __cdr;

            impl __cdr::Enumeration for $name {
                const DECLARATION: __cdr::Declaration =
                    __cdr::Declaration::new(stringify!($name)) $($($(.$option($($value)?))*)?)*;
                const VARIANTS: &'static [(&'static str, i32, Self)] =
                    &[$((stringify!($variant), $name::$variant as i32, $name::$variant)),+];
            }

            impl ::core::default::Default for $name {
                fn default() -> Self {
                    <Self as __cdr::Enumeration>::VARIANTS[0].2
                }
            }

            impl $crate::cdr::Field for $name {
                const SHAPE: __cdr::Shape = <Self as __cdr::Enumeration>::ENUM_SHAPE;

                fn initial() -> Self {
                    ::core::default::Default::default()
                }

                fn describe(_: __cdr::Spec) -> $crate::cdr::Type {
                    <Self as __cdr::Enumeration>::describe_enum()
                }

                fn encode_field(&self, encoder: &mut __cdr::Encoder<'_>, _: __cdr::Spec) -> __cdr::Outcome {
                    <Self as __cdr::Enumeration>::encode_enum(*self as i32, encoder)
                }

                fn decode_field(&mut self, decoder: &mut __cdr::Decoder<'_>, _: __cdr::Spec) -> __cdr::Outcome {
                    __cdr::Enumeration::decode_enum(self, decoder)
                }
            }
        };
    };

    (
        $(#[
            $(doc = $doc:tt)? $(derive $derive:tt)? $(serde $serde:tt)? $(cfg_attr $cfg_attr:tt)?
            $(allow $allow:tt)? $(switch($discriminator:ty))? $(cdr($($option:ident $(= $value:expr)?),* $(,)?))?
        ])*
        $vis:vis enum $name:ident [] {$(
            $(#[
                $(doc = $case_doc:tt)? $(serde $case_serde:tt)? $(cfg_attr $case_cfg_attr:tt)?
                $(case($($label:expr),+ $(,)?))? $(cdr $case_options:tt)?
            ])*
            $variant:ident $(($type:ty))?
        ),+ $(,)?}
    ) => {
        #[derive(Clone, Debug, PartialEq)]
        $($(#[doc = $doc])? $(#[derive $derive])? $(#[serde $serde])? $(#[cfg_attr $cfg_attr])? $(#[allow $allow])?)*
        $vis enum $name {$(
            $($(#[doc = $case_doc])? $(#[serde $case_serde])? $(#[cfg_attr $case_cfg_attr])?)*
            $variant $(($type))?,
        )+}

        #[allow(unreachable_patterns)]
        const _: () = {
            use $crate::cdr::__private as __cdr;

            impl __cdr::Union for $name {
                type Discriminator = $($($discriminator)?)*;
                const DECLARATION: __cdr::Declaration =
                    __cdr::Declaration::new(stringify!($name)) $($($(.$option($($value)?))*)?)*;
                const CASES: &'static [__cdr::Case<Self>] = &[$(__cdr::Case {
                    name: stringify!($variant),
                    labels: &[$($($($label as i64,)+)?)*],
                    member: $crate::__message_item!(@member $variant [$($type)?] $($($case_options)?)*),
                    initial: || Self::$variant $((<$type as $crate::cdr::Field>::initial()))?,
                    is: |value| matches!(value, Self::$variant { .. }),
                }),+];

                fn member(&self) -> ::core::option::Option<&dyn __cdr::AnyField> {
                    match self {
                        $($(Self::$variant(member) => ::core::option::Option::Some::<&$type>(member).map(|it| it as _),)?)+
                        _ => ::core::option::Option::None,
                    }
                }

                fn member_mut(&mut self) -> ::core::option::Option<&mut dyn __cdr::AnyField> {
                    match self {
                        $($(Self::$variant(member) => ::core::option::Option::Some::<&mut $type>(member).map(|it| it as _),)?)+
                        _ => ::core::option::Option::None,
                    }
                }
            }

            impl ::core::default::Default for $name {
                fn default() -> Self {
                    (<Self as __cdr::Union>::CASES[0].initial)()
                }
            }

            impl $crate::cdr::Field for $name {
                const SHAPE: __cdr::Shape = <Self as __cdr::Union>::UNION_SHAPE;

                fn initial() -> Self {
                    ::core::default::Default::default()
                }

                fn describe(_: __cdr::Spec) -> $crate::cdr::Type {
                    <Self as __cdr::Union>::describe_union()
                }

                fn encode_field(&self, encoder: &mut __cdr::Encoder<'_>, _: __cdr::Spec) -> __cdr::Outcome {
                    __cdr::Union::encode_union(self, encoder)
                }

                fn decode_field(&mut self, decoder: &mut __cdr::Decoder<'_>, _: __cdr::Spec) -> __cdr::Outcome {
                    __cdr::Union::decode_union(self, decoder)
                }
            }
        };
    };

    (@member $variant:ident []) => { &[] };
    (@member $variant:ident [$type:ty] $(($($option:ident $(= $value:expr)?),* $(,)?))*) => {
        &[$crate::cdr::__private::Member::of::<$type>(stringify!($variant)) $($(.$option($($value)?))*)*]
    };
}
