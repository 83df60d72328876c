//! The back end that has a C compiler make a shared object of the residual, and loads it.

use std::ffi::{CStr, c_void};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

use pefacts_ir::libc::Library;
use pefacts_ir::{Block, Body, Call, GlobalKind, Op, Program, Signature, TypeId, TypeKind, ValueData, c};
use pefacts_specializer::{Backend, Residual, Symbol, number_labels_in_body};

use crate::Result;
use crate::api::c_string;
use crate::bindings::{Bindings, Symbols, exported};
use crate::code::Code;

/// Fused multiplications would round differently from the generic code's.
const FLAGS: [&str; 7] = ["-O3", "-ffp-contract=off", "-w", "-fPIC", "-fno-plt", "-shared", "-Wl,-Bsymbolic"];

pub struct Cc<'a> {
    pub compiler: &'a [String],
    /// Those of the program's own flags that change what C means.
    pub flags: &'a [String],
    pub source: &'a Program,
    pub library: &'a Library,
    pub symbols: &'a Symbols,
}

struct SharedObject(*mut c_void);

// SAFETY: the dynamic loader takes its own lock.
unsafe impl Send for SharedObject {}
unsafe impl Sync for SharedObject {}

impl Drop for SharedObject {
    fn drop(&mut self) {
        // SAFETY: the handle came from `dlopen`, and the version has been released.
        unsafe { libc::dlclose(self.0) };
    }
}

impl Backend for Cc<'_> {
    type Output = Result<Code>;

    fn generate(&self, residual: &Residual) -> Result<Code> {
        let program = self.with_addresses(residual)?;
        let failed = |error| format!("cannot write a temporary file: {error}");
        let private = fs::Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("pefacts").permissions(private).tempdir().map_err(failed)?;
        let (source, object) = (folder.path().join("residual.c"), folder.path().join("residual.so"));
        fs::write(&source, c::print(&program, &c::Options::default())).map_err(failed)?;
        self.compile(&program, folder.path(), &source, &object)?;
        load(&object, &program.functions[residual.entry].symbol.name)
    }
}

impl Cc<'_> {
    /// The program's own symbols are mostly not exported, so the residual gets their addresses as numbers.
    fn with_addresses(&self, residual: &Residual) -> Result<Program> {
        let mut program = residual.program.clone();
        let mut bindings = self.symbols.bind(self.source, residual)?;
        for (id, function) in program.functions.iter_mut().filter(|(_, function)| function.body.is_none()) {
            // Under its name the compiler knows a library function, and can expand it in place.
            let exported = exported(&function.symbol);
            if self.library.of(function).is_some()
                && exported != 0
                && bindings.get(&Symbol::Function(id)) == Some(&exported)
            {
                bindings.remove(&Symbol::Function(id));
            }
            // These are macros when glibc's headers are compiled with optimization.
            let swap = match function.symbol.name.as_str() {
                "htonl" | "ntohl" => Some("__builtin_bswap32"),
                "htons" | "ntohs" => Some("__builtin_bswap16"),
                _ => None,
            };
            if let Some(swap) = swap.filter(|_| !bindings.contains_key(&Symbol::Function(id))) {
                (function.symbol.name, function.traits.is_builtin) = (swap.into(), true);
            }
            function.symbol.attributes.clear();
        }
        for (_, global) in program.globals.iter_mut().filter(|(id, _)| bindings.contains_key(&Symbol::Global(*id))) {
            (global.data, global.kind) = (None, GlobalKind::Variable);
            global.symbol.attributes.clear();
        }
        for body in program.functions.values_mut().filter_map(|function| function.body.as_mut()) {
            number_labels_in_body(body, &residual.program.types);
            put_addresses(&residual.program, body, &bindings);
        }
        Ok(program)
    }

    fn compile(&self, program: &Program, folder: &Path, source: &Path, object: &Path) -> Result<()> {
        let chosen =
            std::env::var("PEFACTS_CC").ok().and_then(|words| shlex::split(&words)).filter(|it| !it.is_empty());
        let words = chosen.as_deref().unwrap_or(self.compiler);
        let (compiler, own_flags) = words.split_first().ok_or("no compiler is named")?;
        // The instruction set decides how a large vector is passed, and the rest of the program has chosen its own.
        let has_vectors = program.types.spellings().any(|kind| matches!(kind, TypeKind::Vector { .. }));
        let output = Command::new(compiler)
            .args(FLAGS)
            .args((!has_vectors).then_some("-march=native"))
            .args(self.flags)
            .args(own_flags)
            .args([source, "-o".as_ref(), object, "-lm".as_ref()])
            .env("TMPDIR", folder)
            .stdin(Stdio::null())
            .output();
        match output {
            Ok(output) if output.status.success() => Ok(()),
            Ok(output) => Err(format!(
                "`{compiler}` failed ({}): {}",
                output.status,
                String::from_utf8_lossy(&output.stderr).trim_end()
            )),
            // A program that ignores SIGCHLD cannot learn how its child ended. Loading the object will tell.
            Err(error) if error.raw_os_error() == Some(libc::ECHILD) => Ok(()),
            Err(error) => Err(format!("cannot run `{compiler}`: {error}")),
        }
    }
}

fn put_addresses(program: &Program, body: &mut Body, bindings: &Bindings) {
    let finder =
        Signature { result: TypeId::VOID_POINTER, parameters: Vec::new(), is_variadic: false, has_prototype: true };
    let signature = program.types.intern(TypeKind::Function(finder));
    for value in body.values.keys() {
        let symbol = match *body.op(value) {
            Op::FunctionAddress(function) => Symbol::Function(function),
            Op::GlobalAddress(global) => Symbol::Global(global),
            _ => continue,
        };
        let Some(&address) = bindings.get(&symbol) else { continue };
        body.values[value].op = Op::Constant(address.into());
        if symbol.global().is_some_and(|global| program.globals[global].is_thread_local) {
            let callee =
                body.values.push(ValueData { ty: program.types.pointer_to(signature), ..body.values[value].clone() });
            body.values[value].op = Op::Call(Box::new(Call { callee, signature, arguments: Vec::new() }));
            body.values[value].ty = TypeId::VOID_POINTER;
            body.blocks[Block::ENTRY].instructions.insert(0, value);
        }
    }
}

fn load(object: &Path, entry: &str) -> Result<Code> {
    let path = std::ffi::CString::new(object.as_os_str().as_encoded_bytes()).map_err(|error| error.to_string())?;
    // SAFETY: the object has no constructors, and `dlerror` has a message after a call has failed.
    unsafe {
        let handle = libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL);
        if handle.is_null() {
            return Err(format!(
                "cannot load the compiled residual: {}",
                CStr::from_ptr(libc::dlerror()).to_string_lossy()
            ));
        }
        let object = SharedObject(handle);
        match libc::dlsym(handle, c_string(entry).as_ptr()) as u64 {
            0 => Err(format!("the compiled residual does not export `{entry}`")),
            address => Ok(Code::new(address, object)),
        }
    }
}
