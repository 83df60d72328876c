//! Division by a constant as a multiplication, after Granlund and Montgomery (1994).

use cranelift_codegen::ir::{self, InstBuilder, types};

use super::lowering::{Lowering, WORD};

/// For 32 bits, a multiplier whose product's upper word is the quotient itself.
fn short_multiplier(divisor: u64) -> u64 {
    u64::MAX / divisor + 1
}

impl Lowering<'_, '_> {
    /// `None` for a divisor under 2, or a dividend of more than 64 bits.
    pub fn quotient(&mut self, dividend: ir::Value, divisor: i64, is_signed: bool) -> Option<ir::Value> {
        let ty = self.type_of(dividend);
        let divisor = u64::try_from(divisor).ok().filter(|&it| it > 1 && matches!(ty, types::I32 | types::I64))?;
        let (bits, log) = (i64::from(ty.bits()), i64::from((divisor - 1).ilog2() + 1));
        if divisor.is_power_of_two() && !is_signed {
            return Some(self.builder.ins().ushr_imm_u(dividend, log));
        }
        let sign = self.builder.ins().sshr_imm_u(dividend, bits - 1);
        if divisor.is_power_of_two() {
            let bias = self.builder.ins().ushr_imm_u(sign, bits - log);
            let biased = self.builder.ins().iadd(dividend, bias);
            return Some(self.builder.ins().sshr_imm_u(biased, log));
        }

        let wide = self.resize(dividend, WORD, is_signed);
        // For 64 bits this drops the multiplier's top bit, which adding the dividend makes up for.
        let long_multiplier = ((1 << (64 + log - i64::from(is_signed))) / u128::from(divisor) + 1) as u64;
        let multiplier = self.word(if ty == WORD { long_multiplier } else { short_multiplier(divisor) });
        let mut upper = match is_signed {
            true => self.builder.ins().smulhi(wide, multiplier),
            false => self.builder.ins().umulhi(wide, multiplier),
        };
        if ty == WORD {
            let rest = if is_signed {
                wide
            } else {
                let difference = self.builder.ins().isub(wide, upper);
                self.builder.ins().ushr_imm_u(difference, 1)
            };
            let sum = self.builder.ins().iadd(upper, rest);
            upper = if is_signed {
                self.builder.ins().sshr_imm_u(sum, log - 1)
            } else {
                self.builder.ins().ushr_imm_u(sum, log - 1)
            };
        }
        let floor = self.resize(upper, ty, is_signed);
        Some(if is_signed { self.builder.ins().isub(floor, sign) } else { floor })
    }
}
