//! One entry of one program: from static arguments to a version.

use std::rc::Rc;
use std::sync::Arc;

use pefacts_image::{BackendChoice, Image, StrategyChoice};
use pefacts_ir::Diagnostic;
use pefacts_ir::libc::Library;
use pefacts_specializer::{
    Annotations, Backend, Effects, Job, Mixline, Offline, Online, Parameter, Process, Residual, Strategy,
};

use crate::api::c_string;
use crate::bindings::Symbols;
use crate::cc::Cc;
use crate::code::{Adapter, Code};
use crate::hidden::Hidden;
use crate::jit::{Jit, Thunks};
use crate::memory::{Premises, Snapshot};
use crate::versions::{Version, Versions};
use crate::{Result, generic, stack};

pub struct Specializer {
    pub image: Image,
    pub argument_sizes: Vec<u64>,
    pub versions: Versions,
    library: Library,
    effects: Effects<'static>,
    strategy: Box<dyn Strategy + Sync>,
    symbols: Symbols,
    hidden: Hidden,
    thunks: Thunks,
    adapter: Option<Adapter>,
}

impl Specializer {
    pub fn new(image: Image, addresses: &[u64], adapter: Option<Adapter>) -> Result<Specializer> {
        let mut library = Library::default();
        library.add(&image.library).map_err(|error| error.message)?;
        // A specializer lasts as long as the process.
        let tables = &*Box::leak(Box::new(image.tables.unpack()?));
        let annotations = Annotations::new(&tables.facts, &tables.points_to, &tables.binding_times);
        let (of_symbols, of_thunks) = addresses.split_at(image.symbols.len());
        let size = |(_, ty)| image.program.types.size(ty).unwrap_or(0);
        let symbols = Symbols::new(&image, of_symbols);
        Ok(Specializer {
            argument_sizes: image.parameters(Parameter::Static).map(size).collect(),
            versions: Versions::default(),
            library,
            effects: Effects::new(&tables.facts, &tables.points_to, &tables.side_effects),
            strategy: match image.strategy {
                StrategyChoice::Offline => Box::new(Offline(annotations)),
                StrategyChoice::Online => Box::new(Online),
                StrategyChoice::Mixline => Box::new(Mixline(annotations)),
            },
            hidden: Hidden::new(&image.program, tables, &symbols.linked),
            symbols,
            thunks: Thunks::new(&image.thunks, of_thunks),
            adapter,
            image,
        })
    }

    /// The address of a function for these static arguments, each given by its address.
    pub fn version(&'static self, arguments: Vec<u64>) -> Result<u64> {
        // SAFETY: these are the parameters of `rts_F`, which is still running.
        let bytes = |(&address, &size)| unsafe { std::slice::from_raw_parts(address as *const u8, size as usize) };
        let values: Vec<&[u8]> = arguments.iter().zip(&self.argument_sizes).map(bytes).collect();
        let key = self.versions.has_cache().then(|| values.concat());
        if let Some(version) = key.as_ref().and_then(|key| self.versions.find(key)) {
            return Ok(self.versions.acquire(version, key));
        }
        let logs_reads = key.is_some();
        let made = stack::run(move || {
            let memory = self.snapshot(logs_reads);
            let made = self.generate(&memory, &arguments);
            let own = arguments.iter().zip(&self.argument_sizes).map(|(&address, size)| address..address + size);
            Ok((made, memory.premises(own)))
        });
        let (made, premises) = made.unwrap_or_else(|why| (Err(why), Premises::default()));
        let (code, why) = match made {
            Ok((code, notes)) => (code, notes.map(|notes| format!("partly generic: {notes}"))),
            Err(why) => (self.generic(&values)?, Some(format!("generic: {why}"))),
        };
        Ok(self.versions.acquire(Arc::new(Version { code, why: why.as_deref().map(c_string), premises }), key))
    }

    fn generic(&self, values: &[&[u8]]) -> Result<Code> {
        let residual = generic::residual(&self.image, values);
        let original = self.symbols.bind(&self.image.program, &residual)?.into_values().next();
        match original.and_then(|original| generic::jump(&self.image, values, original)) {
            Some(text) => Code::load(&text, ()),
            None => self.jit().generate(&residual),
        }
    }

    pub fn snapshot(&self, logs_reads: bool) -> Rc<Snapshot> {
        Rc::new(Snapshot::new(logs_reads, self.hidden.places()))
    }

    fn jit(&self) -> Jit<'_> {
        let Specializer { image, library, symbols, thunks, adapter, .. } = self;
        Jit { source: &image.program, library, symbols, thunks, adapter: *adapter }
    }

    /// The code, and what the evaluator noted about its budgets.
    fn generate(&self, memory: &Rc<Snapshot>, arguments: &[u64]) -> Result<(Code, Option<String>)> {
        let residual = self.residual(memory, arguments, false)?;
        if let Some(name) = generic::caller_inspector(&self.image.program, &residual) {
            return Err(format!(
                "`{name}` asks for the address or the frame of a caller, which a version would change"
            ));
        }
        let code = match &self.image.backend {
            BackendChoice::Jit => self.jit().generate(&residual)?,
            BackendChoice::Cc { compiler, flags } => {
                let (source, library, symbols) = (&self.image.program, &self.library, &self.symbols);
                Cc { compiler, flags, source, library, symbols }.generate(&residual)?
            }
        };
        let mut notes: Vec<String> = residual.notes.iter().map(|note| self.describe(note)).collect();
        if memory.has_avoided() {
            let name = self.hidden.example().map_or("errno", |it| &self.image.program.globals[it].symbol.name);
            notes
                .push(format!("a static pointer may lead to a variable such as `{name}`, so its target stays dynamic"));
        }
        Ok((code, (!notes.is_empty()).then(|| notes.join("\n"))))
    }

    pub fn residual(&self, memory: &Rc<Snapshot>, arguments: &[u64], stands_alone: bool) -> Result<Residual> {
        let process = Process { memory: memory.clone(), linked: &self.symbols.linked, arguments, stands_alone };
        let residual = pefacts_specializer::specialize(&Job {
            program: &self.image.program,
            library: &self.library,
            effects: &self.effects,
            request: &self.image.request,
            strategy: &*self.strategy,
            process: Some(&process),
        });
        match memory.refusal() {
            Some(error) => Err(format!("the system refuses `process_vm_readv`, which reads the static data: {error}")),
            None => residual.map_err(|error| self.describe(&error)),
        }
    }

    fn describe(&self, diagnostic: &Diagnostic) -> String {
        let (span, message) = (diagnostic.span, &diagnostic.message);
        match self.image.program.sources.get(span.file).filter(|_| !span.is_none()) {
            Some(file) => format!("{}:{}:{}: {message}", file.path, span.start.line, span.start.column),
            None => message.clone(),
        }
    }
}
