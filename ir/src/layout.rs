//! Places the fields of a struct or union as GCC and Clang do on System V targets.

use crate::{Field, Layout, Packing, TypeKind, Types};

/// All that decides a record's layout, apart from its fields.
#[derive(Clone, Copy, Debug, Default)]
pub struct RecordStyle {
    pub is_union: bool,
    pub packing: Packing,
    pub pragma_pack: Option<u64>,
    /// On Arm an unnamed bit-field aligns its record like a named one.
    pub unnamed_bit_fields_align: bool,
}

impl Types {
    /// Sets each field's `bit_offset`. `None` if a field is incomplete or the record is too large.
    pub fn lay_out(&self, fields: &mut [Field], style: RecordStyle) -> Option<Layout> {
        let (mut end_bits, mut record_align) = (0u64, style.packing.align.unwrap_or(1));
        for field in fields {
            let natural = self.member_layout(field)?;
            let is_packed = style.packing.is_packed || field.packing.is_packed;
            let capped = |align: u64| align.min(style.pragma_pack.unwrap_or(align));
            let wanted = field.packing.align.map(capped);
            let mut align = capped(if is_packed { 1 } else { natural.align }).max(wanted.unwrap_or(1));
            let start = if style.is_union { 0 } else { end_bits };
            let aligned = |start: u64, align: u64| start.checked_next_multiple_of(align * 8);
            field.bit_offset = match field.bit_width {
                None => aligned(start, align)?,
                Some(0) => aligned(start, natural.align.max(align))?,
                Some(width) => {
                    let start = wanted.map_or(Some(start), |wanted| aligned(start, wanted))?;
                    let straddles = start % (natural.align * 8) + u64::from(width) > natural.size * 8;
                    if style.pragma_pack.is_some() {
                        align = align.max(capped(natural.align));
                    }
                    if straddles && !is_packed && style.pragma_pack.is_none() {
                        aligned(start, natural.align)?
                    } else {
                        start
                    }
                }
            };
            let bits = field.bit_width.map_or(natural.size.checked_mul(8), |width| Some(width.into()))?;
            end_bits = end_bits.max(field.bit_offset.checked_add(bits)?);
            if field.bit_width.is_none() || field.name.is_some() || style.unnamed_bit_fields_align {
                record_align = record_align.max(align);
            }
        }
        Some(Layout { size: end_bits.div_ceil(8).next_multiple_of(record_align), align: record_align })
    }

    /// A flexible array member has its element's alignment and no size.
    pub fn member_layout(&self, field: &Field) -> Option<Layout> {
        match *self.kind(field.ty) {
            TypeKind::Array { element, length: None } => Some(Layout { size: 0, ..self.layout(element)? }),
            _ => self.layout(field.ty),
        }
    }
}
