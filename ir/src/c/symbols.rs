//! Declarations of functions, and declarations and definitions of globals.

use super::data::Initializer;
use super::literal::{self, Notation};
use super::place::Pointer;
use super::speller::{Speller, attribute_list};
use super::syntax::Expr;
use crate::{
    Address, Alias, BinaryOp, Block, FunctionId, GlobalId, Linkage, Name, Relocation, Symbol, TypeId, TypeKind,
};

const LINE_WIDTH: usize = 100;
/// A longer run of zero elements is skipped with a designator.
const LONGEST_GAP: u64 = 8;
const DEFAULT_PRIORITY: u16 = u16::MAX;

/// Names the labels of the function that a static local is declared in.
pub type Labels<'a> = dyn Fn(Block) -> Name + 'a;

/// Whether an attribute defines it as another name for something.
pub fn is_alias(symbol: &Symbol) -> bool {
    let names = ["alias", "ifunc", "weakref"];
    symbol.attributes.iter().any(|it| names.iter().any(|name| it.trim_start_matches('_').starts_with(name)))
}

fn attributes(symbol: &Symbol, is_defined: bool) -> impl Iterator<Item = String> {
    let weak = (symbol.linkage == Linkage::Weak).then(|| "weak".to_owned());
    let used = (symbol.is_retained && is_defined).then(|| "used".to_owned());
    let aligned = symbol.align.map(|align| format!("aligned({align})"));
    [weak, used, aligned].into_iter().flatten().chain(symbol.attributes.iter().cloned())
}

fn quoted(name: &Name) -> String {
    literal::string(name.bytes().map(u32::from))
}

fn assembly_name(name: Option<&Name>) -> String {
    name.map_or(String::new(), |name| format!(" __asm__({})", quoted(name)))
}

