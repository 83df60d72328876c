//! Library functions that are an instruction or a few, as they are for a C compiler.

use cranelift_codegen::ir::condcodes::FloatCC;
use cranelift_codegen::ir::{self, BlockArg, InstBuilder};
use pefacts_ir::libc::plain_name;
use pefacts_ir::{Body, FunctionId, Op, Value};
use pefacts_specializer::Symbol;

use super::calls::direct_callee;
use super::lowering::{Frame, Held, Lowering, machine_type};

/// A copy or a fill of a known size.
pub struct Bulk {
    pub to: Value,
    from: Source,
    pub size: u64,
}

enum Source {
    Memory(Value),
    Byte(u8),
}

impl<'a> Lowering<'a, '_> {
    /// The name of a function that is the compiler's or the C library's, and not the program's own.
    fn library_name(&self, function: FunctionId) -> Option<&'a str> {
        let unit = self.unit;
        let &Symbol::Function(origin) = unit.origins.get(&Symbol::Function(function))? else { return None };
        let function = &unit.jit.source.functions[origin];
        let is_builtin = function.traits.is_builtin && function.body.is_none();
        (is_builtin || unit.jit.library.of(function).is_some()).then(|| plain_name(&function.symbol.name))
    }

    pub fn bulk(&self, body: &Body, instruction: Value) -> Option<Bulk> {
        let call = match *body.op(instruction) {
            Op::Copy { to, from, ty, is_volatile: false } => {
                return Some(Bulk { to, from: Source::Memory(from), size: self.size(ty) });
            }
            Op::Clear { to, ty } => return Some(Bulk { to, from: Source::Byte(0), size: self.size(ty) }),
            Op::Call(ref call) => call,
            _ => return None,
        };
        let &[to, second, size] = &call.arguments[..] else { return None };
        let is_pointer = |value| self.types.is_pointer(body.ty(value));
        let from = match self.library_name(direct_callee(body, instruction)?)? {
            "memcpy" | "memmove" if is_pointer(second) => Source::Memory(second),
            "memset" => Source::Byte(self.known_integer(body, second)? as u8),
            _ => return None,
        };
        Some(Bulk { to, from, size: self.known_integer(body, size)? as u64 })
            .filter(|_| is_pointer(to) && is_pointer(instruction))
    }

    /// Returns the target's address.
    pub fn expand(&mut self, frame: &Frame, bulk: Bulk) -> Held {
        let to = self.address(frame, bulk.to);
        match bulk.from {
            Source::Byte(byte) => self.fill(to, byte, bulk.size),
            Source::Memory(from) => {
                let from = self.address(frame, from);
                self.copy(to, from, bulk.size);
            }
        }
        Held::Displaced(to.0, to.1)
    }

    /// The result of a call that needs none.
    pub fn intrinsic(&mut self, frame: &Frame, instruction: Value) -> Option<ir::Value> {
        let name = self.library_name(direct_callee(frame.body, instruction)?)?;
        let Op::Call(call) = frame.body.op(instruction) else { return None };
        let &[operand] = &call.arguments[..] else { return None };
        let classes = [operand, instruction].map(|value| self.class(frame.body.ty(value)));
        let [from, to] = classes.map(machine_type);
        if classes.iter().any(|it| it.is_passed_by_address() || *it == pefacts_image::Class::Void)
            || from.is_float() != to.is_float()
        {
            return None;
        }
        let opcode = match (name, from.is_float()) {
            ("sqrt" | "sqrtf", true) if from == to => return self.square_root(frame, instruction, operand),
            ("fabs" | "fabsf", true) if from == to => ir::Opcode::Fabs,
            ("floor" | "floorf", true) if from == to => ir::Opcode::Floor,
            ("ceil" | "ceilf", true) if from == to => ir::Opcode::Ceil,
            ("trunc" | "truncf", true) if from == to => ir::Opcode::Trunc,
            ("abs" | "labs" | "llabs", false) if from == to => ir::Opcode::Iabs,
            ("htonl" | "ntohl" | "bswap32", false) if from.bits() == 32 => ir::Opcode::Bswap,
            ("htons" | "ntohs" | "bswap16", false) if from.bits() == 16 => ir::Opcode::Bswap,
            ("bswap64", false) => ir::Opcode::Bswap,
            ("popcount" | "popcountl" | "popcountll", false) => ir::Opcode::Popcnt,
            ("clz" | "clzl" | "clzll", false) => ir::Opcode::Clz,
            ("ctz" | "ctzl" | "ctzll", false) => ir::Opcode::Ctz,
            _ => return None,
        };
        let operand = self.value(frame, operand);
        let (instruction, graph) = self.builder.ins().Unary(opcode, from, operand);
        let result = graph.first_result(instruction);
        Some(self.resize(result, to, false))
    }

    /// A negative operand goes to the library after all, which sets `errno`.
    fn square_root(&mut self, frame: &Frame, instruction: Value, operand: Value) -> Option<ir::Value> {
        let Op::Call(call) = frame.body.op(instruction) else { return None };
        self.unit.bindings.get(&Symbol::Function(direct_callee(frame.body, instruction)?))?;
        let operand = self.value(frame, operand);
        let root = self.builder.ins().sqrt(operand);
        let (invalid, done) = (self.builder.create_block(), self.builder.create_block());
        let result = self.builder.append_block_param(done, self.type_of(operand));
        let is_invalid = self.builder.ins().fcmp(FloatCC::Unordered, root, root);
        self.builder.ins().brif(is_invalid, invalid, &[], done, &[BlockArg::Value(root)]);
        self.builder.set_cold_block(invalid);
        self.builder.switch_to_block(invalid);
        let called = self.call_plain(frame, call, frame.body.ty(instruction)).ok().flatten();
        self.builder.ins().jump(done, &[BlockArg::Value(called.unwrap_or(root))]);
        self.builder.switch_to_block(done);
        Some(result)
    }
}
