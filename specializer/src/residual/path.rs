//! Spelling a byte offset as members and elements, so that the residual reads like its source.

use pefacts_ir::{Op, TypeId, TypeKind, Types, Value};

use super::Builder;

#[derive(Clone, Copy)]
enum Step {
    Member { record: TypeId, field: u32, ty: TypeId },
    Element { array: TypeId, index: u64, ty: TypeId },
}

/// The way from the start of an object to a part of it.
pub struct Path {
    steps: Vec<Step>,
    /// The part's type.
    pub ty: TypeId,
    /// A union's member, where the source may have used another.
    pub crosses_union: bool,
    /// A member of a packed struct.
    pub is_unaligned: bool,
}

impl Path {
    /// The outermost part of a `whole` that starts at `offset` and whose type `fits`. An address just past the end of
    /// an outermost array counts.
    pub fn find(types: &Types, whole: TypeId, offset: u64, fits: &dyn Fn(TypeId) -> bool) -> Option<Path> {
        let mut path = Path::descend(types, whole, offset, fits)?;
        path.steps.reverse();
        let align = types.layout(path.ty).map_or(1, |layout| layout.align);
        path.is_unaligned = !offset.is_multiple_of(align) || types.layout(whole).is_some_and(|it| it.align < align);
        Some(path)
    }

    fn descend(types: &Types, ty: TypeId, offset: u64, fits: &dyn Fn(TypeId) -> bool) -> Option<Path> {
        if offset == 0 && fits(ty) {
            return Some(Path { steps: Vec::new(), ty, crosses_union: false, is_unaligned: false });
        }
        match *types.kind(ty) {
            TypeKind::Array { element, length } => {
                let stride = types.size(element).filter(|&size| size > 0)?;
                let index = offset / stride;
                if length.is_some_and(|length| offset > length * stride) {
                    return None;
                }
                let mut path = Path::descend(types, element, offset % stride, fits)?;
                path.steps.push(Step::Element { array: ty, index, ty: element });
                Some(path)
            }
            TypeKind::Record(record) => types.fields(ty).iter().zip(0..).find_map(|(member, field)| {
                let within = offset.checked_sub(member.offset()).filter(|_| member.bit_width.is_none())?;
                if types.size(member.ty).is_some_and(|size| within >= size) {
                    return None;
                }
                let mut path = Path::descend(types, member.ty, within, fits)?;
                path.steps.push(Step::Member { record: ty, field, ty: member.ty });
                path.crosses_union |= types.record(record).is_union;
                Some(path)
            }),
            _ => None,
        }
    }

    /// The address of the part, given that of the whole.
    pub fn emit(&self, types: &Types, out: &mut Builder, whole: Value) -> Value {
        self.steps.iter().fold(whole, |base, step| match *step {
            Step::Member { record, field, ty } => out.emit(Op::Member { base, record, field }, types.pointer_to(ty)),
            Step::Element { array, index, ty } => {
                let index = index_constant(types, out, index as i64);
                let pointee = types.pointee(out.body.ty(base));
                // Heap memory is an array to us, but the program holds a pointer to its first element.
                let op = if pointee.is_some_and(|it| matches!(types.kind(it), TypeKind::Array { .. })) {
                    Op::Element { base, array, index }
                } else {
                    Op::Offset { base, element: ty, index }
                };
                out.emit(op, types.pointer_to(ty))
            }
        })
    }

    /// As `count` or `stack_3`, to name a variable that stands for the part.
    pub fn name(&self, types: &Types, whole: &str) -> String {
        self.steps.iter().fold(whole.to_owned(), |name, step| match *step {
            Step::Member { record, field, .. } => {
                types.fields(record)[field as usize].name.as_ref().map_or(name, ToString::to_string)
            }
            Step::Element { index, .. } => format!("{name}_{index}"),
        })
    }
}

/// An `int` if that is wide enough, so that it prints without a suffix.
pub fn index_constant(types: &Types, out: &mut Builder, index: i64) -> Value {
    match i32::try_from(index) {
        Ok(index) => out.constant((index as u32).into(), TypeId::INT),
        Err(_) if types.target.pointer_size == 4 => out.constant((index as u32).into(), TypeId::INT),
        Err(_) => out.constant((index as u64).into(), types.difference_type()),
    }
}

/// `(char *)base + bytes`.
pub fn byte_offset(types: &Types, out: &mut Builder, base: Value, bytes: i64) -> Value {
    if bytes == 0 {
        return base;
    }
    if let Op::Constant(address) = *out.body.op(base) {
        return out.constant((address as u64).wrapping_add_signed(bytes).into(), TypeId::CHAR_POINTER);
    }
    let index = index_constant(types, out, bytes);
    out.emit(Op::Offset { base, element: TypeId::CHAR, index }, TypeId::CHAR_POINTER)
}
