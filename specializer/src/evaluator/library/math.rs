//! `<math.h>`. Rust's methods call the platform's own library, so the results are those of the running program.

use pefacts_ir::FloatFormat;
use pefacts_ir::fold::Scalar;

use super::LibraryCall;
use crate::datum::Datum;
use crate::evaluator::Evaluator;

/// Evaluates the function `$name` on `$arguments`, which are bits of the type `$float`. What would set `errno` gives
/// `None`, unless `$must_run`.
macro_rules! evaluate {
    ($float:ty, $name:expr, $arguments:expr, $must_run:expr) => {{
        let arguments: Vec<$float> = $arguments.iter().map(|&bits| <$float>::from_bits(bits as _)).collect();
        let result = match ($name, &arguments[..]) {
            ("fabs", &[x]) => x.abs(),
            ("ceil", &[x]) => x.ceil(),
            ("floor", &[x]) => x.floor(),
            ("trunc", &[x]) => x.trunc(),
            ("round", &[x]) => x.round(),
            ("rint" | "nearbyint" | "roundeven", &[x]) => x.round_ties_even(),
            ("sqrt", &[x]) => x.sqrt(),
            ("cbrt", &[x]) => x.cbrt(),
            ("sin", &[x]) => x.sin(),
            ("cos", &[x]) => x.cos(),
            ("tan", &[x]) => x.tan(),
            ("asin", &[x]) => x.asin(),
            ("acos", &[x]) => x.acos(),
            ("atan", &[x]) => x.atan(),
            ("sinh", &[x]) => x.sinh(),
            ("cosh", &[x]) => x.cosh(),
            ("tanh", &[x]) => x.tanh(),
            ("exp", &[x]) => x.exp(),
            ("exp2", &[x]) => x.exp2(),
            ("expm1", &[x]) => x.exp_m1(),
            ("log", &[x]) => x.ln(),
            ("log2", &[x]) => x.log2(),
            ("log10", &[x]) => x.log10(),
            ("log1p", &[x]) => x.ln_1p(),
            ("atan2", &[y, x]) => y.atan2(x),
            ("pow", &[x, y]) => x.powf(y),
            ("hypot", &[x, y]) => x.hypot(y),
            ("fmod", &[x, y]) => x % y,
            ("copysign", &[x, y]) => x.copysign(y),
            ("fmax", &[x, y]) if x != y => x.max(y),
            ("fmin", &[x, y]) if x != y => x.min(y),
            ("fma", &[x, y, z]) => x.mul_add(y, z),
            _ => return None,
        };
        let can_underflow_to_zero = matches!($name, "exp" | "exp2" | "pow" | "atan2") && arguments[0] != 0.0;
        let is_ordinary = result.is_normal() || result == 0.0 && !can_underflow_to_zero;
        (is_ordinary || $must_run).then(|| Datum::Bits(result.to_bits().into()))
    }};
}

impl Evaluator<'_> {
    pub(super) fn run_math(&self, call: &LibraryCall) -> Option<Datum> {
        let scalar = self.types.scalar(call.result).filter(|&scalar| self.rules(scalar).is_some())?;
        let argument = |(datum, &ty): (&Datum, _)| datum.bits().filter(|_| self.types.scalar(ty) == Some(scalar));
        let arguments: Vec<u128> = call.arguments.iter().zip(&call.types).map(argument).collect::<Option<_>>()?;
        match scalar {
            Scalar::Float(FloatFormat::Double) => evaluate!(f64, call.name, arguments, self.is_setting_up),
            Scalar::Float(FloatFormat::Single) => {
                let name = call.name.strip_suffix('f')?;
                evaluate!(f32, name, arguments, self.is_setting_up)
            }
            _ => None,
        }
    }
}
