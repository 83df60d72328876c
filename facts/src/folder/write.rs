//! Writing a folder so that a failure or an interruption loses nothing.
//!
//! The tables are first written to a staging folder, which then takes the place of the old one in one step. A folder
//! that must stay, as it holds other files too, gets the finished tables moved into it.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;

use pefacts_ir::Diagnostic;
use rayon::prelude::*;
use rustix::fs::{CWD, RenameFlags, renameat_with};
use tempfile::TempDir;

use super::manifest::{self, Manifest};
use super::{souffle, table_path};
use crate::{Sheet, Tables};

const STAGING_PREFIX: &str = ".pefacts-staging-";

/// Replaces what pefacts wrote to `folder` earlier, and touches no other file.
pub fn write(folder: &Path, groups: &[&dyn Tables]) -> Result<(), Diagnostic> {
    write_with(folder, groups, None)
}

/// The same, with `sheet` in the place of the groups' relation of its name.
pub fn write_with(folder: &Path, groups: &[&dyn Tables], sheet: Option<&dyn Sheet>) -> Result<(), Diagnostic> {
    let relations = groups.iter().flat_map(|group| group.relations());
    let relations: Vec<&dyn Sheet> =
        relations.map(|own| sheet.filter(|it| it.info().name == own.info().name).unwrap_or(own)).collect();
    replace(folder, &relations)
        .map_err(|error| Diagnostic::error(format!("cannot write `{}`: {error}", folder.display())))
}

fn replace(folder: &Path, relations: &[&dyn Sheet]) -> io::Result<()> {
    let folder = &fs::canonicalize(folder).or_else(|_| std::path::absolute(folder))?;
    let parent = folder.parent().unwrap_or(folder);
    let Some(present) = entries(folder)? else {
        fs::create_dir_all(parent)?;
        let staging = Staging::new(parent)?.fill(relations)?;
        return fs::rename(staging.tables(), folder);
    };

    let old = written_earlier(folder);
    let new = file_names(relations.iter().map(|relation| relation.info().name));
    if let Some(foreign) = new.iter().find(|name| present.contains(name) && !old.contains(name)) {
        return Err(io::Error::other(format!("it holds a `{}` that pefacts did not write", foreign.display())));
    }
    let is_all_ours = present.iter().all(|name| old.contains(name));
    let may_exchange = is_all_ours && std::env::current_dir().is_ok_and(|current| current != *folder);
    if let Some(beside) = may_exchange.then(|| Staging::new(parent).ok()).flatten() {
        let staging = beside.fill(relations)?;
        fs::set_permissions(staging.tables(), fs::metadata(folder)?.permissions())?;
        // This fails on a mount point, and on file systems that cannot do it.
        let is_unchanged = entries(folder)?.is_some_and(|now| now == present);
        if is_unchanged && renameat_with(CWD, staging.tables(), CWD, folder, RenameFlags::EXCHANGE).is_ok() {
            return Ok(());
        }
    }

    let staging = Staging::new(folder)?.fill(relations)?;
    // A rename that drops a large file's last link is slow, and the renames should follow each other closely.
    for name in present.iter().filter(|name| old.contains(name)) {
        let _ = fs::hard_link(folder.join(name), staging.folder.path().join(name));
    }
    for stale in present.iter().filter(|name| old.contains(name) && !new.contains(name)) {
        fs::remove_file(folder.join(stale))?;
    }
    new.iter().try_for_each(|name| fs::rename(staging.tables().join(name), folder.join(name)))
}

/// Sorted. `None` if there is no such folder.
fn entries(folder: &Path) -> io::Result<Option<Vec<OsString>>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        entries => entries?,
    };
    let mut names = entries.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
    names.sort();
    Ok(Some(names))
}

/// The manifest comes last.
fn file_names<'a>(relations: impl Iterator<Item = &'a str>) -> Vec<OsString> {
    let schemas = [souffle::FILE_NAME, manifest::FILE_NAME].map(OsString::from);
    relations.map(|name| table_path(Path::new(""), name).into()).chain(schemas).collect()
}

fn written_earlier(folder: &Path) -> Vec<OsString> {
    let manifest = fs::read(folder.join(manifest::FILE_NAME)).ok().and_then(|text| Manifest::parse(&text).ok());
    let ours = manifest.filter(|manifest| manifest.format == manifest::FORMAT_NAME);
    ours.map_or_else(Vec::new, |manifest| file_names(manifest.relations.iter().map(|relation| &*relation.name)))
}

/// A temporary folder that is locked while its process lives, so that a later run can tell that it was abandoned.
struct Staging {
    folder: TempDir,
    _lock: File,
}

impl Staging {
    fn new(parent: &Path) -> io::Result<Staging> {
        Staging::remove_abandoned(parent);
        let folder =
            tempfile::Builder::new().prefix(STAGING_PREFIX).tempdir_in(parent).map_err(|error| error.kind())?;
        let lock = File::open(folder.path())?;
        // Where there are no locks, no folder counts as abandoned.
        let _ = lock.lock();
        let staging = Staging { folder, _lock: lock };
        fs::create_dir(staging.tables())?;
        Ok(staging)
    }

    fn remove_abandoned(parent: &Path) {
        for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
            // The inner folder is made once the lock is held.
            let is_staging = entry.file_name().as_encoded_bytes().starts_with(STAGING_PREFIX.as_bytes())
                && entry.path().join("tables").is_dir();
            if is_staging && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok()) {
                let _ = fs::remove_dir_all(entry.path());
            }
        }
    }

    fn tables(&self) -> std::path::PathBuf {
        self.folder.path().join("tables")
    }

    fn fill(self, relations: &[&dyn Sheet]) -> io::Result<Staging> {
        let tables = self.tables();
        // The largest first, so that the threads finish together.
        let mut by_size = relations.to_vec();
        by_size.sort_by_key(|relation| std::cmp::Reverse(relation.row_count() * relation.info().columns.len()));
        by_size.into_iter().par_bridge().try_for_each(|relation| {
            relation.write_tsv(&mut File::create(table_path(&tables, relation.info().name))?)
        })?;
        let infos = || relations.iter().map(|relation| relation.info());
        fs::write(tables.join(souffle::FILE_NAME), souffle::text(infos()))?;
        fs::write(tables.join(manifest::FILE_NAME), manifest::text(infos()))?;
        Ok(self)
    }
}
