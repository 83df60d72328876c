//! `--bta --html` in a browser.

use serde_json::json;

use crate::browser;
use crate::support::Scratch;

const SOURCE: &str = r#"int kept;
static int twice(int v) { return v * 2; }

int page(int s, int d)
{
    const char *text = "</script><img src=x onerror='document.title = 1'> <!-- &amp; é";
    int early = twice(s);

    kept = early;
    return text[d] + twice(d);
}
"#;

const STEPS: &str = r##"
const look = time => {
  const style = getComputedStyle(all(`#source .${time}`)[0]);
  return [style.fontWeight, style.fontStyle, style.borderBottomStyle].join();
};
Object.assign(seen, { title: document.title, images: all("img").length, lines: texts(".line") });
seen.looks = new Set(["s", "d", "b"].map(look)).size;
seen.tree = texts(".node .name");
seen.shares = texts(".node .share").slice(1);
all(".node .name")[2].click();
seen.signature = texts("#signature");
all("#source .d").find(it => it.textContent.includes("*")).click();
seen.question = texts("#question");
seen.steps = all("#steps li").map(step => step.innerText.split(/\n+/));
all("#filter")[0].value = "TWI";
all("#filter")[0].dispatchEvent(new Event("input"));
seen.found = texts(".node .name");
"##;

#[test]
fn the_page_shows_the_source_as_text_and_explains_a_click() {
    let scratch = Scratch::new();
    scratch.write("page.c", SOURCE);
    scratch
        .pefacts(&["analyze", "page.c", "--bta", "--entry", "page", "--static", "s", "--html", "page.html"])
        .success();
    let seen = browser::drive(&scratch, "page.html", STEPS);
    let helper = "static int twice(int v) { return v * 2; }";
    let wanted = json!({
        "title": "Binding times of page",
        "images": 0,
        "lines": SOURCE.lines().skip(3).collect::<Vec<_>>(),
        "looks": 3,
        "tree": ["page 0", "twice 1", "twice 2"],
        "shares": ["100%", "0%"],
        "signature": ["twice(dynamic v)"],
        "question": ["Why v * 2 is dynamic"],
        "steps": [
            ["d is a dynamic parameter of page", "page.c:4", "int page(int s, int d)"],
            ["it is passed to twice as v", "page.c:2", helper],
            ["v * 2 is computed from it", "page.c:2", helper],
        ],
        "found": ["twice 1", "twice 2"],
    });
    assert_eq!(seen, wanted);
}
