//! What each name means, in blocks and at file scope.

use pefacts_ir::{TypeId, TypeKind};
use rustc_hash::FxHashMap;

use super::typing::Mark;
use super::{Checked, Checker, fault, misnamed};
use crate::lex::stream::{Run, Symbol};
use crate::platform::VaList;
use crate::symbols::Entity;
use crate::tree::{LabelId, LocalId};

#[derive(Clone, Copy, Debug)]
pub(super) enum Binding {
    Typedef(TypeId),
    /// A negative value is sign-extended.
    Enumerator(i128, TypeId),
    Local(LocalId),
    /// A function or an object of static storage, with the type that it is declared with here.
    Entity(Entity, TypeId),
    /// Several functions, of which each call chooses one.
    Overloaded,
    /// Its declaration was skipped.
    Skipped,
}

/// A meaning with the depth of its scope.
type Scoped<T> = (T, u32);

/// One of C's name spaces, within a function or a prototype.
pub(super) struct Namespace<T> {
    visible: FxHashMap<Symbol, Scoped<T>>,
    /// Each declaration, with its depth and what it hides.
    hidden: Vec<(Symbol, u32, Option<Scoped<T>>)>,
}

impl<T> Default for Namespace<T> {
    fn default() -> Self {
        Namespace { visible: FxHashMap::default(), hidden: Vec::new() }
    }
}

impl<T: Copy> Namespace<T> {
    pub fn get(&self, symbol: Symbol) -> Option<T> {
        self.visible.get(&symbol).map(|&(meaning, _)| meaning)
    }

    pub fn declared_at(&self, symbol: Symbol, depth: u32) -> Option<T> {
        self.visible.get(&symbol).filter(|&&(_, at)| at == depth).map(|&(meaning, _)| meaning)
    }

    pub fn declare(&mut self, symbol: Symbol, meaning: T, depth: u32) {
        self.hidden.push((symbol, depth, self.visible.insert(symbol, (meaning, depth))));
    }

    fn leave(&mut self, depth: u32) {
        while let Some((symbol, _, previous)) = self.hidden.pop_if(|(_, at, _)| *at == depth) {
            match previous {
                Some(previous) => self.visible.insert(symbol, previous),
                None => self.visible.remove(&symbol),
            };
        }
    }
}

#[derive(Default)]
pub(super) struct Scopes {
    /// Zero at file scope.
    pub depth: u32,
    pub names: Namespace<Binding>,
    pub tags: Namespace<TypeId>,
    /// Those declared with `__label__`.
    pub labels: Namespace<LabelId>,
}

impl Scopes {
    pub fn name(&self, symbol: Symbol) -> Option<Binding> {
        self.names.get(symbol)
    }
}

