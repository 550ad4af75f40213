//! Values that describe themselves: what fields are read as and written from.

use crate::interface::printable::printable;

/// The value of a field, or of a whole message.
///
/// An enum is its variant's name, and a union is a map with one entry. When a field is set, a value is converted if
/// nothing is lost: an integer or a numeric string suits a float, and a list of numbers suits bytes.
///
/// ```
/// use spindle::interface::Value;
///
/// let limits = Value::Map(vec![("range".into(), [0.5, 2.0].into()), ("unit".into(), "m".into())]);
/// assert_eq!(limits.to_json(), r#"{"range":[0.5,2.0],"unit":"m"}"#);
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// An optional member that is absent.
    Null,
    /// A boolean.
    Bool(bool),
    /// An integer of any width, or a character's code.
    Integer(i128),
    /// A float. A `float32` reads as the shortest decimal that stands for it.
    Float(f64),
    /// A string, narrow or wide.
    String(String),
    /// An array or sequence of `uint8`, `byte` or `char`.
    Bytes(Vec<u8>),
    /// Any other array or sequence.
    List(Vec<Value>),
    /// A struct's members, in order.
    Map(Vec<(String, Value)>),
}

impl Value {
    /// The boolean, if this is one.
    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(value) = *self { Some(value) } else { None }
    }

    /// The integer, if this is one that fits.
    pub fn as_i64(&self) -> Option<i64> {
        if let Self::Integer(value) = *self { value.try_into().ok() } else { None }
    }

    /// The number, if this is a float or an integer.
    pub fn as_f64(&self) -> Option<f64> {
        match *self {
            Self::Float(value) => Some(value),
            Self::Integer(value) => Some(value as f64),
            _ => None,
        }
    }

    /// The text, if this is a string.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// Reads one YAML document. Its scalars stay strings, until a field that they are set to gives them a type.
    pub fn from_yaml(text: &str) -> crate::Result<Self> {
        super::yaml::parse(text).map_err(|reason| crate::Error::invalid("YAML", printable(&reason)))
    }

    /// YAML in block style, with lists of numbers on one line. Strings are quoted, and control characters escaped.
    pub fn to_yaml(&self) -> String {
        super::yaml::write(self)
    }

    /// JSON on one line. JSON has no number for `"NaN"`, `"Infinity"` and `"-Infinity"`, so they are strings.
    pub fn to_json(&self) -> String {
        super::json::write(self)
    }
}

macro_rules! conversions {
    ($($variant:ident: $($source:ty),*;)*) => {$($(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*)*};
}

conversions! {
    Bool: bool;
    Integer: i8, u8, i16, u16, i32, u32, i64, u64;
    Float: f32, f64;
    String: &str, String;
    Bytes: &[u8];
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(values: Vec<T>) -> Self {
        Self::List(values.into_iter().map(Into::into).collect())
    }
}

impl<T: Into<Value>, const N: usize> From<[T; N]> for Value {
    fn from(values: [T; N]) -> Self {
        Vec::from(values).into()
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
