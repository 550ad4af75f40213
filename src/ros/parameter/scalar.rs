//! The type that rcl gives to unquoted text: YAML 1.1's booleans, then whatever C's `strtoll` or `strtod` takes whole.

use super::ParameterValue;

pub(super) fn infer(text: &str) -> ParameterValue {
    if matches!(text, ".nan" | ".NaN" | ".NAN") {
        return f64::NAN.into();
    }
    let number = text.trim_ascii_start();
    let negative = number.starts_with('-');
    let magnitude = number.strip_prefix(['+', '-']).unwrap_or(number);
    let value = boolean(text).map(Into::into).or_else(|| integer(negative, magnitude).map(Into::into));
    let value = value.or_else(|| double(magnitude).map(|value| if negative { -value } else { value }.into()));
    value.unwrap_or_else(|| text.into())
}

fn boolean(text: &str) -> Option<bool> {
    match text {
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Some(true),
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Some(false),
        _ => None,
    }
}

fn hexadecimal(text: &str) -> Option<&str> {
    text.strip_prefix("0x").or_else(|| text.strip_prefix("0X"))
}

fn integer(negative: bool, text: &str) -> Option<i64> {
    let (digits, radix) = hexadecimal(text).map_or((text, if text.starts_with('0') { 8 } else { 10 }), |hex| (hex, 16));
    let magnitude = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    if negative { 0i64.checked_sub_unsigned(magnitude) } else { magnitude.try_into().ok() }
}

fn is_nan_with_payload(text: &str) -> bool {
    let parts = text.strip_suffix(')').and_then(|text| text.split_once('('));
    parts.is_some_and(|(nan, payload)| {
        nan.eq_ignore_ascii_case("nan") && payload.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    })
}

fn double(text: &str) -> Option<f64> {
    let (value, digits) = match (text, hexadecimal(text)) {
        (".inf" | ".Inf" | ".INF", _) => return Some(f64::INFINITY),
        _ if is_nan_with_payload(text) => return Some(f64::NAN),
        _ if text.starts_with(['+', '-']) => return None,
        (_, Some(hex)) => {
            let (digits, exponent) = hex.split_once(['p', 'P']).unwrap_or((hex, "0"));
            let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
            let mut all = whole.chars().chain(fraction.chars()).map(|digit| digit.to_digit(16).map(f64::from));
            let first = all.next()??;
            let mantissa = all.try_fold(first, |sum, digit| Some(sum * 16.0 + digit?))?;
            (mantissa * (f64::from(exponent.parse::<i32>().ok()?) - 4.0 * fraction.len() as f64).exp2(), digits)
        }
        (_, None) if text.starts_with(char::is_alphabetic) => return text.parse().ok(),
        (_, None) => (text.parse().ok()?, text.split(['e', 'E']).next()?),
    };
    // `strtod` reports overflow and underflow, and rcl then keeps the text.
    (value.is_normal() || digits.chars().all(|digit| matches!(digit, '0' | '.'))).then_some(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_gets_the_type_that_rcl_gives_it() {
        let cases: [(&[&str], ParameterValue); 8] = [
            (&["y", "On", "TRUE"], true.into()),
            (&["n", "NO", "off"], false.into()),
            (&["8", "+8", "010", "0x8", "0X08"], 8.into()),
            (&["-9223372036854775808"], i64::MIN.into()),
            (&["8.", "08", "0.8e1", "80E-1", "0x1p3", "0x.8p4"], 8.0.into()),
            (&["99999999999999999999"], 1e20.into()),
            (&["0.0", "0e9", ".0"], 0.0.into()),
            (&["-.inf", "-inf", "-Infinity"], f64::NEG_INFINITY.into()),
        ];
        for (texts, value) in cases {
            texts.iter().for_each(|text| assert_eq!(infer(text), value, "{text}"));
        }
        for text in ["tRue", "~", "null", "1_000", "1,5", "0b11", "0x", "0x+1", "1e999", "1e-320", "--1", "+-1", "."] {
            assert_eq!(infer(text), text.into());
        }
    }
}