impl Checker<'_> {
    pub(super) fn scoped<T>(&mut self, step: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<T> {
        self.context.scopes.depth += 1;
        let result = step(self);
        let scopes = &mut self.context.scopes;
        scopes.names.leave(scopes.depth);
        scopes.tags.leave(scopes.depth);
        scopes.labels.leave(scopes.depth);
        scopes.depth -= 1;
        result
    }

    pub(super) fn at_file_scope(&self) -> bool {
        self.context.scopes.depth == 0
    }

    /// Gives the identifier at `position` a meaning in the current scope.
    pub(super) fn bind(&mut self, position: u32, binding: Binding) -> Checked<()> {
        let (symbol, depth) = (self.stream.symbol(position), self.context.scopes.depth);
        let previous = match depth {
            0 => self.file_binding(symbol),
            _ => self.context.scopes.names.declared_at(symbol, depth),
        };
        let may_repeat = match (previous, binding) {
            (None | Some(Binding::Skipped), _) => true,
            (Some(Binding::Typedef(old)), Binding::Typedef(new)) => self.are_compatible(old, new),
            (Some(Binding::Entity(old, _)), Binding::Entity(new, _)) => old == new,
            (Some(Binding::Overloaded), Binding::Overloaded) => true,
            // C23 lets an enum be defined again.
            (Some(Binding::Enumerator(old, _)), Binding::Enumerator(new, _)) => old == new && self.stream.dialect.c23,
            _ => false,
        };
        if !may_repeat {
            return fault(Run::single(position), format!("`{}` is already declared", self.name(position)));
        }
        self.rebind(symbol, binding);
        Ok(())
    }

    pub(super) fn rebind(&mut self, symbol: Symbol, binding: Binding) {
        match self.context.scopes.depth {
            0 => self.file_scope[symbol.index()] = Some(binding),
            depth => self.context.scopes.names.declare(symbol, binding, depth),
        }
    }

    /// What the symbol means at file scope, after checking those of its declarations that are in sight.
    pub(super) fn file_binding(&mut self, symbol: Symbol) -> Option<Binding> {
        let items = self.items;
        while let Some(&index) = items.declaring(symbol).get(self.declarations_read[symbol.index()] as usize)
            && items.items[index as usize].run.start < self.context.horizon
        {
            self.declarations_read[symbol.index()] += 1;
            if !self.is_started[index as usize] {
                self.require_item(index);
            }
        }
        self.file_scope[symbol.index()]
    }

    /// Whether a top-level declaration of the identifier at `position` comes before it.
    pub(super) fn is_declared_before(&self, position: u32) -> bool {
        let first = self.items.declaring(self.stream.symbol(position)).first();
        first.is_some_and(|&index| self.items.items[index as usize].run.start < position)
    }

    pub(super) fn lookup(&mut self, position: u32) -> Option<Binding> {
        let symbol = self.stream.symbol(position);
        if let Some(binding) = self.context.scopes.name(symbol) {
            return Some(binding);
        }
        if self.is_declared_before(position) {
            return self.file_binding(symbol);
        }
        Some(match self.stream.spelling(position) {
            b"__builtin_va_list" => Binding::Typedef(self.va_list_type()),
            b"__int128_t" => Binding::Typedef(TypeId::INT128),
            b"__uint128_t" => Binding::Typedef(TypeId::UNSIGNED_INT128),
            b"bool" if self.stream.dialect.c23 => Binding::Typedef(TypeId::BOOL),
            b"false" if self.stream.dialect.c23 => Binding::Enumerator(0, TypeId::BOOL),
            b"true" if self.stream.dialect.c23 => Binding::Enumerator(1, TypeId::BOOL),
            b"nullptr" if self.stream.dialect.c23 => {
                Binding::Enumerator(0, self.marked(TypeId::VOID_POINTER, Mark::Null))
            }
            _ => return None,
        })
    }

    pub(super) fn va_list_type(&self) -> TypeId {
        match self.platform.va_list {
            VaList::Array => self.types.array_of(self.types.intern(TypeKind::VaListState), Some(1)),
            VaList::Struct => self.types.intern(TypeKind::VaListState),
            VaList::Pointer => TypeId::CHAR_POINTER,
        }
    }

    /// The fault for a name that has no usable meaning.
    pub(super) fn unknown_name<T>(&self, position: u32, binding: Option<Binding>) -> Checked<T> {
        let (name, run) = (self.name(position), Run::single(position));
        match binding {
            None => {
                let is_known = |&symbol: &Symbol| {
                    self.context.scopes.name(symbol).is_some() || !self.items.declaring(symbol).is_empty()
                };
                let known = self.stream.names.symbols().filter(is_known).map(|symbol| self.stream.names.text(symbol));
                let known = known.filter_map(|text| std::str::from_utf8(text).ok()).filter(|&other| other != name);
                // Only the first fault can become the reason for a refusal, and the search takes time.
                let is_shown =
                    self.skipped.is_empty() || self.context.function.as_ref().is_some_and(|state| state.is_setup);
                Err(misnamed(run, format!("`{name}` is not declared"), &name, known.take_while(|_| is_shown)))
            }
            Some(Binding::Skipped) => fault(run, format!("it needs `{name}`, which was skipped")),
            Some(_) => self.unexpected(position),
        }
    }
}
