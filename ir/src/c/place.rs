//! Addresses as the lvalues that they point to: `p->f.g[i]`, with a cast only where the types ask for one.

use super::literal::Notation;
use super::speller::{Laxity, Speller};
use super::syntax::{Expr, Precedence};
use super::typing::{is_assignable, is_character, writable};
use crate::{Access, BinaryOp, GlobalId, Qualifiers, TypeId, TypeKind};

/// An lvalue.
#[derive(Clone, Debug)]
pub struct Place {
    /// Its type has the qualifiers of the object.
    pub expr: Expr,
    /// A better way to write its address than with `&`.
    address: Option<Expr>,
    /// It is `*address`.
    is_dereference: bool,
    /// The declared object that it lies in, and its offset there, if both are known.
    within: Option<(Expr, i64)>,
    /// What the compiler already allows for, from the unions and packed structs on the way to it.
    laxity: Laxity,
}

impl Place {
    pub fn declared(name: Expr) -> Place {
        Place { within: Some((name.clone(), 0)), ..Place::new(name, Laxity::default()) }
    }

    fn new(expr: Expr, laxity: Laxity) -> Place {
        Place { expr, address: None, is_dereference: false, within: None, laxity }
    }

    fn is_whole_object(&self) -> bool {
        self.within.as_ref().is_some_and(|(object, _)| object.ty == self.expr.ty)
    }
}

#[derive(Clone, Debug)]
pub enum Pointer {
    Value(Expr),
    To(Place),
    /// The start of this array.
    Decayed(Place),
    /// A byte offset in a declared object. Which part lies there depends on the type that it is used with.
    Inside {
        object: Expr,
        offset: i64,
        pointee: TypeId,
    },
}

/// What is added to a pointer.
pub struct Index {
    pub expr: Expr,
    pub constant: Option<i64>,
    /// The same index negated, if that reads better.
    pub negated: Option<Expr>,
}

