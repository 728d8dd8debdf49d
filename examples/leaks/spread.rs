//! How far one flipped ciphertext bit spreads in a sector.

use sectorlock_modes::{Result, SectorCipher, Tweaks};

const SECTOR: usize = 512;
const BLOCK: usize = 16;
const FLIPPED_BLOCK: usize = 10;

/// What became of a block of plaintext.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Damage {
    Intact,
    /// An attacker can choose the change.
    OneBit,
    Garbled,
}

/// A mode's name, and what [`measure`] found.
pub(crate) type Row = (&'static str, Vec<Damage>);

/// The damage to each block.
pub(crate) fn measure(cipher: &dyn SectorCipher) -> Result<Vec<Damage>> {
    let mut sector = [0; SECTOR];
    cipher.encrypt(&mut sector, SECTOR, Tweaks::counter(1))?;
    sector[FLIPPED_BLOCK * BLOCK] ^= 1;
    cipher.decrypt(&mut sector, SECTOR, Tweaks::counter(1))?;
    let damage = |block: &[u8; BLOCK]| match u128::from_le_bytes(*block).count_ones() {
        0 => Damage::Intact,
        1 => Damage::OneBit,
        _ => Damage::Garbled,
    };
    Ok(sector.as_chunks().0.iter().map(damage).collect())
}

impl Damage {
    pub(crate) fn symbol(self) -> char {
        ['.', '1', '#'][self as usize]
    }

    fn colour(self) -> &'static str {
        ["#e4e4e4", "#d55e00", "#0072b2"][self as usize]
    }
}

/// A row of blocks for each mode.
pub(crate) fn svg(rows: &[Row]) -> String {
    const LEFT: usize = 110;
    const CELL: usize = 16;
    let bar = |x: usize, y: usize, width: usize, damage: Damage| {
        let colour = damage.colour();
        format!("<rect x=\"{x}\" y=\"{y}\" width=\"{width}\" height=\"13\" fill=\"{colour}\"/>")
    };
    let text = |x: usize, y: usize, words: &str| {
        format!("<text x=\"{x}\" y=\"{}\">{words}</text>\n", y + 11)
    };

    let mut body = text(
        LEFT + FLIPPED_BLOCK * CELL,
        6,
        "▼ one ciphertext bit flipped here, in a 512-byte sector",
    );
    let mut y = 24;
    for (name, blocks) in rows {
        let mut x = LEFT;
        for stretch in blocks.chunk_by(PartialEq::eq) {
            body += &bar(x, y, stretch.len() * CELL, stretch[0]);
            x += stretch.len() * CELL;
        }
        body += &text(8, y, name);
        y += 17;
    }
    let legend = [
        (Damage::Intact, "intact"),
        (Damage::Garbled, "garbled"),
        (Damage::OneBit, "just that bit flipped"),
    ];
    for ((damage, words), x) in legend.into_iter().zip((LEFT..).step_by(100)) {
        body += &(bar(x, y + 8, CELL, damage) + &text(x + CELL + 5, y + 8, words));
    }
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{}\" height=\"{}\" font-family=\"sans-serif\" \
         font-size=\"12\">\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{body}</svg>\n",
        LEFT + SECTOR / BLOCK * CELL + 10,
        y + 30,
    )
}
