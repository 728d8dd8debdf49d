//! Which release of each peer is in use, and whether it has XTS code for this CPU's vectors.

use super::{aws_lc_version, libgcrypt_version, openssl_version};

/// A peer, a width in bits, and its first release with XTS for that width. All have 128 bits.
const WIDE_CODE_SINCE: [(&str, usize, [u32; 2]); 4] = [
    ("OpenSSL", 512, [3, 5]),
    ("libgcrypt", 256, [1, 10]),
    ("libgcrypt", 512, [1, 12]),
    ("aws-lc", 512, [0, 0]),
];

/// Each C peer that is installed, as its name and then its version.
fn installed() -> impl Iterator<Item = String> {
    [openssl_version(), libgcrypt_version(), aws_lc_version()].into_iter().flatten()
}

fn lacks_width(version: &str, bits: usize) -> bool {
    let (name, number) = version.split_once(' ').unwrap_or_default();
    let release = Vec::from_iter(number.split('.').take(2).map_while(|part| part.parse().ok()));
    let mut known = WIDE_CODE_SINCE.into_iter();
    bits > 128
        && !known.any(|(peer, width, since)| (peer, width) == (name, bits) && *release >= since[..])
}

/// An entrant's name, with a star if it is a C peer that has no XTS code for `bits`-bit vectors.
pub fn flagged(name: &str, bits: usize) -> String {
    let lacks = installed().any(|version| version.starts_with(name) && lacks_width(&version, bits));
    format!("{name}{}", if lacks { "*" } else { "" })
}

/// Every peer's version, with a star and its explanation for those that are [`flagged`].
pub fn versions(bits: usize) -> String {
    let star = |version: &str| if lacks_width(version, bits) { "*" } else { "" };
    let mut all = Vec::from_iter(installed().map(|version| format!("{version}{}", star(&version))));
    all.push(format!("xts-mode {}", crate_version("xts-mode")));
    let mut text = format!("Peers: {}.", all.join("; "));
    if text.contains('*') {
        text += &format!(
            "\n* It has no XTS code for this CPU's {bits}-bit vectors, which flatters our ratio. \
             scripts/install-peers installs the newest releases."
        );
    }
    text
}

fn crate_version(name: &str) -> &'static str {
    let lock = include_str!("../../../Cargo.lock");
    let rest = lock.split_once(&format!("name = \"{name}\"\nversion = \"")).expect(name).1;
    rest.split_once('"').expect("a closing quote").0
}
