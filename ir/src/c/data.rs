//! Reading a typed initializer back from an object's bytes and relocations.

use super::literal::has_literal;
use super::typing::is_character;
use crate::fold::Scalar;
use crate::{Address, Data, Field, Layout, Packing, RecordDefinition, Relocation, Span, TypeId, TypeKind, Types};

#[derive(Debug)]
pub enum Initializer {
    Zero,
    Number(u128),
    Address(Relocation),
    Text(Vec<u8>),
    /// Elements, fields, or the parts of a complex number, by index. Those left out are zero.
    List(Vec<(u64, Initializer)>),
}

/// How many bytes the data spells out.
pub fn extent(data: &Data) -> u64 {
    data.relocations.last().map_or(0, |last| last.offset + u64::from(last.size)).max(data.bytes.len() as u64)
}

/// `None` if no initializer of this type gives these contents.
pub fn initializer(types: &Types, ty: TypeId, data: &Data) -> Option<Initializer> {
    let size = types.size(ty)?;
    let is_flexible = types.fields(ty).last().is_some_and(|last| types.is_open_array(last.ty));
    if extent(data) > size && !is_flexible {
        return None;
    }
    let mut reader = Reader { types, data, explained: 0, outermost: ty };
    let initializer = reader.read(ty, 0, size.max(extent(data)));
    (reader.explained == reader.content(0, extent(data))).then_some(initializer)
}

/// A union of `image`, whose type can express any data, and `value`, which has the declared type.
pub fn stand_in(types: &Types, ty: TypeId, data: &Data) -> TypeId {
    let field = |name: String, ty, offset: u64| Field {
        name: Some(name.into()),
        ty,
        bit_offset: u128::from(offset) * 8,
        bit_width: None,
        packing: Packing::default(),
    };
    let bytes = |start: u64, end: u64| {
        (start < end)
            .then(|| field(format!("bytes{start}"), types.array_of(TypeId::UNSIGNED_CHAR, Some(end - start)), start))
    };
    let (mut fields, mut end) = (Vec::new(), 0);
    for relocation in &data.relocations {
        let integers = [TypeId::SIGNED_CHAR, TypeId::SHORT, TypeId::INT, TypeId::LONG_LONG];
        let integer = integers.into_iter().find(|&it| types.size(it) == Some(relocation.size.into()));
        let ty = integer.filter(|_| matches!(relocation.target, Address::LabelDifference(..)));
        fields.extend(bytes(end, relocation.offset));
        fields.push(field(
            format!("address{}", relocation.offset),
            ty.unwrap_or(TypeId::VOID_POINTER),
            relocation.offset,
        ));
        end = relocation.offset + u64::from(relocation.size);
    }
    fields.extend(bytes(end, extent(data)));

    let record = |tag: &str, is_union: bool, fields, layout| {
        let id = types.declare_record(Some(tag.into()), is_union);
        let packing = Packing { is_packed: !is_union, align: None };
        let definition = RecordDefinition { fields, layout, packing, pragma_pack: None, span: Span::NONE };
        types.record(id).definition.get_or_init(|| definition);
        types.intern(TypeKind::Record(id))
    };
    let image = record("image", false, fields, Layout { size: extent(data), align: 1 });
    let Layout { size, align } = types.layout(ty).unwrap_or(Layout::natural(1));
    let value = if types.size(ty).is_some() && !types.is_void(ty) { ty } else { TypeId::CHAR };
    let members = vec![field("image".into(), image, 0), field("value".into(), value, 0)];
    let union =
        record("stand_in", true, members, Layout { size: size.max(extent(data)).next_multiple_of(align), align });
    types.qualified(union, crate::Qualifiers { is_atomic: false, is_restrict: false, ..types.qualifiers(ty) })
}

struct Reader<'a> {
    types: &'a Types,
    data: &'a Data,
    /// How much of the [`Reader::content`] the initializer has accounted for.
    explained: u64,
    /// Only this type's flexible array member can be initialized.
    outermost: TypeId,
}

