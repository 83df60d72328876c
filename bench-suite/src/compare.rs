//! Holding results against a baseline.

use std::collections::{HashMap, HashSet};

use crate::peers::PEERS;
use crate::results::{BREAK_EVEN, CPU, FAILED, GENERATION, MEMORY, Row, SHARE, SPEED_UP, WALL, shown};

/// How far two runs differ on a quiet machine, beyond what the rounds of each show.
const DRIFT: f64 = 0.10;

enum Rule {
    /// A difference below `slack` is within the measure's resolution.
    LowerIsBetter {
        slack: f64,
    },
    HigherIsBetter,
    /// It follows from other figures.
    Derived,
    /// A count, which is the same on every run.
    Exact,
}

fn rule(measure: &str) -> Rule {
    match measure {
        WALL | CPU => Rule::LowerIsBetter { slack: 0.005 },
        MEMORY => Rule::LowerIsBetter { slack: 4.0 },
        GENERATION => Rule::LowerIsBetter { slack: 0.2 },
        SPEED_UP => Rule::HigherIsBetter,
        SHARE | BREAK_EVEN => Rule::Derived,
        _ => Rule::Exact,
    }
}

#[derive(Default)]
pub struct Comparison {
    pub faults: Vec<String>,
    pub improvements: Vec<String>,
    pub compared: usize,
    /// The baseline's figures of subjects and features that were not run.
    pub left_out: usize,
}

pub fn compare(baseline: &[Row], current: &[Row]) -> Comparison {
    let by_key: HashMap<_, &Row> = current.iter().map(|it| ((&it.subject, &it.feature, &*it.measure), it)).collect();
    let succeeded = current.iter().filter(|it| it.measure != FAILED);
    let succeeded: HashSet<_> = succeeded.map(|it| (&it.subject, &it.feature)).collect();
    let is_ours = |row: &&Row| !PEERS.iter().any(|peer| peer.name == row.feature);
    let mut comparison = Comparison::default();
    for row in current.iter().filter(is_ours).filter(|it| it.measure == FAILED) {
        comparison.compared += 1;
        comparison.faults.push(format!("{} on {} failed", row.feature, row.subject));
    }
    for old in baseline.iter().filter(is_ours).filter(|it| it.measure != FAILED) {
        let place = format!("{} on {}: {}", old.feature, old.subject, old.measure);
        match by_key.get(&(&old.subject, &old.feature, &*old.measure)) {
            Some(new) => comparison.judge(&place, old, new),
            None if succeeded.contains(&(&old.subject, &old.feature)) && matches!(rule(&old.measure), Rule::Exact) => {
                comparison.faults.push(format!("{place} is no longer counted"))
            }
            None => comparison.left_out += 1,
        }
    }
    comparison
}

impl Comparison {
    fn judge(&mut self, place: &str, old: &Row, new: &Row) {
        let change = format!("{place} was {} and is {}", shown(old.value), shown(new.value));
        let (ratio, slack) = match rule(&old.measure) {
            Rule::LowerIsBetter { slack } => (new.value / old.value, slack),
            Rule::HigherIsBetter => (old.value / new.value, 0.0),
            Rule::Derived => return,
            Rule::Exact => {
                self.compared += 1;
                return self.faults.extend((old.value != new.value).then_some(change));
            }
        };
        self.compared += 1;
        let allowed = DRIFT + old.noise.max(new.noise);
        if (new.value - old.value).abs() > slack && ratio.max(1.0 / ratio) > 1.0 + allowed {
            let percent = 100.0 * (new.value / old.value - 1.0);
            let line = format!("{change} ({percent:+.0}%, where noise explains {:.0}%)", 100.0 * allowed);
            if ratio > 1.0 { self.faults.push(line) } else { self.improvements.push(line) }
        }
    }
}
