//! Spelling types and symbols, with a record of what the text then depends on.

use std::cell::RefCell;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::literal;
use super::names::Namespace;
use super::scope::Scope;
use super::syntax::Expr;
use crate::{FunctionId, GlobalId, Name, TypeId, TypeKind, Types};

pub type OrderedSet<T> = IndexSet<T, FxBuildHasher>;

/// What must be declared before a piece of text, in order of first use.
#[derive(Default)]
pub struct Needs {
    /// Each type, and whether it must be complete.
    pub types: OrderedSet<(TypeId, bool)>,
    pub functions: OrderedSet<FunctionId>,
    pub globals: OrderedSet<GlobalId>,
}

/// How an access departs from the rules that its type implies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Laxity {
    pub may_alias: bool,
    pub is_unaligned: bool,
}

/// A type that a function declares for itself, to make a lax access.
pub struct LaxType {
    of: (TypeId, Laxity),
    name: Name,
    pub definition: String,
}

pub struct Speller<'a> {
    pub scope: &'a Scope<'a>,
    pub types: &'a Types,
    pub needs: RefCell<Needs>,
    /// The names declared within the function being printed.
    pub names: RefCell<Namespace>,
    pub lax_types: RefCell<Vec<LaxType>>,
}

impl<'a> Speller<'a> {
    pub fn new(scope: &'a Scope) -> Speller<'a> {
        let names = RefCell::new(Namespace::within(scope.typedef_names.clone()));
        Speller { scope, types: &scope.program.types, needs: RefCell::default(), names, lax_types: RefCell::default() }
    }

    pub fn declare(&self, ty: TypeId, name: &str) -> String {
        self.needs.borrow_mut().types.insert((ty, false));
        self.scope.declare(ty, name)
    }

    pub fn need_complete(&self, ty: TypeId) {
        if self.types.is_aggregate(ty) {
            self.needs.borrow_mut().types.insert((self.types.bare(ty), true));
        }
    }

    /// Leaves an expression alone if it has that type already.
    pub fn cast(&self, expr: Expr, to: TypeId) -> Expr {
        if super::typing::is_compatible(self.types, expr.ty, to) {
            return expr;
        }
        let fits = expr.magnitude.is_some() || self.types.scalar(to).is_some_and(|it| it.is_signed());
        match literal::suffix(self.types.canonical(to)) {
            Some(suffix) if expr.takes_suffix && fits => {
                Expr { text: expr.text + suffix, ty: to, takes_suffix: false, ..expr }
            }
            _ => expr.prefix(&format!("({})", self.declare(to, "")), to),
        }
    }

    pub fn function(&self, function: FunctionId) -> Expr {
        self.needs.borrow_mut().functions.insert(function);
        let ty = self.types.pointer_to(self.scope.program.functions[function].symbol.ty);
        Expr::atom(self.scope.function_names[function].as_str(), ty)
    }

    /// The name of a variant of `ty`. A record cannot take attributes afterwards, so it becomes the member `value`.
    pub fn lax_type(&self, ty: TypeId, laxity: Laxity) -> Name {
        if let Some(known) = self.lax_types.borrow().iter().find(|it| it.of == (ty, laxity)) {
            return known.name.clone();
        }
        let prefix = if laxity.is_unaligned { "unaligned" } else { "aliasing" };
        let stem = match self.types.spelling(ty) {
            TypeKind::Pointer(_) => "pointer".to_owned(),
            _ => self.scope.declare(ty, "").replace(' ', "_"),
        };
        let name = self.names.borrow_mut().claim(&format!("{prefix}_{}", stem.trim_start_matches('_')), prefix);
        let is_wrapped = self.types.is_aggregate(ty);
        let attributes =
            [(laxity.may_alias, "may_alias"), (laxity.is_unaligned, if is_wrapped { "packed" } else { "aligned(1)" })];
        let attributes = attribute_list(attributes.iter().filter(|it| it.0).map(|it| it.1.to_owned()));
        let definition = if is_wrapped {
            self.need_complete(ty);
            format!("typedef struct {attributes}{{ {}; }} {name};", self.declare(ty, "value"))
        } else {
            format!("typedef {} {};", self.declare(ty, &name), attributes.trim_end())
        };
        self.lax_types.borrow_mut().push(LaxType { of: (ty, laxity), name: name.clone(), definition });
        name
    }
}

/// `__attribute__((...))` with a space after it, or nothing.
pub fn attribute_list(attributes: impl IntoIterator<Item = String>) -> String {
    let attributes: OrderedSet<String> = attributes.into_iter().collect();
    let attributes = Vec::from_iter(attributes).join(", ");
    if attributes.is_empty() { attributes } else { format!("__attribute__(({attributes})) ") }
}
