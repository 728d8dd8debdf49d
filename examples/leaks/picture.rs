//! A padlock, plain and encrypted, side by side in one PNG.

use std::error::Error;

use sectorlock_modes::{SectorCipher, Tweaks};

const SIDE: usize = 192;
const GAP: usize = 8;
/// As in an RGBA bitmap, so a cipher block is four pixels wide.
const PIXEL_BYTES: usize = 4;

/// One of four greys, from 0 for black.
fn padlock(x: usize, y: usize) -> u8 {
    let (x, y) = (x as f64 - SIDE as f64 / 2.0, y as f64);
    let keyhole =
        x.hypot(y - 116.0) < 14.0 || (y > 116.0 && y < 156.0 && x.abs() < (y - 96.0) / 5.0);
    let body = x.abs() < 64.0 && (84.0..176.0).contains(&y);
    let shackle = y < 84.0 && (26.0..46.0).contains(&x.hypot((y - 60.0).min(0.0)));
    match (keyhole, body, shackle) {
        (true, ..) => 0,
        (_, true, _) => 2,
        (.., true) => 1,
        _ => 3,
    }
}

/// The picture, and then what each of `ciphers` makes of it. Each row is a sector.
pub(crate) fn png(ciphers: &[&dyn SectorCipher]) -> Result<Vec<u8>, Box<dyn Error>> {
    let pixel = |i: usize| [85 * padlock(i % SIDE, i / SIDE); PIXEL_BYTES];
    let mut panels = vec![(0..SIDE * SIDE).flat_map(pixel).collect::<Vec<u8>>()];
    for cipher in ciphers {
        let mut bitmap = panels[0].clone();
        cipher.encrypt(&mut bitmap, SIDE * PIXEL_BYTES, Tweaks::counter(0))?;
        panels.push(bitmap);
    }

    // Noise does not compress, so only the top two bits of each pixel are kept.
    let width = panels.len() * (SIDE + GAP) - GAP;
    let grey = |i: usize| {
        let (panel, x, y) = (i % width / (SIDE + GAP), i % width % (SIDE + GAP), i / width);
        if x < SIDE { panels[panel][(y * SIDE + x) * PIXEL_BYTES] >> 6 } else { 3 }
    };
    let four_pixels = |byte: usize| (0..4).fold(0, |packed, i| packed << 2 | grey(4 * byte + i));
    let packed: Vec<u8> = (0..width * SIDE / 4).map(four_pixels).collect();

    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width as u32, SIDE as u32);
    encoder.set_color(png::ColorType::Grayscale);
    encoder.set_depth(png::BitDepth::Two);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&packed)?;
    writer.finish()?;
    Ok(file)
}
