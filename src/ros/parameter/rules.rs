//! Whether a value fits a parameter's descriptor.

use super::ParameterValue;
use crate::msgs::rcl_interfaces::{FloatingPointRange, IntegerRange, ParameterDescriptor};

/// How far from a step a double may be, relative to its size, since few decimal steps are exact in binary.
const TOLERANCE: f64 = 1e-9;

/// `value` as the parameter would hold it, given the value `like` which it has now.
pub(super) fn admit(
    descriptor: &ParameterDescriptor,
    like: &ParameterValue,
    value: ParameterValue,
) -> Result<ParameterValue, String> {
    let wrong_type = |value: &ParameterValue| format!("its type is {}, not {}", like.type_name(), value.type_name());
    let value = match (value, like) {
        (value, _) if descriptor.dynamic_typing || value.type_code() == like.type_code() => value,
        // It is what `[]` reads as.
        (ParameterValue::Unset, _) => like.emptied().ok_or_else(|| wrong_type(&ParameterValue::Unset))?,
        (ParameterValue::Integer(whole), ParameterValue::Double(_)) => {
            return Err(format!("its type is double, not integer: write {whole}.0"));
        }
        (value, _) => return Err(wrong_type(&value)),
    };
    match &value {
        ParameterValue::Integer(number) => {
            descriptor.integer_range.iter().try_for_each(|range| integer(range, *number))
        }
        ParameterValue::Double(number) => {
            descriptor.floating_point_range.iter().try_for_each(|range| double(range, *number))
        }
        _ => Ok(()),
    }?;
    Ok(value)
}

fn integer(&IntegerRange { from_value: from, to_value: to, step }: &IntegerRange, value: i64) -> Result<(), String> {
    let on_step = step == 0 || value == to || value.abs_diff(from).is_multiple_of(step);
    judge(value, from, to, on_step, step)
}

fn double(range: &FloatingPointRange, value: f64) -> Result<(), String> {
    let &FloatingPointRange { from_value: from, to_value: to, step } = range;
    let nearest = from + ((value - from) / step).round() * step;
    let on_step = step == 0.0 || value == to || (value - nearest).abs() <= TOLERANCE * value.abs().max(step.abs());
    judge(value, from, to, on_step, step)
}

fn judge<T: PartialOrd + std::fmt::Debug>(
    value: T,
    from: T,
    to: T,
    on_step: bool,
    step: impl std::fmt::Debug,
) -> Result<(), String> {
    match (&from..=&to).contains(&&value) {
        false => Err(format!("{value:?} is outside the range from {from:?} to {to:?}")),
        true if on_step => Ok(()),
        true => Err(format!("{value:?} is not {from:?} plus a multiple of {step:?}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_has_its_ends_and_its_steps() {
        let tenths = FloatingPointRange { from_value: 0.0, to_value: 1.05, step: 0.1 };
        assert!([0.0, 0.3, 0.7, 1.05].into_iter().all(|value| double(&tenths, value).is_ok()));
        assert!([-0.1, 0.35, 1.1, f64::NAN].into_iter().all(|value| double(&tenths, value).is_err()));
        let wide = IntegerRange { from_value: i64::MIN, to_value: i64::MAX, step: 2 };
        assert!([i64::MIN, 0, i64::MAX - 1, i64::MAX].into_iter().all(|value| integer(&wide, value).is_ok()));
        assert!(integer(&wide, 1).is_err());
    }
}
