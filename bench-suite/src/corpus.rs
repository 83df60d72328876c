//! The pinned C projects. Cargo downloads each as the crate that ships its source.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::measure::run;

const VERSION_FILE: &str = ".crate-version";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Project {
    #[serde(rename = "crate")]
    package: String,
    version: String,
    folder: String,
    pub entry: String,
    #[serde(rename = "static")]
    pub parameter: String,
    /// Glob patterns.
    units: Vec<String>,
    #[serde(default)]
    flags: Vec<String>,
    /// Files to add, by name.
    #[serde(default)]
    write: BTreeMap<String, String>,
    /// Makes a larger program of it, which is measured only on request.
    pub copies: Option<Copies>,
}

/// Each unit is there `count` times. In the further copies `prefix`, which starts every external name, has a number.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Copies {
    count: u32,
    prefix: String,
}

/// An entry of a compilation database.
#[derive(Deserialize, Serialize)]
pub struct Unit {
    pub directory: PathBuf,
    pub file: String,
    pub arguments: Vec<String>,
}

pub fn units(database: &Path) -> Result<Vec<Unit>> {
    Ok(serde_json::from_slice(&fs::read(database)?)?)
}

/// The path of a project's compilation database.
pub fn fetch(name: &str) -> Result<PathBuf> {
    let projects = projects()?;
    let known = || Vec::from_iter(projects.keys().map(String::as_str)).join(", ");
    let project =
        projects.get(name).with_context(|| format!("no project is called `{name}`; there are {}", known()))?;
    project.unpack(name, &crate::cache()).with_context(|| format!("cannot unpack {name}"))
}

pub fn projects() -> Result<BTreeMap<String, Project>> {
    toml::from_str(include_str!("../projects.toml")).context("cannot read projects.toml")
}

pub fn cargo() -> Command {
    Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()))
}

impl Project {
    /// The path of its compilation database. The source is fetched only if `cache` lacks this version.
    fn unpack(&self, name: &str, cache: &Path) -> Result<PathBuf> {
        let folder = cache.join(name);
        if !fs::read_to_string(folder.join(VERSION_FILE)).is_ok_and(|version| version == self.version) {
            eprintln!("fetching {} {}", self.package, self.version);
            fs::create_dir_all(cache)?;
            let staging = tempfile::tempdir_in(cache)?;
            let copy = staging.path().join(name);
            copy_folder(&self.download()?.join(&self.folder), &copy)?;
            fs::write(copy.join(VERSION_FILE), &self.version)?;
            if folder.exists() {
                fs::remove_dir_all(&folder)?;
            }
            fs::rename(copy, &folder)?;
        }
        for (name, text) in &self.write {
            fs::write(folder.join(name), text)?;
        }
        let mut files = BTreeSet::new();
        for pattern in &self.units {
            for path in glob::glob(&format!("{}/{pattern}", glob::Pattern::escape(&folder.to_string_lossy())))? {
                files.insert(path?.strip_prefix(&folder)?.to_string_lossy().into_owned());
            }
        }
        if let Some(Copies { count, prefix }) = &self.copies {
            for (file, number) in files.clone().iter().flat_map(|file| (1..*count).map(move |number| (file, number))) {
                let (copy, text) = (format!("{file}.{number}.c"), fs::read_to_string(folder.join(file))?);
                fs::write(folder.join(&copy), text.replace(prefix, &format!("{prefix}x{number}x")))?;
                files.insert(copy);
            }
        }
        let unit = |file: String| {
            let arguments = [&["cc".to_owned()], &self.flags[..], &["-c".to_owned(), file.clone()]].concat();
            Unit { directory: folder.clone(), file, arguments }
        };
        let database = folder.join("compile_commands.json");
        fs::write(&database, serde_json::to_string_pretty(&Vec::from_iter(files.into_iter().map(unit)))?)?;
        Ok(database)
    }

    /// Where cargo keeps the crate. Nothing of it is built or run.
    fn download(&self) -> Result<PathBuf> {
        let scratch = tempfile::tempdir()?;
        let manifest = format!(
            "[package]\nname = \"corpus\"\nedition = \"2024\"\n[workspace]\n[lib]\npath = \"lib.rs\"\n\
             [dependencies]\n{} = {{ version = \"={}\", default-features = false }}\n",
            self.package, self.version
        );
        fs::write(scratch.path().join("Cargo.toml"), manifest)?;
        fs::write(scratch.path().join("lib.rs"), "")?;
        let arguments = ["metadata", "--quiet", "--format-version=1", "--manifest-path"];
        let (_, output) = run(cargo().args(arguments).arg(scratch.path().join("Cargo.toml")))?;
        let metadata: serde_json::Value = serde_json::from_slice(&output)?;
        let package = metadata["packages"].as_array().into_iter().flatten().find(|it| it["name"] == *self.package);
        let root = package.and_then(|it| Path::new(it["manifest_path"].as_str()?).parent());
        root.map(Path::to_owned).with_context(|| format!("cargo did not fetch `{}`", self.package))
    }
}

fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from).with_context(|| format!("cannot read `{}`", from.display()))? {
        let entry = entry?;
        let target = to.join(entry.file_name());
        if entry.file_type()?.is_dir() {
            copy_folder(&entry.path(), &target)?;
        } else {
            fs::copy(entry.path(), target)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cached_project_gets_its_files_and_its_database() {
        let cache = tempfile::Builder::new().prefix("odd [name]").tempdir().unwrap();
        let lua = &projects().unwrap()["lua"];
        let folder = cache.path().join("lua");
        fs::create_dir(&folder).unwrap();
        fs::write(folder.join(VERSION_FILE), &lua.version).unwrap();
        fs::write(folder.join("lapi.c"), "").unwrap();
        let units = units(&lua.unpack("lua", cache.path()).unwrap()).unwrap();
        let commands: Vec<String> = units.iter().map(|unit| unit.arguments.join(" ")).collect();
        assert_eq!(commands, ["cc -DLUA_USE_LINUX -c lapi.c", "cc -DLUA_USE_LINUX -c main.c"]);
    }
}