impl Reader<'_> {
    fn bytes(&self, offset: u64, size: u64) -> &[u8] {
        let clamp = |at: u64| at.min(self.data.bytes.len() as u64) as usize;
        &self.data.bytes[clamp(offset)..clamp(offset + size)]
    }

    fn relocations(&self, offset: u64, size: u64) -> &[Relocation] {
        let before = |at: u64| self.data.relocations.partition_point(|it| it.offset < at);
        &self.data.relocations[before(offset)..before(offset + size)]
    }

    /// The number of set bits and of relocations in a range.
    fn content(&self, offset: u64, size: u64) -> u64 {
        let bits: u64 = self.bytes(offset, size).iter().map(|byte| u64::from(byte.count_ones())).sum();
        bits + self.relocations(offset, size).len() as u64
    }

    fn read(&mut self, ty: TypeId, offset: u64, size: u64) -> Initializer {
        let types = self.types;
        let is_blank = self.relocations(offset, size).is_empty() && self.bytes(offset, size).iter().all(|&it| it == 0);
        if is_blank && Some(size) == types.size(ty) {
            return Initializer::Zero;
        }
        match *types.kind(ty) {
            _ if types.is_aggregate(ty) && types.qualifiers(ty).is_atomic && !types.fields(ty).is_empty() => {
                Initializer::Zero
            }
            TypeKind::Array { element, length } => self.array(element, offset, size, length.is_none()),
            TypeKind::Vector { element, .. } => self.elements(element, offset, size, false),
            TypeKind::Complex(part) if !types.is_integer(part) => self.elements(part, offset, size, false),
            TypeKind::Record(record) if types.record(record).is_union => self.union(ty, offset, size),
            TypeKind::Record(_) => {
                let fields = (0..types.fields(ty).len()).map(|index| (index as u64, self.field(ty, index, offset)));
                Initializer::List(fields.filter(|(_, it)| !matches!(it, Initializer::Zero)).collect())
            }
            _ => self.scalar(ty, offset, size),
        }
    }

    fn scalar(&mut self, ty: TypeId, offset: u64, size: u64) -> Initializer {
        let Some(scalar) = self.types.scalar(ty) else { return Initializer::Zero };
        if let &[relocation] = self.relocations(offset, size)
            && (relocation.offset, u64::from(relocation.size)) == (offset, size)
            && !scalar.is_float()
        {
            self.explained += 1;
            return Initializer::Address(relocation);
        }
        let bits = self.bits(offset, 0, scalar.bits());
        if has_literal(scalar, bits) { self.number(bits, bits) } else { Initializer::Zero }
    }

    fn bits(&self, offset: u64, skipped: u32, width: u32) -> u128 {
        let bytes = self.bytes(offset, (skipped + width).div_ceil(8).into());
        let Some((&first, rest)) = bytes.split_first() else { return 0 };
        let high = rest.iter().rev().fold(0, |high: u128, &byte| high << 8 | u128::from(byte));
        (high << (8 - skipped) | u128::from(first >> skipped)) & u128::MAX >> (128 - width)
    }

    fn number(&mut self, stored: u128, constant: u128) -> Initializer {
        self.explained += u64::from(stored.count_ones());
        if stored == 0 { Initializer::Zero } else { Initializer::Number(constant) }
    }

    fn field(&mut self, record: TypeId, index: usize, start: u64) -> Initializer {
        let field = &self.types.fields(record)[index];
        let offset = start + field.offset();
        match (field.bit_width, self.types.scalar(field.ty), self.types.size(field.ty)) {
            (Some(width @ 1..), Some(declared), _) if field.name.is_some() => {
                let stored = self.bits(offset, field.first_bit(), width);
                let narrow = Scalar::Int { bits: width as u8, signed: declared.is_signed() };
                self.number(stored, declared.truncate(narrow.extend(stored) as u128))
            }
            (None, _, Some(size)) => self.read(field.ty, offset, size),
            (None, _, None) if record == self.outermost && offset < extent(self.data) => {
                self.read(field.ty, offset, extent(self.data) - offset)
            }
            _ => Initializer::Zero,
        }
    }

    /// The first member that accounts for everything.
    fn union(&mut self, ty: TypeId, offset: u64, size: u64) -> Initializer {
        let (before, content) = (self.explained, self.content(offset, size));
        for index in 0..self.types.fields(ty).len() {
            let member = self.field(ty, index, offset);
            if self.explained == before + content {
                return Initializer::List(vec![(index as u64, member)]);
            }
            self.explained = before;
        }
        Initializer::Zero
    }

    /// The initializer of a flexible array also gives its length.
    fn array(&mut self, element: TypeId, offset: u64, size: u64, is_flexible: bool) -> Initializer {
        let bytes = self.bytes(offset, size);
        let used = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        let is_printable = |byte: &u8| matches!(byte, b'\n' | b'\t' | b'\r' | b' '..=b'~');
        let printable = bytes[..used].iter().filter(|byte| is_printable(byte)).count();
        let is_text = match self.types.canonical(element) {
            TypeId::CHAR => printable * 3 >= used * 2,
            other => is_character(self.types, other) && printable == used && used >= 4,
        };
        if is_text && self.relocations(offset, size).is_empty() && (!is_flexible || used as u64 + 1 == size) {
            let text = bytes[..used].to_vec();
            self.explained += self.content(offset, size);
            return Initializer::Text(text);
        }
        self.elements(element, offset, size, is_flexible)
    }

    fn elements(&mut self, element: TypeId, offset: u64, size: u64, keeps_last: bool) -> Initializer {
        let Some(stride) = self.types.size(element).filter(|&stride| stride > 0) else { return Initializer::Zero };
        let count = size.min(extent(self.data).saturating_sub(offset)).div_ceil(stride);
        let elements = (0..count).map(|index| (index, self.read(element, offset + index * stride, stride)));
        let is_kept =
            |(index, it): &(u64, Initializer)| !matches!(it, Initializer::Zero) || keeps_last && index + 1 == count;
        Initializer::List(elements.filter(is_kept).collect())
    }
}
