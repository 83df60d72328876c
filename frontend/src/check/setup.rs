//! The function that gives the `--static` values to their parameters and globals.

use pefacts_ir::{Diagnostic, FunctionId, GlobalKind, Linkage, TypeId};

use super::scopes::Binding;
use super::{Checked, Checker, Fault, fault};
use crate::lex::Kind;
use crate::lex::stream::Run;
use crate::symbols::{Entity, Strength};
use crate::tree::{ExprId, ExprKind, FunctionTree, Statement, StatementKind};

impl Checker<'_> {
    /// Each assignment is the tokens `NAME = EXPR`. `None` if the entry's own definition was skipped.
    pub fn setup_function(&mut self, entry: &str, assignments: &[Run]) -> Option<Checked<(FunctionId, FunctionTree)>> {
        let Binding::Entity(entity @ Entity::Function(id), _) =
            self.file_binding(self.stream.names.get(entry.as_bytes())?)?
        else {
            return None;
        };
        self.symbols.get_mut(entity).1.is_root = true;
        let pending = *self.bodies.iter().rfind(|pending| pending.id == id)?;
        let ty = self.symbols.functions[id].0.symbol.ty;
        let setup = self.new_function(format!("{entry}_setup").into(), ty, Linkage::Internal, pending.name);
        let standing = &mut self.symbols.functions[setup].1;
        (standing.strength, standing.position) = (Strength::Strong, self.stream.end());
        let tree = self.function_tree(pending, setup, true, |this| {
            this.context.tree.locals.values_mut().for_each(|local| local.is_addressed = local.name.is_some());
            assignments.iter().map(|&run| this.static_assignment(entry, run)).collect()
        });
        Some(tree.map(|mut tree| {
            // The lengths of array parameters cannot be computed before the parameters have values.
            if let StatementKind::Block(statements) = &mut tree.body.kind {
                statements.drain(..statements.len() - assignments.len());
            }
            if let Some((first, last)) = assignments.first().zip(assignments.last()) {
                tree.body.run = Run::new(first.start, last.end);
            }
            (id, tree)
        }))
    }

    fn static_assignment(&mut self, entry: &str, run: Run) -> Checked<Statement> {
        self.require_variable(entry, run.start)?;
        let equals = self.stream.find(run, Kind::Assign).unwrap_or(run.end - 1);
        let (name, value) = (Run::new(run.start, equals), Run::new(equals + 1, run.end));
        let target = self.expression(name)?;
        if !self.is_lvalue(target) || value.is_empty() {
            return fault(run, "this should be a variable or a member of one, `=`, and an expression");
        }
        let ty = self.ty(target);
        let assignment = if self.element_of(ty).is_some() || self.stream.kind(value.start) == Kind::LeftBrace {
            let (initializer, _) = self.initializer(ty, value)?;
            self.node(ExprKind::Literal { object: target, initializer: Box::new(initializer) }, ty, run)
        } else {
            let value = self.value(value)?;
            self.require_room(target, value)?;
            self.assign(target, value, run)?
        };
        Ok(Statement { kind: StatementKind::Expression(assignment), run })
    }

    /// As with compilers' warnings, a number may change its sign, so that `-1` can stand for all bits set.
    fn require_room(&self, target: ExprId, value: ExprId) -> Checked<()> {
        let Some(number) = self.integer(value) else { return Ok(()) };
        let ty = self.ty(target);
        if !self.types.is_integer(ty) || self.types.bare(ty) == TypeId::BOOL {
            return Ok(());
        }
        let bits = self.bit_field_width(target).unwrap_or(self.bits(ty));
        if matches!(number >> (bits - 1), -1..=1) {
            return Ok(());
        }
        let message = format!("{number} does not fit in the {bits} bits of `{}`", self.text(self.run(target)));
        fault(self.run(value), message)
    }

    fn require_variable(&mut self, entry: &str, start: u32) -> Checked<()> {
        let root = (start..).find(|&at| !matches!(self.stream.kind(at), Kind::Star | Kind::LeftParen)).unwrap_or(start);
        let binding = if self.stream.kind(root) == Kind::Identifier { self.lookup(root) } else { None };
        if matches!(binding, Some(Binding::Local(_) | Binding::Entity(Entity::Global(_), _))) {
            return Ok(());
        }
        let name = self.text(Run::single(root.min(self.stream.end() - 1)));
        let parameters: Vec<&str> =
            self.context.tree.locals.values().filter_map(|local| local.name.as_deref()).collect();
        let globals = self.symbols.globals.values().filter(|(global, _)| global.kind == GlobalKind::Variable);
        let candidates = parameters.iter().copied().chain(globals.map(|(global, _)| global.symbol.name.as_str()));
        let listed = parameters.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
        let help = Diagnostic::error("")
            .suggest(&name, candidates)
            .help
            .or((!listed.is_empty()).then(|| format!("its parameters are {listed}")));
        let message = format!("`{name}` is neither a parameter of `{entry}` nor a global that its file declares");
        Err(Box::new(Fault { message, help, run: Run::single(root), is_limit: false }))
    }
}
