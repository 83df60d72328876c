//! A program whose files are being edited. It can be read again at any time, while the user's files stay as they are.

mod mirror;
mod reading;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use pefacts_ir::{Diagnostic, Failure, Linkage, Program, SourceMap};
pub use reading::{Constant, Reading};
use rustc_hash::FxHashSet;

use self::mirror::Mirror;
use crate::input::{self, Inputs, Job, canonical};
use crate::origin::Sources;
use crate::symbols::Strength;
use crate::{Options, for_each_job, link, unit};

pub struct Draft {
    options: Options,
    jobs: Vec<Job>,
    /// Only gives files the names that users see.
    names: Sources,
    base: PathBuf,
    /// Those that the compiler has passed through on its way to the user's files, as it spelled them.
    folders: Mutex<FxHashSet<PathBuf>>,
    /// Made at the first edit.
    mirror: Option<Mirror>,
}

impl Draft {
    /// Also returns warnings about inputs that were left out.
    pub fn open(options: &Options) -> Result<(Draft, Vec<Diagnostic>), Failure> {
        let Inputs { jobs, base, warnings } = input::collect(options)?;
        let names = Sources::new(&base, &options.inputs);
        let folders = jobs.iter().flat_map(|job| job.path().ancestors().map(Path::to_owned).collect::<Vec<_>>());
        let folders = Mutex::new(folders.chain(jobs.iter().map(|job| job.directory.clone())).collect());
        Ok((Draft { options: options.clone(), jobs, names, base, folders, mirror: None }, warnings))
    }

    /// The canonical path of each unit's own file.
    pub fn units(&self) -> Vec<PathBuf> {
        self.jobs.iter().map(|job| canonical(&job.path())).collect()
    }

    /// What users call the file with this canonical path.
    pub fn name(&self, path: &Path) -> String {
        self.names.name(path)
    }

    /// From now on the file with this canonical path reads as `text`.
    pub fn put(&mut self, path: &Path, text: &[u8]) -> Result<(), Diagnostic> {
        let refusal = |error| Diagnostic::error(format!("cannot write a temporary copy of the sources: {error}"));
        let mirror = match &mut self.mirror {
            Some(mirror) => mirror,
            absent => absent.insert(Mirror::new().map_err(refusal)?),
        };
        for folder in self.folders.get_mut().unwrap_or_else(PoisonError::into_inner).drain() {
            let folder = mirror.outside(&canonical(&folder));
            if folder.is_dir() {
                mirror.enter(&folder).map_err(refusal)?;
            }
        }
        mirror.put(path, text).map_err(refusal)
    }

    /// Hands each of these units to `inspect`, on the current rayon pool, and returns the results in their order.
    pub fn read<T: Send>(&self, units: &[usize], inspect: impl Fn(&Reading) -> T + Sync) -> Result<Vec<T>, Failure> {
        let (jobs, sources) = (units.iter().map(|&unit| self.job(unit)).collect::<Vec<_>>(), self.sources());
        let read = |job: &Job| {
            unit::with_tokens(job, &sources, true, |mut unit, stream| {
                self.rename(&mut unit.sources);
                let path = |name: &[u8]| self.real_path(&job.directory.join(&*String::from_utf8_lossy(name)));
                let paths = stream.files.iter().map(|file| if file.system { None } else { path(&file.name) });
                let paths = paths.collect::<Vec<_>>().into_iter().map(Option::transpose).collect::<Result<_, _>>()?;
                Ok(inspect(&Reading { unit, paths, stream }))
            })?
        };
        for_each_job(&jobs, &self.options, read).map_err(|failure| self.renamed(failure))
    }

    /// The whole program as it now stands. If several files define `main`, an edit must suit them all, so all are kept.
    pub fn link(&self) -> Result<Program, Failure> {
        let (jobs, sources) = ((0..self.jobs.len()).map(|unit| self.job(unit)).collect::<Vec<_>>(), self.sources());
        let link = || {
            let mut units = for_each_job(&jobs, &self.options, |job| unit::translate(job, &sources, None))?;
            let functions = units.iter_mut().flat_map(|unit| unit.symbols.functions.values_mut());
            let mains: Vec<_> = functions
                .filter(|(it, standing)| it.symbol.name == "main" && standing.strength == Strength::Strong)
                .collect();
            if mains.len() > 1 {
                for (main, _) in mains {
                    (main.symbol.linkage, main.symbol.is_retained) = (Linkage::Internal, true);
                }
            }
            link::link(units, None, Vec::new())
        };
        let mut program = link().map_err(|failure| self.renamed(failure))?;
        if self.mirror.is_some() {
            self.rename(Arc::make_mut(&mut program.sources));
        }
        Ok(program)
    }

    fn job(&self, unit: usize) -> Job {
        self.mirror.as_ref().map_or_else(|| self.jobs[unit].clone(), |mirror| mirror.job(&self.jobs[unit]))
    }

    /// In the mirror, files get their canonical paths for names until [`Draft::rename`].
    fn sources(&self) -> Sources {
        match self.mirror {
            Some(_) => Sources::new(Path::new("/"), &[]),
            None => Sources::new(&self.base, &self.options.inputs),
        }
    }

    /// The user's file behind a path that the compiler has read, if there is one.
    fn real_path(&self, read: &Path) -> Option<Result<PathBuf, Failure>> {
        let path = std::fs::canonicalize(read).ok().filter(|path| path.is_file())?;
        let mut folders = self.folders.lock().unwrap_or_else(PoisonError::into_inner);
        folders.extend(read.ancestors().skip(1).map(Path::to_owned));
        Some(match &self.mirror {
            Some(mirror) if mirror.has_copy_of(&path) => {
                let message = format!("cannot make the compiler read the rewritten `{}`", self.name(&path));
                let help = "include it by a relative path, or from a folder that `-I` names";
                Err(Diagnostic::error(message).help(help).into())
            }
            Some(mirror) => Ok(mirror.outside(&path)),
            None => Ok(path),
        })
    }

    fn rename(&self, sources: &mut SourceMap) {
        let Some(mirror) = &self.mirror else { return };
        for file in sources.values_mut().filter(|file| !file.path.is_empty()) {
            file.path = self.name(&mirror.outside(&Path::new("/").join(&file.path)));
        }
    }

    fn renamed(&self, mut failure: Failure) -> Failure {
        self.rename(&mut failure.sources);
        failure
    }
}
