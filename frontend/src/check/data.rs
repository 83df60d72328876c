//! From the initializer of an object of static storage to its bytes.

use pefacts_ir::{Data, Relocation, TypeId, TypeKind};

use super::constants::Static;
use super::{Checked, Checker, fault, past_limit};
use crate::lex::stream::Run;
use crate::tree::{ExprId, ExprKind, Initializer};

const MAX_DATA: u64 = 1 << 30;

fn write(data: &mut Data, offset: u64, bytes: &[u8], run: Run) -> Checked<()> {
    let bytes = &bytes[..bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)];
    let end = offset.saturating_add(bytes.len() as u64);
    if bytes.is_empty() {
        return Ok(());
    }
    if end > MAX_DATA {
        return past_limit(run, "this object has more than 1 GiB of initial data".into());
    }
    if data.bytes.len() < end as usize {
        data.bytes.resize(end as usize, 0);
    }
    // Bit-fields share their bytes.
    data.bytes[offset as usize..].iter_mut().zip(bytes).for_each(|(old, new)| *old |= new);
    Ok(())
}

impl Checker<'_> {
    pub(super) fn data(&self, ty: TypeId, initializer: &Initializer, run: Run) -> Checked<Data> {
        let mut data = Data::default();
        self.fill(&mut data, 0, ty, initializer, run)?;
        Ok(data)
    }

    fn fill(&self, data: &mut Data, offset: u64, ty: TypeId, initializer: &Initializer, run: Run) -> Checked<()> {
        let types = self.types;
        let parts = match initializer {
            &Initializer::Value(expr) => return self.fill_value(data, offset, expr),
            &Initializer::Text(expr) => {
                let bytes = self.literal_bytes(expr).unwrap_or_default();
                let length = types.size(ty).map_or(bytes.len(), |size| bytes.len().min(size as usize));
                write(data, offset, &bytes[..length], run)?;
                return self.reserve_flexible(data, ty, offset + length as u64, run);
            }
            Initializer::List(parts) => parts,
        };
        if let TypeKind::Array { element, .. } | TypeKind::Vector { element, .. } | TypeKind::Complex(element) =
            *types.kind(ty)
        {
            let size = types.size(element).unwrap_or(0);
            let at = |index: u64| offset.saturating_add(index.saturating_mul(size));
            parts.iter().try_for_each(|(index, part)| self.fill(data, at(*index), element, part, run))?;
            return parts.last().map_or(Ok(()), |(last, _)| self.reserve_flexible(data, ty, at(last + 1), run));
        }
        for (index, part) in parts {
            let field = &types.fields(ty)[*index as usize];
            match (field.bit_width, part) {
                (Some(width), &Initializer::Value(expr)) => {
                    let bits = self.required_integer(expr)? as u128 & u128::MAX >> (128 - width);
                    let shift = field.first_bit();
                    write(data, offset + field.offset(), &(bits << shift).to_le_bytes(), run)?;
                    write(data, offset + field.offset() + 16, &[(bits >> 1 >> (127 - shift)) as u8], run)?;
                }
                _ => self.fill(data, offset + field.offset(), field.ty, part, run)?,
            }
        }
        Ok(())
    }

    /// Only the length of the bytes tells how long an initialized flexible array member is.
    fn reserve_flexible(&self, data: &mut Data, ty: TypeId, end: u64, run: Run) -> Checked<()> {
        if self.types.size(ty).is_none() && end > data.bytes.len() as u64 {
            write(data, end - 1, &[1], run)?;
            data.bytes[end as usize - 1] = 0;
        }
        Ok(())
    }

    fn fill_value(&self, data: &mut Data, offset: u64, expr: ExprId) -> Checked<()> {
        let (ty, run) = (self.ty(expr), self.run(expr));
        let size = self.types.size(ty).unwrap_or(0);
        let not_constant = || fault(run, "the initializer of an object of static storage must be constant");
        if !self.is_scalar(ty) {
            let object = match *self.kind(expr) {
                ExprKind::Load(object) => object,
                ExprKind::Convert(inner) => return self.fill_value(data, offset, inner),
                _ => return not_constant(),
            };
            let Some((global, start)) = self.constant_storage(object) else { return not_constant() };
            let Some(source) = &self.symbols.globals[global].0.data else { return not_constant() };
            let copied = source.relocations.iter().filter(|it| (start..start + size).contains(&it.offset));
            data.relocations.extend(copied.map(|it| Relocation { offset: it.offset - start + offset, ..*it }));
            let bytes = source.bytes.get(start as usize..).unwrap_or_default();
            return write(data, offset, &bytes[..bytes.len().min(size as usize)], run);
        }
        match self.evaluate(expr) {
            Some(Static::Bits(bits)) => write(data, offset, &bits.to_le_bytes(), run),
            Some(Static::Complex(real, imaginary)) => {
                write(data, offset, &real.to_le_bytes(), run)?;
                write(data, offset + size / 2, &imaginary.to_le_bytes(), run)
            }
            Some(Static::Address(target, addend)) => {
                data.relocations.push(Relocation {
                    offset,
                    size: size.min(self.types.target.pointer_size) as u8,
                    target,
                    addend,
                });
                Ok(())
            }
            None => not_constant(),
        }
    }
}
