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

fn in_bits(bytes: u64) -> u128 {
    u128::from(bytes) * 8
}

impl Types {
    /// Sets each field's `bit_offset`. `None` if a field is incomplete or the record is too large.
    pub fn lay_out(&self, fields: &mut [Field], style: RecordStyle) -> Option<Layout> {
        let (mut end_bits, mut record_align) = (0u128, style.packing.align.unwrap_or(1));
        for field in fields {
            let natural = self.member_layout(field)?;
            let is_packed = style.packing.is_packed || field.packing.is_packed;
            let capped = |align: u64| align.min(style.pragma_pack.unwrap_or(align));
            let wanted = field.packing.align.map(capped);
            let mut align = capped(if is_packed { 1 } else { natural.align }).max(wanted.unwrap_or(1));
            let start = if style.is_union { 0 } else { end_bits };
            let aligned = |start: u128, align: u64| start.next_multiple_of(in_bits(align));
            field.bit_offset = match field.bit_width {
                None => aligned(start, align),
                Some(0) => aligned(start, natural.align.max(align)),
                Some(width) => {
                    let start = wanted.map_or(start, |wanted| aligned(start, wanted));
                    let straddles = start % in_bits(natural.align) + u128::from(width) > in_bits(natural.size);
                    if style.pragma_pack.is_some() {
                        align = align.max(capped(natural.align));
                    }
                    if straddles && !is_packed && style.pragma_pack.is_none() {
                        aligned(start, natural.align)
                    } else {
                        start
                    }
                }
            };
            end_bits = end_bits.max(field.bit_offset + field.bit_width.map_or(in_bits(natural.size), u128::from));
            if field.bit_width.is_none() || field.name.is_some() || style.unnamed_bit_fields_align {
                record_align = record_align.max(align);
            }
        }
        let size = i64::try_from(end_bits.next_multiple_of(in_bits(record_align)) / 8).ok()?;
        Some(Layout { size: size as u64, align: record_align })
    }

    /// A flexible array member has its element's alignment and no size.
    pub fn member_layout(&self, field: &Field) -> Option<Layout> {
        match *self.kind(field.ty) {
            TypeKind::Array { element, length: None } => Some(Layout { size: 0, ..self.layout(element)? }),
            _ => self.layout(field.ty),
        }
    }
}
