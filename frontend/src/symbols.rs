//! The functions and globals of one unit, numbered within it, with what the linker needs to know of each.

use cranelift_entity::PrimaryMap;
use pefacts_ir::{Function, FunctionId, Global, GlobalId, Symbol};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Entity {
    Function(FunctionId),
    Global(GlobalId),
}

/// Of several definitions with one external name, the strongest is the program's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Strength {
    #[default]
    Declared,
    /// An inline definition, which gives no symbol to the object file.
    Inline,
    Weak,
    /// `int x;`, which links like a common symbol.
    Tentative,
    Strong,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Standing {
    pub strength: Strength,
    /// The token that names it in its definition, or else in its first declaration.
    pub position: u32,
    /// It belongs to the program even if nothing refers to it.
    pub is_root: bool,
    /// It is another name of this entity.
    pub alias_of: Option<Entity>,
}

impl Standing {
    pub fn at(position: u32) -> Standing {
        Standing { position, ..Standing::default() }
    }
}

#[derive(Default)]
pub(crate) struct Symbols {
    pub functions: PrimaryMap<FunctionId, (Function, Standing)>,
    pub globals: PrimaryMap<GlobalId, (Global, Standing)>,
}

impl Symbols {
    pub fn entities(&self) -> impl Iterator<Item = Entity> + use<> {
        self.functions.keys().map(Entity::Function).chain(self.globals.keys().map(Entity::Global))
    }

    pub fn get(&self, entity: Entity) -> (&Symbol, &Standing) {
        match entity {
            Entity::Function(id) => (&self.functions[id].0.symbol, &self.functions[id].1),
            Entity::Global(id) => (&self.globals[id].0.symbol, &self.globals[id].1),
        }
    }

    pub fn get_mut(&mut self, entity: Entity) -> (&mut Symbol, &mut Standing) {
        match entity {
            Entity::Function(id) => {
                let (function, standing) = &mut self.functions[id];
                (&mut function.symbol, standing)
            }
            Entity::Global(id) => {
                let (global, standing) = &mut self.globals[id];
                (&mut global.symbol, standing)
            }
        }
    }
}
