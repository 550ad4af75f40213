//! The values that parameters hold, and the Rust types that stand for them.

use std::fmt;

use crate::msgs::rcl_interfaces as wire;

/// A Rust type that a parameter can have.
pub trait ParameterType: Into<ParameterValue> + Clone + Send + Sync + 'static {
    /// The value, if it has this type.
    fn from_value(value: &ParameterValue) -> Option<Self>;

    /// Reads a scalar back from the bits that a handle keeps outside its lock.
    #[doc(hidden)]
    #[inline]
    fn from_bits(_bits: u64) -> Option<Self> {
        None
    }
}

/// What can be given as a parameter's default: a [`ParameterType`], or a `&str` for a `String`.
pub trait ParameterDefault: Into<ParameterValue> {
    /// The type of the parameter.
    type Type: ParameterType;
}

impl<T: ParameterType> ParameterDefault for T {
    type Type = T;
}

impl ParameterDefault for &str {
    type Type = String;
}

macro_rules! values {
    ($($code:literal $variant:ident($type:ty) $field:ident $name:literal $(from $from_bits:expr)?;)*) => {
        /// The value of a parameter. A parameter declared with this type may change its type.
        #[derive(Clone, Debug, Default, PartialEq)]
        pub enum ParameterValue {
            /// No value.
            #[default]
            Unset,
            $(#[doc = concat!("ROS 2's ", $name, ".")] $variant($type),)*
        }

        impl ParameterValue {
            /// The name of the value's type, such as `double array`.
            pub fn type_name(&self) -> &'static str {
                match self {
                    Self::Unset => "not set",
                    $(Self::$variant(_) => $name,)*
                }
            }

            /// The constant of `rcl_interfaces/msg/ParameterType`.
            pub(super) fn type_code(&self) -> u8 {
                match self {
                    Self::Unset => 0,
                    $(Self::$variant(_) => $code,)*
                }
            }

            /// The empty array of this value's type, if it is an array.
            pub(super) fn emptied(&self) -> Option<Self> {
                let empty = wire::ParameterValue { r#type: self.type_code(), ..Default::default() };
                self.type_name().ends_with("array").then(|| empty.into())
            }
        }

        /// Shows the value as it would be written in a parameter file.
        impl fmt::Display for ParameterValue {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self {
                    Self::Unset => f.write_str("[]"),
                    $(Self::$variant(value) => write!(f, "{value:?}"),)*
                }
            }
        }

        impl From<ParameterValue> for wire::ParameterValue {
            fn from(value: ParameterValue) -> Self {
                match value {
                    ParameterValue::Unset => Self::default(),
                    $(ParameterValue::$variant($field) => Self { r#type: $code, $field, ..Self::default() },)*
                }
            }
        }

        /// A value of an unknown type counts as unset.
        impl From<wire::ParameterValue> for ParameterValue {
            fn from(value: wire::ParameterValue) -> Self {
                match value.r#type {
                    $($code => Self::$variant(value.$field),)*
                    _ => Self::Unset,
                }
            }
        }

        $(
            impl From<$type> for ParameterValue {
                fn from(value: $type) -> Self {
                    Self::$variant(value)
                }
            }

            impl ParameterType for $type {
                fn from_value(value: &ParameterValue) -> Option<Self> {
                    if let ParameterValue::$variant(value) = value { Some(value.to_owned()) } else { None }
                }

                $(#[inline]
                fn from_bits(bits: u64) -> Option<Self> {
                    Some($from_bits(bits))
                })?
            }
        )*
    };
}

values! {
    1 Bool(bool) bool_value "bool" from |bits| bits != 0;
    2 Integer(i64) integer_value "integer" from u64::cast_signed;
    3 Double(f64) double_value "double" from f64::from_bits;
    4 String(String) string_value "string";
    5 ByteArray(Vec<u8>) byte_array_value "byte array";
    6 BoolArray(Vec<bool>) bool_array_value "bool array";
    7 IntegerArray(Vec<i64>) integer_array_value "integer array";
    8 DoubleArray(Vec<f64>) double_array_value "double array";
    9 StringArray(Vec<String>) string_array_value "string array";
}

impl ParameterValue {
    /// What [`ParameterType::from_bits`] reads.
    pub(super) fn bits(&self) -> u64 {
        match *self {
            Self::Bool(value) => value.into(),
            Self::Integer(value) => value.cast_unsigned(),
            Self::Double(value) => value.to_bits(),
            _ => 0,
        }
    }
}

impl ParameterType for ParameterValue {
    fn from_value(value: &ParameterValue) -> Option<Self> {
        Some(value.clone())
    }
}

impl From<&str> for ParameterValue {
    fn from(value: &str) -> Self {
        Self::String(value.to_owned())
    }
}
