//! The other tools that do a feature's job, each timed from C source to result.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::Result;
use rayon::prelude::*;

use crate::corpus::{Unit, units};
use crate::measure::{Cost, find_program, run};

/// Coccinelle does not finish on the largest files.
const LONGEST_SECONDS: &str = "900";

pub struct Peer {
    pub name: &'static str,
    /// The feature that it is shown beside.
    pub beside: &'static str,
    /// What must be installed.
    programs: &'static [&'static str],
    /// Gets the names under which those are installed, the project's units, and an empty folder.
    job: fn(&[String], &[Unit], &Path) -> Result<Cost>,
}

pub const PEERS: &[Peer] = &[
    Peer { name: "clang-bitcode", beside: "extract", programs: &["clang"], job: bitcode },
    Peer { name: "svf", beside: "points-to", programs: &["clang", "llvm-link", "opt", "wpa"], job: svf },
    Peer { name: "jscpd", beside: "clones", programs: &["jscpd"], job: jscpd },
    Peer { name: "coccinelle", beside: "rewrite", programs: &["spatch"], job: coccinelle },
];

impl Peer {
    /// `None` if it is not installed.
    pub fn time(&self, database: &Path) -> Option<Result<Cost>> {
        let programs: Vec<String> = self.programs.iter().map(|name| find_beside_clang(name)).collect::<Option<_>>()?;
        Some(units(database).and_then(|units| (self.job)(&programs, &units, tempfile::tempdir()?.path())))
    }
}

/// LLVM's tools cannot read the bitcode of a later clang, and a distribution may hold several versions.
fn find_beside_clang(name: &str) -> Option<String> {
    let of_its_version = || {
        let (_, version) = run(Command::new(find_program("clang")?).arg("-dumpversion")).ok()?;
        find_program(&format!("{name}-{}", String::from_utf8_lossy(&version).split('.').next()?))
    };
    of_its_version().or_else(|| find_program(name))
}

fn limited(program: &str, folder: &Path) -> Command {
    let mut command = Command::new("timeout");
    command.args([LONGEST_SECONDS, program]).current_dir(folder);
    command
}

/// One command for each unit, as many at once as there are threads.
fn for_each_unit(units: &[Unit], command: impl Fn(usize, &Unit) -> Command + Sync) -> Result<Cost> {
    let start = Instant::now();
    let costs = units.iter().enumerate().par_bridge().map(|(index, unit)| Ok(run(&mut command(index, unit))?.0));
    let total = costs.collect::<Result<Vec<Cost>>>()?.into_iter().sum();
    Ok(Cost { wall_seconds: start.elapsed().as_secs_f64(), ..total })
}

fn emit_bitcode(clang: &str, flags: &[&str], units: &[Unit], scratch: &Path) -> Result<Cost> {
    for_each_unit(units, |index, unit| {
        let mut command = limited(clang, &unit.directory);
        command.args(&unit.arguments[1..]).args(["-O0", "-w", "-emit-llvm"]).args(flags);
        command.arg("-o").arg(scratch.join(format!("{index}.bc")));
        command
    })
}

/// The step that tools built on LLVM need before they can start.
fn bitcode(programs: &[String], units: &[Unit], scratch: &Path) -> Result<Cost> {
    emit_bitcode(&programs[0], &["-g"], units, scratch)
}

/// Andersen's analysis with SVF's default solver.
fn svf(programs: &[String], units: &[Unit], scratch: &Path) -> Result<Cost> {
    let modules = (0..units.len()).map(|index| format!("{index}.bc"));
    let steps = [
        emit_bitcode(&programs[0], &["-Xclang", "-disable-O0-optnone"], units, scratch)?,
        run(limited(&programs[1], scratch).args(modules).args(["-o", "linked.bc"]))?.0,
        run(limited(&programs[2], scratch).args(["-passes=mem2reg", "linked.bc", "-o", "program.bc"]))?.0,
        run(limited(&programs[3], scratch).args(["-ander", "-print-fp", "program.bc"]))?.0,
    ];
    Ok(steps.into_iter().sum())
}

/// Set to find edited copies too, and to pass over no file for its size.
fn jscpd(programs: &[String], units: &[Unit], scratch: &Path) -> Result<Cost> {
    let options = "-f c -z 100mb -m weak --no-gitignore -a -s -r json --similarity=0.6 -o .".split(' ');
    Ok(run(limited(&programs[0], scratch).args(options).args(units.iter().map(|it| it.directory.join(&it.file))))?.0)
}

fn coccinelle(programs: &[String], units: &[Unit], _: &Path) -> Result<Cost> {
    for_each_unit(units, |_, unit| {
        let mut command = limited(&programs[0], &unit.directory);
        command.args(["--very-quiet", "--sp-file"]).arg(crate::home().join("rules/idioms.cocci")).arg(&unit.file);
        command
    })
}