impl Speller<'_> {
    /// What stands before the result type.
    pub fn function_specifiers(&self, id: FunctionId) -> String {
        let function = &self.scope.program.functions[id];
        let (symbol, traits, is_defined) = (&function.symbol, function.traits, function.body.is_some());
        let run = |when: &str, priority: Option<u16>| match priority.filter(|_| is_defined)? {
            DEFAULT_PRIORITY => Some(when.to_owned()),
            priority => Some(format!("{when}({priority})")),
        };
        let own = [
            traits.never_returns.then(|| "noreturn".to_owned()),
            traits.returns_twice.then(|| "returns_twice".to_owned()),
            run("constructor", traits.constructor),
            run("destructor", traits.destructor),
        ];
        let is_static = symbol.linkage == Linkage::Internal && (is_defined || is_alias(symbol));
        let is_inline = is_static && traits.is_inline;
        // Without `inline`, which would withhold an external definition, these attributes draw a warning.
        let is_kept = |it: &String| is_inline || !it.contains("always_inline") && !it.contains("gnu_inline");
        let attributes =
            attribute_list(own.into_iter().flatten().chain(attributes(symbol, is_defined)).filter(is_kept));
        format!("{attributes}{}{}", if is_static { "static " } else { "" }, if is_inline { "inline " } else { "" })
    }

    pub fn prototype(&self, id: FunctionId) -> String {
        let symbol = &self.scope.program.functions[id].symbol;
        let declaration = self.declare(self.types.bare(symbol.ty), &self.scope.function_names[id]);
        format!("{}{declaration}{};\n", self.function_specifiers(id), assembly_name(symbol.assembly_name.as_ref()))
    }

    fn global_heading(&self, id: GlobalId, is_definition: bool) -> String {
        let (global, object) = (&self.scope.program.globals[id], &self.scope.objects[id]);
        let symbol = &global.symbol;
        let storage = match symbol.linkage {
            Linkage::Internal if object.initializer.is_some() || is_alias(symbol) => "static ",
            _ if is_definition => "",
            _ => "extern ",
        };
        if object.initializer.is_some() {
            self.need_complete(object.ty);
        }
        let attributes = attribute_list(attributes(symbol, is_definition));
        let thread = if global.is_thread_local { "__thread " } else { "" };
        format!(
            "{attributes}{storage}{thread}{}{}",
            self.declare(object.ty, &object.name),
            assembly_name(symbol.assembly_name.as_ref())
        )
    }

    pub fn alias(&self, alias: &Alias, name: &Name) -> String {
        let (scope, program) = (self.scope, self.scope.program);
        let (symbol, target, is_thread_local, never_returns) = match alias.target {
            Address::Global(id) => {
                (&program.globals[id].symbol, &scope.objects[id].name, program.globals[id].is_thread_local, false)
            }
            Address::Function(id) | Address::Label(id, _) | Address::LabelDifference(id, ..) => {
                let function = &program.functions[id];
                (&function.symbol, &scope.function_names[id], false, function.traits.never_returns)
            }
        };
        let own = [
            alias.is_weak.then(|| "weak".to_owned()),
            never_returns.then(|| "noreturn".to_owned()),
            Some(format!("alias({})", quoted(symbol.assembly_name.as_ref().unwrap_or(target)))),
        ];
        let attributes = attribute_list(own.into_iter().flatten().chain(alias.attributes.iter().cloned()));
        let thread = if is_thread_local { "__thread " } else { "" };
        let label = assembly_name(Some(&alias.name).filter(|&it| it != name));
        format!("{attributes}extern {thread}__typeof__({target}) {name}{label};\n")
    }

    pub fn global_declaration(&self, id: GlobalId) -> String {
        self.global_heading(id, false) + ";\n"
    }

    pub fn global_definition(&self, id: GlobalId, labels: &Labels) -> String {
        let object = &self.scope.objects[id];
        let heading = self.global_heading(id, true);
        match &object.initializer {
            None | Some(Initializer::Zero) => heading + ";\n",
            Some(initializer) => format!("{heading} = {};\n", self.initializer(object.ty, initializer, true, labels)),
        }
    }

    /// The fields of a struct are named, except in the rows of a table.
    fn initializer(&self, ty: TypeId, initializer: &Initializer, names_fields: bool, labels: &Labels) -> String {
        let items = match initializer {
            Initializer::Zero if self.types.is_pointer(ty) || self.types.is_integer(ty) => return "0".to_owned(),
            Initializer::Zero if self.types.scalar(ty).is_some() => return self.constant(ty, 0, Notation::Number).text,
            Initializer::Zero if matches!(self.types.kind(ty), TypeKind::Complex(_)) => return "0".to_owned(),
            Initializer::Zero => return "{}".to_owned(),
            Initializer::Number(bits) => {
                return self.constant(self.types.unqualified(ty), *bits, Notation::Number).text;
            }
            Initializer::Text(bytes) => return literal::string(bytes.iter().map(|&byte| u32::from(byte))),
            Initializer::Address(relocation) => {
                return self.relocation(self.types.unqualified(ty), relocation, labels).text;
            }
            Initializer::List(items) => items,
        };
        match *self.types.kind(ty) {
            TypeKind::Complex(part) => {
                let find = |index| items.iter().find(|it| it.0 == index).map_or(&Initializer::Zero, |it| &it.1);
                let [real, imaginary] = [0, 1].map(|index| self.initializer(part, find(index), false, labels));
                format!("__builtin_complex({real}, {imaginary})")
            }
            TypeKind::Array { element, .. } => braces(self.elements(element, items, LONGEST_GAP, labels)),
            TypeKind::Vector { element, .. } => braces(self.elements(element, items, u64::MAX, labels)),
            _ => braces(self.fields(ty, items, names_fields, labels)),
        }
    }

    fn elements(&self, ty: TypeId, items: &[(u64, Initializer)], longest_gap: u64, labels: &Labels) -> Vec<String> {
        let (mut texts, mut next) = (Vec::new(), 0);
        for (index, item) in items {
            let text = self.initializer(ty, item, false, labels);
            if index - next > longest_gap {
                texts.push(format!("[{index}] = {text}"));
            } else {
                texts.extend((next..*index).map(|_| self.initializer(ty, &Initializer::Zero, false, labels)));
                texts.push(text);
            }
            next = index + 1;
        }
        texts
    }

    fn fields(&self, ty: TypeId, items: &[(u64, Initializer)], names_fields: bool, labels: &Labels) -> Vec<String> {
        let mut next = 0;
        let texts = items.iter().map(|(index, item)| {
            let text = self.initializer(self.types.fields(ty)[*index as usize].ty, item, names_fields, labels);
            let follows = std::mem::replace(&mut next, index + 1) == *index;
            if follows && !names_fields {
                text
            } else {
                format!(".{} = {text}", self.scope.field_name(ty, *index as usize))
            }
        });
        texts.collect()
    }

    fn relocation(&self, ty: TypeId, relocation: &Relocation, labels: &Labels) -> Expr {
        let label = |block| Expr::atom(labels(block), TypeId::VOID).prefix("&&", TypeId::VOID_POINTER);
        let addend = self.constant_index(relocation.addend);
        let mut pointer = match relocation.target {
            Address::Global(global) => Pointer::To(self.global(global)),
            Address::Function(function) => Pointer::Value(self.function(function)),
            Address::Label(_, block) => Pointer::Value(label(block)),
            Address::LabelDifference(_, first, second) => {
                let difference = label(first).binary(BinaryOp::Subtract, &label(second), ty);
                return if relocation.addend == 0 {
                    difference
                } else {
                    difference.binary(BinaryOp::Add, &addend.expr, ty)
                };
            }
        };
        if relocation.addend != 0 {
            pointer = self.offset(pointer, TypeId::CHAR, addend);
        }
        if self.types.is_pointer(ty) { self.address_for(pointer, ty) } else { self.cast(self.address(pointer), ty) }
    }
}

/// On one line if that is short. Otherwise numbers fill their lines, and anything else has a line to itself.
fn braces(items: Vec<String>) -> String {
    if items.iter().map(|item| item.len() + 2).sum::<usize>() <= LINE_WIDTH - 20 {
        return format!("{{ {} }}", items.join(", "));
    }
    let fills_lines = items.iter().all(|item| !item.starts_with(['{', '.']));
    let (mut text, mut width) = ("{".to_owned(), LINE_WIDTH);
    for item in items {
        if !fills_lines || width + item.len() + 2 > LINE_WIDTH {
            text.push_str("\n   ");
            width = 3;
        }
        width += item.len() + 2;
        text.extend([" ", &item.replace('\n', "\n    "), ","]);
    }
    text + "\n}"
}
