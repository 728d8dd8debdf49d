use aes::Aes128;
use aes::cipher::KeyInit;
use sectorlock_modes::compat;
use sectorlock_testkit::seeded_bytes;

/// One program, compiled against either crate. It gives every buffer that it produced.
macro_rules! program {
    ($library:ident) => {{
        use $library::{Array, Xts128, get_tweak_default};

        let big_endian = |index: u128| Array(index.to_be_bytes());
        let mut outputs = Vec::new();
        for halves in [[1, 2], [3, 3]] {
            let [first, second] = halves.map(|byte| Aes128::new(&Array([byte; 16])));
            let xts = Xts128::<Aes128>::new(first, second);
            for (length, size) in
                [(0, 512), (2048, 512), (1040, 512), (40 * 520 + 99, 520), (70, 512)]
            {
                let mut area = seeded_bytes(9, length);
                xts.encrypt_area(&mut area, size, u64::MAX.into(), get_tweak_default);
                outputs.push(area.clone());
                xts.decrypt_area(&mut area, size, 2, big_endian);
                outputs.push(area);
            }
            for length in [16, 17, 512, 4099] {
                let mut sector = seeded_bytes(8, length);
                xts.encrypt_sector(&mut sector, big_endian(5));
                outputs.push(sector.clone());
                xts.decrypt_sector(&mut sector, get_tweak_default(6));
                outputs.push(sector);
            }
        }
        outputs
    }};
}

#[test]
fn a_program_for_xts_mode_gives_the_same_bytes() {
    assert!(program!(compat) == program!(xts_mode));
}

#[test]
#[should_panic = "needs 16 bytes, not 15"]
fn a_last_sector_under_one_block_panics_as_in_xts_mode() {
    let cipher = Aes128::new(&[0; 16].into());
    let xts = compat::Xts128::new(cipher.clone(), cipher);
    xts.encrypt_area(&mut [0; 527], 512, 0, compat::get_tweak_default);
}
