//! GCC 15 leaves a long `#embed` in its output, with the bytes in Base64.

use std::io::Write;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use memchr::memmem;

const OPENING: &[u8] = b"\n#embed \".\" __gnu__::__base64__(";

/// Replaces each such directive by its bytes as a list of numbers.
pub(super) fn spell_out(text: Vec<u8>) -> Result<Vec<u8>, base64::DecodeError> {
    let (mut spelled, mut rest) = (Vec::new(), &text[..]);
    while let Some(start) = memmem::find(rest, OPENING) {
        spelled.extend_from_slice(&rest[..=start]);
        let mut parts = rest[start + OPENING.len()..].splitn(2, |&byte| byte == b')');
        let mut encoded = parts.next().unwrap_or_default().to_vec();
        rest = parts.next().unwrap_or_default();
        encoded.retain(|byte| !b"\"\\ \r\n".contains(byte));
        for (index, byte) in BASE64_STANDARD.decode(encoded)?.into_iter().enumerate() {
            let _ = write!(spelled, "{}{byte}", if index == 0 { "" } else { "," });
        }
    }
    Ok(if spelled.is_empty() { text } else { [&spelled, rest].concat() })
}

#[test]
fn embedded_bytes_become_numbers() {
    let text = b"{1,\n#embed \".\" __gnu__::__base64__( \\\n\"AAr/\" \\\n\"eA==\")\n,2}";
    assert_eq!(spell_out(text.to_vec()).unwrap(), b"{1,\n0,10,255,120\n,2}");
}
