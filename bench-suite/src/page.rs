//! The results as one page of bar charts.

use std::fmt::Write;

use crate::features::FEATURES;
use crate::peers::PEERS;
use crate::results::{FAILED, Row, shown};

const HEAD: &str = r#"<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>pefacts benchmarks</title>
<style>
:root { color-scheme: light dark; font: 14px system-ui, sans-serif }
body { max-width: 80em; margin: 2em auto; padding: 0 1em }
section { display: flex; flex-wrap: wrap; gap: 1em 3em; align-items: start }
table { width: 24em; border-spacing: 0 2px }
caption { text-align: left; font-weight: bold }
th { text-align: left; font-weight: normal; white-space: nowrap; padding-right: .6em }
td:nth-child(2) { width: 60% }
td:last-child { text-align: right; white-space: nowrap; padding-left: .6em; font-variant-numeric: tabular-nums }
td div { height: 1em; min-width: 1px; background: #1e88e5 }
.peer div { background: #9e9e9e }
</style>
<h1>pefacts benchmarks</h1>
<p>Each figure is the best of its rounds. Grey bars are peers.</p>
"#;

pub fn render(rows: &[Row]) -> String {
    let mut page = HEAD.to_owned();
    for feature in FEATURES {
        let is_its =
            |name: &str| name == feature.name || PEERS.iter().any(|it| (it.name, it.beside) == (name, feature.name));
        let mut rest: Vec<&Row> = rows.iter().filter(|row| is_its(&row.feature)).collect();
        if rest.is_empty() {
            continue;
        }
        let _ = writeln!(page, "<h2>{}</h2><p><code>pefacts {}</code></p><section>", feature.name, feature.command);
        while let Some(measure) = rest.first().map(|row| row.measure.as_str()) {
            chart(&mut page, measure, feature.name, &Vec::from_iter(rest.extract_if(.., |row| row.measure == measure)));
        }
        page.push_str("</section>\n");
    }
    page
}

fn chart(page: &mut String, measure: &str, feature: &str, rows: &[&Row]) {
    let largest = rows.iter().map(|row| row.value).fold(f64::MIN_POSITIVE, f64::max);
    let _ = writeln!(page, "<table><caption>{measure}</caption>");
    for row in rows {
        let subject = row.subject.replace('&', "&amp;").replace('<', "&lt;");
        let (class, label) =
            if row.feature == feature { ("own", subject) } else { ("peer", format!("{subject}, {}", row.feature)) };
        let _ = write!(page, "<tr class={class}><th>{label}");
        if measure != FAILED {
            let (width, noise) = (100.0 * row.value / largest, 100.0 * row.noise);
            let _ = writeln!(
                page,
                "<td><div style='width:{width:.1}%'></div><td title='noise {noise:.0}%'>{}",
                shown(row.value)
            );
        }
    }
    page.push_str("</table>\n");
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::{CPU, Figure};

    #[test]
    fn a_peer_shares_the_chart_of_its_feature() {
        let rows = [("points-to", 1.0), ("svf", 4.0)].map(|(name, time)| Figure::exact(time).row("<a>", name, CPU));
        let page = render(&rows);
        assert_eq!(page.matches("<table>").count(), 1);
        assert!(page.contains("<tr class=own><th>&lt;a><td><div style='width:25.0%'>"), "{page}");
        assert!(page.contains("<tr class=peer><th>&lt;a>, svf<td><div style='width:100.0%'>"), "{page}");
    }
}
