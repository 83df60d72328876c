//! Precompiled headers. The preprocessor cannot read one, so a unit gets the header that it was made from.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::flags::values;

/// Each header, by the path of its compiled form without the last extension.
#[derive(Default)]
pub(super) struct Precompiled(FxHashMap<PathBuf, PathBuf>);

impl Precompiled {
    /// Whether this command precompiles `file`.
    pub fn note(&mut self, words: &[String], directory: &Path, file: &Path) -> bool {
        let is_precompiled = |output: &&str| output.ends_with(".gch") || output.ends_with(".pch");
        let Some(output) = values(words, "-o").find(is_precompiled) else { return false };
        // CMake compiles an empty file, and its units name the header themselves.
        if file.extension().is_some_and(|extension| extension == "h") {
            self.0.insert(directory.join(output).with_extension(""), directory.join(file));
        }
        true
    }

    /// Meson's commands name only the compiled form: Clang's by its path, GCC's in a folder of the include path.
    pub fn include_sources(&self, words: &mut [String], directory: &Path) {
        for at in 1..words.len() {
            let name = Path::new(&words[at]);
            let header = match words[at - 1].as_str() {
                "-include-pch" => self.0.get(&directory.join(name).with_extension("")),
                "-include" => {
                    let mut folders = std::iter::once("").chain(values(words, "-I"));
                    folders.find_map(|folder| self.0.get(&directory.join(folder).join(name)))
                }
                _ => None,
            };
            if let Some(header) = header {
                (words[at - 1], words[at]) = ("-include".to_owned(), header.to_string_lossy().into_owned());
            }
        }
    }
}
