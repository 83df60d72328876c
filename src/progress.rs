//! A progress bar on standard error. It appears only on a terminal, and only once a command has taken a second.

use std::io::{self, IsTerminal};
use std::sync::OnceLock;
use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

const DELAY: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(100);

static BAR: OnceLock<ProgressBar> = OnceLock::new();

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the templates are valid").progress_chars("=> ")
}

fn spinner() -> ProgressStyle {
    style("{spinner} {msg} {elapsed}")
}

/// `activity` is what the command does once it has read its units.
pub fn start(activity: &'static str) {
    if !io::stderr().is_terminal() {
        return;
    }
    let bar = BAR.get_or_init(|| ProgressBar::hidden().with_style(spinner()).with_message(activity));
    thread::spawn(|| {
        thread::sleep(DELAY);
        bar.set_draw_target(ProgressDrawTarget::stderr());
        while !bar.is_finished() {
            bar.tick();
            thread::sleep(TICK);
        }
    });
}

pub fn count_units(done: usize, total: usize) {
    let Some(bar) = BAR.get() else { return };
    bar.set_style(if done < total { style("{spinner} reading C [{bar:30}] {pos}/{len} {elapsed}") } else { spinner() });
    bar.set_length(total as u64);
    bar.set_position(done as u64);
}

/// Keeps the bar out of the way of what `print` writes to the terminal.
pub fn suspend<T>(print: impl FnOnce() -> T) -> T {
    match BAR.get() {
        Some(bar) => bar.suspend(print),
        None => print(),
    }
}

/// Removes the bar for good.
pub fn finish() {
    BAR.get().into_iter().for_each(ProgressBar::finish_and_clear);
}
