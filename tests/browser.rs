//! Opens a page in a headless Chromium, for the tests behind the feature `browser-tests`.

use serde_json::Value;

use crate::support::Scratch;

const DRIVER: &str = r#"<script>{
const all = selector => [...document.querySelectorAll(selector)];
const texts = selector => all(selector).map(it => it.textContent);
const seen = {};
try { STEPS } catch (error) { errors.push(`${error}`); }
const requests = performance.getEntriesByType("resource").map(it => it.name);
// As numbers, which the dump does not escape.
document.documentElement.textContent = `seen:${[...new TextEncoder().encode(JSON.stringify([seen, errors, requests]))]}:`;
}</script>"#;

const LISTENER: &str = "<head><script>const errors = []; onerror = message => errors.push(message);</script>";

/// Runs the JavaScript `steps` on a page of the folder, and returns what they put in the object `seen`. They may call
/// `all(selector)` for elements and `texts(selector)` for their text. The page must not throw, or load anything.
#[track_caller]
pub fn drive(scratch: &Scratch, page: &str, steps: &str) -> Value {
    let html = scratch.read(page);
    assert!(html.contains("<head>"), "{page} has no head");
    scratch.write("driven.html", html.replacen("<head>", LISTENER, 1) + &DRIVER.replace("STEPS", steps));
    let profile = format!("--user-data-dir={}", scratch.path("profile").display());
    let address = format!("file://{}", scratch.path("driven.html").display());
    // The sandbox does not start under root, which CI is. The browser gets no network.
    let flags =
        ["--headless", "--no-sandbox", "--host-resolver-rules=MAP * ~NOTFOUND", &profile, "--dump-dom", &address];
    let dump = scratch.run("chromium", &flags).success();

    let bytes = dump.split(':').nth(1).expect(&dump).split(',').map(|byte| byte.parse().expect(&dump));
    let (seen, errors, requests): (Value, Vec<String>, Vec<String>) =
        serde_json::from_slice(&bytes.collect::<Vec<u8>>()).unwrap();
    assert_eq!((errors, requests), (vec![], vec![]), "{page} throws, or loads something");
    seen
}
