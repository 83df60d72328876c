//! `--clones --html` in a browser.

use serde_json::json;

use super::checksum;
use crate::browser;
use crate::support::Scratch;

const STEPS: &str = r##"
const [left, right] = all(".members section").map(it => it.getBoundingClientRect());
seen.isSideBySide = left.top === right.top && left.right <= right.left;
Object.assign(seen, { images: all("img").length, names: texts("section mark.name"), edits: texts("section mark.edit") });
seen.shown = ["exact", "edited"].map(type => (all(`#${type}`)[0].click(), all("details")[0].checkVisibility()));
"##;

#[test]
fn the_page_shows_members_side_by_side_and_filters_by_type() {
    let scratch = Scratch::new();
    scratch.write("a.c", checksum("one"));
    scratch.write("b.c", checksum("two").replace("    return", "    puts(\"<img src=x>\");\n    return"));
    scratch.pefacts(&["analyze", ".", "--clones", "--html", "page.html"]).success();
    let wanted = json!({
        "isSideBySide": true,
        "images": 0,
        "names": ["one", "two"],
        "edits": ["puts(\"<img src=x>\");"],
        "shown": [true, false],
    });
    assert_eq!(browser::drive(&scratch, "page.html", STEPS), wanted);
}
