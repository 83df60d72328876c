//! A view of the file system in which some files have other contents. GCC has no option for that.
//!
//! A temporary folder stands for `/`. The folders that lead to an edited file are real, and all else in them is a
//! symbolic link, so that every `#include` finds what it found before.

use std::io::{self, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, iter};

use rustc_hash::FxHashSet;
use tempfile::TempDir;

use crate::input::{Job, canonical};

/// Flags that take a path in the same word or the next.
const PATH_FLAGS: &[&str] = &["-I", "-iquote", "-isystem", "-idirafter", "-include", "-imacros"];

pub(super) struct Mirror {
    /// Removing it follows no link.
    _folder: TempDir,
    root: PathBuf,
    /// By their paths outside.
    real_folders: FxHashSet<PathBuf>,
    copies: FxHashSet<PathBuf>,
}

impl Mirror {
    pub fn new() -> io::Result<Mirror> {
        let folder = tempfile::Builder::new().prefix("pefacts").tempdir()?;
        let root = fs::canonicalize(&folder)?.join("root");
        Ok(Mirror { _folder: folder, root, real_folders: FxHashSet::default(), copies: FxHashSet::default() })
    }

    pub fn inside(&self, path: &Path) -> PathBuf {
        self.root.join(path.strip_prefix("/").unwrap_or(path))
    }

    pub fn outside(&self, path: &Path) -> PathBuf {
        Path::new("/").join(path.strip_prefix(&self.root).unwrap_or(path))
    }

    pub fn has_copy_of(&self, path: &Path) -> bool {
        self.copies.contains(path)
    }

    /// Makes the folder with this canonical path real, so that `..` from there stays within the mirror.
    pub fn enter(&mut self, folder: &Path) -> io::Result<()> {
        for folder in folder.ancestors().collect::<Vec<_>>().into_iter().rev() {
            if self.real_folders.insert(folder.to_owned()) {
                self.make_real(folder)?;
            }
        }
        Ok(())
    }

    pub fn put(&mut self, path: &Path, text: &[u8]) -> io::Result<()> {
        self.enter(path.parent().unwrap_or(path))?;
        self.copies.insert(path.to_owned());
        // Only a new file is written, so nothing can go through a link to the user's own.
        unlink(&self.inside(path))?;
        fs::File::create_new(self.inside(path))?.write_all(text)
    }

    fn make_real(&self, folder: &Path) -> io::Result<()> {
        let inside: PathBuf = self.inside(folder).components().collect();
        unlink(&inside)?;
        fs::create_dir(&inside)?;
        // A folder that cannot be listed may still be passed through.
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
            let target = if is_link { self.inside(&canonical(&entry.path())) } else { entry.path() };
            symlink(target, inside.join(entry.file_name()))?;
        }
        Ok(())
    }

    /// The same compilation, within the mirror.
    pub fn job(&self, job: &Job) -> Job {
        let moved = |path: &str| self.inside(&canonical(&job.directory.join(path))).to_string_lossy().into_owned();
        let previous = iter::once("").chain(job.flags.iter().map(String::as_str));
        let flags = iter::zip(previous, &job.flags).map(|(previous, flag)| {
            let joined = PATH_FLAGS.iter().find_map(|name| Some((*name, flag.strip_prefix(name)?)));
            match joined.or(PATH_FLAGS.contains(&previous).then_some(("", flag))) {
                Some((name, path)) if !path.is_empty() && job.directory.join(path).exists() => {
                    format!("{name}{}", moved(path))
                }
                _ => flag.clone(),
            }
        });
        let path = job.path();
        let folder = canonical(path.parent().unwrap_or(&path));
        Job {
            file: self.inside(&folder.join(path.file_name().unwrap_or_default())),
            directory: self.inside(&canonical(&job.directory)),
            flags: flags.collect(),
            ..job.clone()
        }
    }
}

fn unlink(path: &Path) -> io::Result<()> {
    fs::remove_file(path).or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
