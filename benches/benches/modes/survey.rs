//! Every mode beside XTS, and beside other libraries.

use aes::Aes256;
use aes::cipher::KeyInit;
use chacha20::XChaCha12;
use sectorlock_benches::{BarChart, Entrant, Job, peers};
use sectorlock_modes::iv::{Essiv, WithIv};
use sectorlock_modes::narrow::{BitOrder, Cbc, Cfb, Ecb, Lrw, PlumbCbc, Xex};
use sectorlock_modes::research::{ElephantScc, Mcb, Scc};
use sectorlock_modes::wide::{Adiantum, Cmc, Elephant, Eme, Eme2, Hctr2, XChaCha, Xcb};
use sectorlock_modes::xts::XtsAes;
use sectorlock_modes::{Aes, Direction, Result, SectorCipher, Tweak, iv};
use sha2::{Digest, Sha256};
use std::sync::Arc;

use crate::{heading, key, rates_in_cache};

/// XTS comes first.
fn modes() -> Result<Vec<(&'static str, Arc<dyn SectorCipher>)>> {
    let aes = || Aes::new(&[1; 32].into());
    let sha256 = |tweak: &Tweak, rest: &[u8]| {
        let digest = Sha256::new_with_prefix(tweak).chain_update(rest).finalize();
        std::array::from_fn(|i| digest[i])
    };
    Ok(vec![
        ("XTS", Arc::new(XtsAes::new(&key(64))?)),
        ("ECB", Arc::new(Ecb::from_cipher(aes()))),
        ("XEX", Arc::new(Xex::from_cipher(aes()))),
        ("LRW", Arc::new(WithIv::new(Lrw::<Aes>::new(&key(48), BitOrder::Linux)?, iv::Benbi))),
        ("MCB", Arc::new(Mcb::<Aes>::new(&key(96))?)),
        ("CBC, ESSIV", Arc::new(WithIv::new(Cbc::from_cipher(aes()), Essiv::from_cipher(aes())))),
        ("CBC, Plumb IV by SHA-256", Arc::new(PlumbCbc::from_cipher(aes(), sha256))),
        ("CFB", Arc::new(Cfb::from_cipher(aes()))),
        ("SCC", Arc::new(Scc::new(&key(96))?)),
        ("HCTR2", Arc::new(Hctr2::from_cipher(aes()))),
        ("Adiantum", Arc::new(Adiantum::<Aes>::new(&key(32), XChaCha::Rounds12)?)),
        ("EME", Arc::new(Eme::from_cipher(aes()))),
        ("EME2", Arc::new(Eme2::<Aes>::new(&key(64))?)),
        ("CMC", Arc::new(Cmc::<Aes>::new(&key(64))?)),
        ("XCB", Arc::new(Xcb::<Aes>::new(&key(32))?)),
        ("Elephant", Arc::new(Elephant::<Aes>::new(&key(64))?)),
        ("Elephant+", Arc::new(ElephantScc::plus(&key(128))?)),
        ("Elephant*", Arc::new(ElephantScc::star(&key(128))?)),
    ])
}

pub(crate) fn every_mode() -> Result<()> {
    heading(
        "AES-256 in GB/s, with the ratio to XTS",
        &["Mode", "Encrypt 4096", "Decrypt 4096", "Encrypt 512", "Decrypt 512"],
    );
    let modes = modes()?;
    let mut chart = BarChart::new("Encryption with AES-256, GB/s, one core");
    let mut rows: Vec<String> = modes.iter().map(|(name, _)| format!("| {name} |")).collect();
    for job in [4096, 512].into_iter().flat_map(Job::both_directions) {
        let fitting =
            modes.iter().filter(|(_, mode)| mode.unit_sizes().check(job.unit_size).is_ok());
        let mut entrants: Vec<_> =
            fitting.map(|(name, mode)| job.in_runs(name, mode.clone())).collect();
        let rates = rates_in_cache(&mut entrants);
        for (row, (name, _)) in rows.iter_mut().zip(&modes) {
            *row += &match entrants.iter().position(|entrant| entrant.name == *name) {
                Some(i) => format!(" {:.2} ({:.2}) |", rates[i], rates[i] / rates[0]),
                None => " |".to_owned(),
            };
        }
        if job.direction == Direction::Encrypt {
            let names = entrants.into_iter().map(|entrant| entrant.name);
            chart.group(&format!("{}-byte sectors", job.unit_size), names.zip(rates));
        }
    }
    println!("{}", rows.join("\n"));
    chart.redraw("modes-speed");
    Ok(())
}

pub(crate) fn against_peers() -> Result<()> {
    heading("Our runs against single sectors", &["Mode", "Sector", "Peer", "Ours ÷ peer"]);
    let row = |job: Job, ours: Entrant, peer: Option<Entrant>| {
        let Some(peer) = peer else { return };
        let mut pair = [ours, peer];
        job.assert_agreement(&mut pair);
        let [ours, theirs] = rates_in_cache(&mut pair)[..] else { unreachable!() };
        let [mode, peer] = pair.map(|entrant| entrant.name);
        println!("| {mode}, {} | {} | {peer} | {:.2} |", job.name(), job.unit_size, ours / theirs);
    };
    let key = key(32);
    for job in Job::both_directions(4096) {
        row(
            job,
            job.in_runs("CBC", Cbc::<Aes>::new(&key)?),
            peers::openssl("AES-256-CBC", &key, job),
        );
    }

    for job in [4096, 512].map(Job::new) {
        let theirs = adiantum::Cipher::<XChaCha12, Aes256>::new_from_slice(&key).expect("32 bytes");
        let theirs = Entrant::new("`adiantum` crate", move |data| {
            for (sector, number) in data.chunks_exact_mut(job.unit_size).zip(0u128..) {
                theirs.encrypt(sector, [number.to_le_bytes(), [0; 16]].as_flattened());
            }
        });
        row(
            job,
            job.in_runs("Adiantum", Adiantum::<Aes>::new(&key, XChaCha::Rounds12)?),
            Some(theirs),
        );
    }
    Ok(())
}