impl Speller<'_> {
    pub fn global(&self, global: GlobalId) -> Place {
        let object = &self.scope.objects[global];
        self.needs.borrow_mut().globals.insert(global);
        let place = Place::declared(Expr::atom(object.name.as_str(), object.ty));
        if !object.is_stand_in {
            return place;
        }
        let value = self.member(place, 1);
        Place { laxity: value.laxity, ..Place::declared(value.expr) }
    }

    pub fn constant_index(&self, index: i64) -> Index {
        let number = |it: i64| self.constant(TypeId::LONG_LONG, u128::from(it as u64), Notation::Number);
        Index {
            expr: number(index),
            constant: Some(index),
            negated: index.checked_neg().filter(|&it| it > 0).map(number),
        }
    }

    pub fn pointee(&self, pointer: &Pointer) -> TypeId {
        match pointer {
            Pointer::Value(expr) => self.types.pointee(expr.ty).unwrap_or(TypeId::VOID),
            Pointer::To(place) => place.expr.ty,
            Pointer::Decayed(array) => self.element_type(array.expr.ty),
            Pointer::Inside { pointee, .. } => *pointee,
        }
    }

    fn element_type(&self, array: TypeId) -> TypeId {
        match *self.types.kind(array) {
            TypeKind::Array { element, .. } if self.types.qualifiers(element) == self.types.qualifiers(array) => {
                element
            }
            TypeKind::Array { element, .. } => self.types.qualified(element, self.types.qualifiers(array)),
            _ => array,
        }
    }

    fn is_same(&self, left: TypeId, right: TypeId) -> bool {
        self.types.canonical(left) == self.types.canonical(right)
    }

    /// The pointer with whatever type it comes by naturally.
    pub fn address(&self, pointer: Pointer) -> Expr {
        let ty = self.types.pointer_to(self.pointee(&pointer));
        match pointer {
            Pointer::Value(expr) => expr,
            Pointer::To(place) => place.address.unwrap_or_else(|| place.expr.prefix("&", ty)),
            Pointer::Decayed(array) => Expr { ty, ..array.expr },
            Pointer::Inside { object, offset, pointee } => {
                // A `char *` into a struct may go on to walk all of it, so it must not look like one field's.
                let is_walker =
                    is_character(self.types, pointee) && !self.is_same(self.element_type(object.ty), pointee);
                let object = Place::declared(object);
                match self.part(object.clone(), offset, pointee).filter(|_| !is_walker) {
                    Some(part) => self.address(Pointer::To(part)),
                    None => self.add(self.whole(object), TypeId::CHAR, self.constant_index(offset)).0,
                }
            }
        }
    }

    fn whole(&self, object: Place) -> Expr {
        let is_array = matches!(self.types.kind(object.expr.ty), TypeKind::Array { .. });
        self.address(if is_array { Pointer::Decayed(object) } else { Pointer::To(object) })
    }

    /// The pointer in a form that can be assigned to the pointer type `ty`.
    pub fn address_for(&self, pointer: Pointer, ty: TypeId) -> Expr {
        let wanted = self.types.pointee(ty).unwrap_or(TypeId::VOID);
        let address = match pointer {
            Pointer::To(place) if place.is_whole_object() && !self.is_same(place.expr.ty, wanted) => self.whole(place),
            Pointer::Inside { object, offset, .. } if !self.types.is_void(wanted) => {
                self.address(Pointer::Inside { object, offset, pointee: wanted })
            }
            pointer => self.address(pointer),
        };
        let is_null = address.text == "0";
        if is_null || is_assignable(self.types, address.ty, ty) { address } else { self.cast(address, ty) }
    }

    /// The object of type `ty` at this address. One that is known to hold a pointer keeps its own pointer type.
    pub fn object(&self, pointer: Pointer, ty: TypeId) -> Place {
        self.need_complete(ty);
        let found = match &pointer {
            Pointer::Value(address) => {
                let fits = self.types.pointee(address.ty).is_some_and(|it| self.is_same(it, ty));
                let address = address.clone();
                return self.dereference(if fits { address } else { self.cast(address, self.types.pointer_to(ty)) });
            }
            Pointer::To(place) | Pointer::Decayed(place) => self.part(place.clone(), 0, ty),
            Pointer::Inside { object, offset, .. } => self.part(Place::declared(object.clone()), *offset, ty),
        };
        // The memory is declared as something else, which the compiler would hold against a plain access.
        found.unwrap_or_else(|| {
            let laxity = Laxity { may_alias: true, is_unaligned: false };
            self.lax_object(self.address(pointer), self.types.unqualified(ty), Qualifiers::NONE, laxity)
        })
    }

    fn dereference(&self, address: Expr) -> Place {
        let ty = self.types.pointee(address.ty).unwrap_or(TypeId::VOID);
        let place = Place::new(address.prefix("*", ty), self.laxity_of(ty));
        Place { address: Some(address), is_dereference: true, ..place }
    }

    fn laxity_of(&self, ty: TypeId) -> Laxity {
        let mut layers = std::iter::successors(Some(ty), |&it| self.types.spelling(it).sugared());
        Laxity {
            may_alias: layers.any(|it| matches!(self.types.spelling(it), TypeKind::Typedef { may_alias: true, .. })),
            is_unaligned: self.types.layout(ty).is_some_and(|it| it.align == 1),
        }
    }

    fn lax_object(&self, address: Expr, ty: TypeId, qualifiers: Qualifiers, laxity: Laxity) -> Place {
        let qualified = self.types.qualified(ty, qualifiers);
        if laxity == Laxity::default() || is_character(self.types, ty) || self.types.size(ty).is_none() {
            return self.dereference(self.cast(address, self.types.pointer_to(qualified)));
        }
        let cast = format!("({} *)", self.lax_type(qualified, laxity));
        let address = address.prefix(&cast, self.types.pointer_to(qualified));
        let expr = if self.types.is_aggregate(ty) {
            address.postfix("->value", qualified)
        } else {
            address.prefix("*", qualified)
        };
        Place::new(expr, laxity)
    }

    /// The field or element of type `ty` at this offset, at any depth.
    fn part(&self, place: Place, offset: i64, ty: TypeId) -> Option<Place> {
        let types = self.types;
        let own = place.expr.ty;
        if offset == 0 && (self.is_same(own, ty) || types.is_pointer(own) && types.is_pointer(ty)) {
            return Some(place);
        }
        let offset = u64::try_from(offset).ok()?;
        if let TypeKind::Array { element, length } = *types.kind(own) {
            let size = types.size(element).filter(|&size| size > 0)?;
            let index = Some(offset / size).filter(|&index| length.is_none_or(|length| index < length))?;
            return self.part(self.element(place, self.constant_index(index as i64)), (offset % size) as i64, ty);
        }
        types.fields(own).iter().enumerate().find_map(|(index, field)| {
            let inner = offset.checked_sub(field.offset()).filter(|_| field.bit_width.is_none())?;
            let holds = types.size(field.ty).is_none_or(|size| inner < size);
            holds.then(|| self.part(self.member(place.clone(), index), inner as i64, ty))?
        })
    }

    pub fn member(&self, record: Place, index: usize) -> Place {
        let types = self.types;
        self.need_complete(record.expr.ty);
        let field = &types.fields(record.expr.ty)[index];
        let outer = Qualifiers { is_atomic: false, ..types.qualifiers(record.expr.ty) };
        let ty = types.qualified(writable(types, field.ty), outer);
        let name = self.scope.field_name(record.expr.ty, index);
        let expr = match record.address.filter(|_| record.is_dereference) {
            Some(address) => address.postfix(&format!("->{name}"), ty),
            None => record.expr.postfix(&format!(".{name}"), ty),
        };
        let mut laxity = record.laxity;
        if let TypeKind::Record(id) = *types.kind(record.expr.ty) {
            let record = types.record(id);
            laxity.may_alias |= record.is_union;
            laxity.is_unaligned |= field.packing.is_packed
                || record.definition.get().is_some_and(|it| it.packing.is_packed || it.pragma_pack.is_some());
        }
        let within = record.within.map(|(object, offset)| (object, offset.wrapping_add(field.offset() as i64)));
        Place { within, ..Place::new(expr, laxity) }
    }

    pub fn element(&self, array: Place, index: Index) -> Place {
        let ty = self.element_type(array.expr.ty);
        let expr = array.expr.postfix(&format!("[{}]", index.expr.text), ty);
        let address = (index.constant == Some(0)).then(|| Expr { ty: self.types.pointer_to(ty), ..array.expr });
        let within =
            array.within.zip(self.bytes(ty, &index)).map(|((object, at), more)| (object, at.wrapping_add(more)));
        Place { address, within, ..Place::new(expr, array.laxity) }
    }

    fn bytes(&self, element: TypeId, index: &Index) -> Option<i64> {
        index.constant?.checked_mul(self.types.size(element)? as i64)
    }

    /// `(element *)base + index`.
    pub fn offset(&self, base: Pointer, element: TypeId, index: Index) -> Pointer {
        let types = self.types;
        let element = if types.is_void(element) || types.signature(element).is_some() { TypeId::CHAR } else { element };
        self.need_complete(element);
        let base = match base {
            Pointer::To(array) if array.is_whole_object() && array.expr.ty != self.element_type(array.expr.ty) => {
                if self.is_same(array.expr.ty, element) {
                    Pointer::To(array)
                } else {
                    Pointer::Decayed(array)
                }
            }
            base => base,
        };
        if let Pointer::Decayed(array) = &base
            && self.is_same(self.pointee(&base), element)
        {
            let length = if let TypeKind::Array { length, .. } = *types.kind(array.expr.ty) { length } else { None };
            // Pointer arithmetic may leave an inner array, and a subscript may not.
            let stays_inside = match index.constant {
                Some(index) => u64::try_from(index).is_ok_and(|index| length.is_none_or(|length| index < length)),
                None => array.is_whole_object(),
            };
            if stays_inside {
                return Pointer::To(self.element(array.clone(), index));
            }
        }
        let within = match &base {
            Pointer::To(place) | Pointer::Decayed(place) => place.within.clone(),
            Pointer::Inside { object, offset, .. } => Some((object.clone(), *offset)),
            Pointer::Value(_) => None,
        };
        if let Some(((object, at), more)) = within.zip(self.bytes(element, &index)) {
            return Pointer::Inside { object, offset: at.wrapping_add(more), pointee: element };
        }
        let is_inner_array = matches!(base, Pointer::Decayed(_));
        let (sum, subscripted) = self.add(self.address(base), element, index);
        let place = self.dereference(sum);
        Pointer::To(if is_inner_array { place } else { Place { expr: subscripted, is_dereference: false, ..place } })
    }

    /// `base + index` and `base[index]`.
    fn add(&self, base: Expr, element: TypeId, index: Index) -> (Expr, Expr) {
        let types = self.types;
        let fits = |it| self.is_same(it, element) || is_character(types, it) && is_character(types, element);
        let base =
            if types.pointee(base.ty).is_some_and(fits) { base } else { self.cast(base, types.pointer_to(element)) };
        let subscripted = base.postfix(&format!("[{}]", index.expr.text), types.pointee(base.ty).unwrap_or(element));
        let sum = match index.negated {
            _ if index.constant == Some(0) => base,
            // clang takes `"abc" + 1` for an attempt to append.
            _ if base.precedence == Precedence::Postfix && base.text.ends_with('"') => subscripted.prefix("&", base.ty),
            Some(negated) => base.binary(BinaryOp::Subtract, &negated, base.ty),
            None => base.binary(BinaryOp::Add, &index.expr, base.ty),
        };
        (sum, subscripted)
    }

    /// The lvalue for a load or store of type `ty`.
    pub fn access(&self, pointer: Pointer, ty: TypeId, access: Access, is_store: bool) -> Expr {
        let types = self.types;
        let ty = access.bit_field.map_or(ty, |it| it.record);
        let select = |place: Place| match access.bit_field {
            Some(bit_field) => self.member(place, bit_field.field as usize),
            None => place,
        };
        let wanted = Laxity { may_alias: access.may_alias, is_unaligned: access.is_unaligned };
        let qualifiers =
            Qualifiers { is_volatile: access.is_volatile, is_atomic: access.is_atomic, ..Qualifiers::NONE };
        let is_cast = matches!(pointer, Pointer::Value(_)) && !self.is_same(self.pointee(&pointer), ty);
        let suffices = |place: &Place| {
            let has = types.qualifiers(place.expr.ty);
            let is_byte = access.bit_field.is_none() && is_character(types, ty);
            has.union(qualifiers) == has
                && !(is_store && has.is_const)
                && (is_byte
                    || place.laxity.may_alias >= wanted.may_alias && place.laxity.is_unaligned >= wanted.is_unaligned)
        };
        let is_misplaced = match &pointer {
            Pointer::To(place) | Pointer::Decayed(place) => self.part(place.clone(), 0, ty).is_none(),
            Pointer::Inside { object, offset, .. } => self.part(Place::declared(object.clone()), *offset, ty).is_none(),
            Pointer::Value(_) => false,
        };
        if !is_misplaced && (!is_cast || qualifiers == Qualifiers::NONE) {
            let place = select(self.object(pointer.clone(), ty));
            if suffices(&place) {
                return place.expr;
            }
        }
        let laxity = Laxity { may_alias: wanted.may_alias || is_misplaced, ..wanted };
        self.need_complete(ty);
        select(self.lax_object(self.address(pointer), types.unqualified(ty), qualifiers, laxity)).expr
    }
}
