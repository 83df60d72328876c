//! A function in front of the specialized entry. It sets the static environment, tests at run time what the
//! specialized code relies on, and runs the generic code if a test fails.

mod guard;

use pefacts_ir::{
    Block, Call, CompareOp, Data, Diagnostic, Edge, Function, FunctionId, FunctionTraits, GlobalKind, Linkage, Op,
    Qualifiers, Signature, Span, Symbol, Terminator, TypeId, TypeKind, Value,
};

use super::Evaluator;
use super::setup::Given;
use crate::residual::Builder;
use crate::{Assumption, Parameter, StaticFile};

impl Evaluator<'_> {
    /// Returns the function that callers get, which is `specialized` itself if it needs nothing in front.
    pub(super) fn add_door(&mut self, specialized: FunctionId, given: &[Given]) -> Result<FunctionId, Diagnostic> {
        let (request, entry) = (self.request, self.request.entry);
        let has_tests = request.is_guarded || !self.files_read.is_empty();
        if !has_tests && request.world.environment.is_empty() {
            return Ok(specialized);
        }
        if self.is_variadic(entry) {
            return Err(Diagnostic::error("a guard cannot pass on the arguments in place of `...`").at(self
                .program
                .functions[entry]
                .symbol
                .span));
        }
        let inner = &mut self.additions.function_mut(specialized).symbol;
        (inner.name, inner.linkage) = (format!("{}_body", request.name).into(), Linkage::Internal);
        let inner_type = inner.ty;

        (self.out, self.memory) = (Builder::new(), Default::default());
        let is_passed = |position: usize| request.parameters[position] != Parameter::Static;
        let received: Vec<Option<Value>> = (0..given.len())
            .map(|position| (request.is_guarded || is_passed(position)).then(|| self.receive_argument(entry, position)))
            .collect();
        let door = self.declare(entry, request.name.clone(), Linkage::External);
        let fallback = self.out.new_block();

        self.set_environment();
        for file in std::mem::take(&mut self.files_read) {
            self.require_unchanged(&request.world.files[file], fallback);
        }
        if request.is_guarded {
            self.guard(given, &received, fallback)?;
        }
        let arguments = received.iter().enumerate().filter(|&(position, _)| is_passed(position));
        self.return_call(specialized, inner_type, arguments.filter_map(|(_, &value)| value).collect());

        if has_tests {
            self.out.block = fallback;
            let mut arguments = self.entry_arguments(given, &received, true);
            self.extend_command_line(&mut arguments);
            self.call_generic_entry(arguments);
            self.finish_door_path();
        }
        self.additions.define(door, std::mem::take(&mut self.out.body));
        Ok(door)
    }

    fn return_call(&mut self, function: FunctionId, signature: TypeId, arguments: Vec<Value>) {
        let callee = self.out.emit(Op::FunctionAddress(function), self.types.pointer_to(signature));
        self.out.emit(Op::Call(Box::new(Call { callee, signature, arguments })), self.result_type(self.request.entry));
        self.finish_door_path();
    }

    /// Returns the result of the call that was just made.
    fn finish_door_path(&mut self) {
        let call = self.out.body.blocks[self.out.block].instructions.last().copied();
        self.out.terminate(Terminator::Return(call.filter(|&call| !self.types.is_void(self.out.body.ty(call)))));
    }

    /// Goes on if the comparison holds, and else to `fallback`.
    fn require(&mut self, op: CompareOp, left: Value, right: Value, fallback: Block) {
        let (condition, next) = (self.out.emit(Op::Compare(op, left, right), TypeId::INT), self.out.new_block());
        let edges = [Edge::to(next), Edge::to(fallback)];
        self.out.terminate(Terminator::Branch { condition, edges, expected: None });
        self.out.block = next;
    }

    fn require_constant(&mut self, op: CompareOp, value: Value, bits: u128, fallback: Block) {
        let constant = self.out.constant(bits, self.out.body.ty(value));
        self.require(op, value, constant, fallback);
    }

    /// Calls a function of the C library. If the program does not declare it, the arguments' types give its own.
    pub(super) fn call_library(&mut self, name: &str, result: TypeId, arguments: Vec<Value>) -> Value {
        let parameters = arguments.iter().map(|&argument| self.out.body.ty(argument)).collect();
        let own = Signature { result, parameters, is_variadic: false, has_prototype: true };
        let own = self.types.intern(TypeKind::Function(own));
        let is_named = |it: &Function| it.symbol.name == name && it.symbol.linkage != Linkage::Internal;
        let declared = self.program.functions.iter().find(|(_, it)| is_named(it)).map(|(id, it)| (id, it.symbol.ty));
        let (function, ty) = declared.unwrap_or_else(|| {
            let symbol = Symbol::new(name.into(), own, Linkage::External, Span::NONE);
            let function = Function { symbol, body: None, traits: FunctionTraits::default(), extent: Span::NONE };
            (self.additions.find_function(name).unwrap_or_else(|| self.additions.add_function(function)), own)
        });
        let fits = |declared: &Signature| {
            let is_alike = |left, right| {
                self.types.is_pointer(left) && self.types.is_pointer(right)
                    || self.types.canonical(left) == self.types.canonical(right)
            };
            declared.parameters.len() == arguments.len()
                && is_alike(declared.result, result)
                && declared.parameters.iter().zip(&arguments).all(|(&ty, &it)| is_alike(ty, self.out.body.ty(it)))
        };
        let signature = if self.types.signature(ty).is_some_and(fits) { ty } else { own };
        let result = self.types.signature(signature).map_or(result, |signature| signature.result);
        let callee = self.out.emit(Op::FunctionAddress(function), self.types.pointer_to(ty));
        self.out.emit(Op::Call(Box::new(Call { callee, signature, arguments })), result)
    }

    pub(super) fn read_only(&mut self, pointer: Value, pointee: TypeId) -> Value {
        self.out.emit(Op::Convert(pointer), self.types.pointer_to(self.types.qualified(pointee, Qualifiers::CONST)))
    }

    /// A `const char *` to these bytes and a final zero.
    pub(super) fn literal(&mut self, bytes: &[u8]) -> Value {
        let ty = self.types.array_of(TypeId::CHAR, Some(bytes.len() as u64 + 1));
        let global =
            self.additions.add_global("text".into(), ty, None, Data { bytes: bytes.to_vec(), relocations: Vec::new() });
        self.additions.global_mut(global).kind = GlobalKind::StringLiteral;
        let address = self.out.emit(Op::GlobalAddress(global), self.types.pointer_to(ty));
        self.read_only(address, TypeId::CHAR)
    }

    /// For the code that still asks at run time: generic functions, the C library and child processes.
    fn set_environment(&mut self) {
        for (name, value) in &self.request.world.environment {
            let name = self.literal(name);
            match value {
                Some(value) => {
                    let arguments = vec![name, self.literal(value), self.out.constant(1, TypeId::INT)];
                    self.call_library("setenv", TypeId::INT, arguments)
                }
                None => self.call_library("unsetenv", TypeId::INT, vec![name]),
            };
        }
    }

    fn require_unchanged(&mut self, file: &StaticFile, fallback: Block) {
        let (types, size) = (self.types, file.contents.len() as u128);
        let arguments = vec![self.literal(&file.path), self.literal(b"rb")];
        let stream = self.call_library("fopen", TypeId::VOID_POINTER, arguments);
        self.require_constant(CompareOp::NotEqual, stream, 0, fallback);

        // One byte more shows a file that has grown.
        let ty = types.array_of(TypeId::CHAR, Some(size as u64 + 1));
        let buffer = self.additions.add_global("file_now".into(), ty, None, Data::default());
        let buffer = self.out.emit(Op::GlobalAddress(buffer), types.pointer_to(ty));
        let [one, room, expected] = [1, size + 1, size].map(|number| self.out.constant(number, types.size_type()));
        let arguments = vec![self.convert_residual(buffer, TypeId::VOID_POINTER), one, room, stream];
        let count = self.call_library("fread", types.size_type(), arguments);
        self.call_library("fclose", TypeId::INT, vec![stream]);
        self.require(CompareOp::Equal, count, expected, fallback);

        let contents = self.literal(&file.contents);
        let arguments = vec![self.read_only(buffer, TypeId::VOID), self.read_only(contents, TypeId::VOID), expected];
        let order = self.call_library("memcmp", TypeId::INT, arguments);
        self.require_constant(CompareOp::Equal, order, 0, fallback);
        self.assumptions.insert(Assumption::FileIsUnchanged(String::from_utf8_lossy(&file.path).into()));
    }
}
