//! The comparisons of El-Fotouh and Diepold (tables 7, 8 and 10) and of Alomari.

use std::sync::Arc;
use std::time::Duration;

use aes::cipher::KeyInit;
use aes::cipher::consts::{U16, U20, U32};
use sectorlock_batch::Parallel;
use sectorlock_benches::{BarChart, Buffer, Job, Race};
use sectorlock_ciphers::Twofish;
use sectorlock_modes::iv::{Benbi, Essiv, WithIv};
use sectorlock_modes::narrow::{BitOrder, Cbc, Cfb, Lrw};
use sectorlock_modes::research::{ElephantScc, Scc};
use sectorlock_modes::wide::Elephant;
use sectorlock_modes::xts::{Xts, XtsAes};
use sectorlock_modes::{Aes, BlockCipher, Result, SectorCipher};

use crate::{heading, key, rates_in_cache};

/// Both papers use 512-byte sectors.
const SECTOR: usize = 512;

type Shared = Arc<dyn SectorCipher>;

/// CBC, CFB and LRW. As in the SCC paper, an IV is the sector number encrypted under a second key.
fn older_modes<C>(key_bytes: u8) -> Result<[Shared; 3]>
where
    C: BlockCipher<BlockSize = U16> + KeyInit + 'static,
{
    let iv = || Essiv::<C>::new(&vec![1; key_bytes.into()]);
    Ok([
        Arc::new(WithIv::new(Cbc::<C>::new(&key(key_bytes))?, iv()?)),
        Arc::new(WithIv::new(Cfb::<C>::new(&key(key_bytes))?, iv()?)),
        Arc::new(WithIv::new(Lrw::<C>::new(&key(key_bytes + 16), BitOrder::Linux)?, Benbi)),
    ])
}

pub(crate) fn scc() -> Result<()> {
    heading(
        "Encrypting one 512-byte sector, with the ratio to the first row of its kind",
        &["Mode", "Key", "Paper, cycles", "In a run", "Alone, ns"],
    );
    for (key_bytes, [cbc, cfb, lrw], cycles) in [
        (16, older_modes::<Aes>(16)?, [12630, 12585, 19778, 24420, 12660]),
        (32, older_modes::<Aes>(32)?, [16898, 16935, 24015, 28846, 16867]),
    ] {
        let xts = Arc::new(XtsAes::new(&key(2 * key_bytes))?);
        let scc = Arc::new(Scc::new(&key(3 * key_bytes))?);
        let names = ["CBC", "CFB", "LRW", "XTS", "SCC"];
        sector_costs(8 * usize::from(key_bytes), names, [cbc, cfb, lrw, xts, scc], cycles);
    }
    let elephants: [Shared; 3] = [
        Arc::new(Elephant::<Aes>::new(&key(64))?),
        Arc::new(ElephantScc::plus(&key(128))?),
        Arc::new(ElephantScc::star(&key(128))?),
    ];
    sector_costs(256, ["Elephant", "Elephant+", "Elephant*"], elephants, [22147, 22098, 21635]);
    Ok(())
}

fn sector_costs<const N: usize>(
    key_bits: usize,
    names: [&str; N],
    modes: [Shared; N],
    cycles: [u32; N],
) {
    let job = Job::new(SECTOR);
    let both_ways = |mode: Shared| [job.in_runs("run", mode.clone()), job.by_sector("alone", mode)];
    let rates = rates_in_cache(modes.map(both_ways).as_flattened_mut());
    let costs = |i: usize| {
        [f64::from(cycles[i]), SECTOR as f64 / rates[2 * i], SECTOR as f64 / rates[2 * i + 1]]
    };
    for (i, name) in names.into_iter().enumerate() {
        let ratio = |column: usize| costs(i)[column] / costs(0)[column];
        let [paper, alone] = [0, 2].map(|c| format!("{:.0} ({:.2})", costs(i)[c], ratio(c)));
        println!("| {name} | {key_bits} | {paper} | {:.2} | {alone} |", ratio(1));
    }
}

pub(crate) fn alomari() -> Result<()> {
    type Rc6 = rc6::RC6<u32, U20, U32>;
    let threads = rayon::current_num_threads();
    heading(
        &format!("Encrypting 512-byte sectors under 256-bit keys, in MB/s, on {threads} threads"),
        &["Cipher", "Mode", "Serial", "Parallel", "Speed-up", "Efficiency"],
    );
    let ciphers: [(&str, Shared, _); 3] = [
        ("AES", Arc::new(XtsAes::new(&key(64))?), older_modes::<Aes>(32)?),
        ("Twofish", Arc::new(Xts::<Twofish>::new(&key(64))?), older_modes::<Twofish>(32)?),
        ("RC6", Arc::new(Xts::<Rc6>::new(&key(64))?), older_modes::<Rc6>(32)?),
    ];
    let job = Job::new(SECTOR);
    let (mut names, mut races) = (Vec::new(), Vec::new());
    for (cipher, xts, [cbc, _, lrw]) in ciphers {
        names.push(cipher);
        races.extend([xts, cbc, lrw].map(|mode| {
            let serial = job.in_runs("serial", mode.clone());
            let pair = vec![serial, job.in_runs("parallel", Parallel::new(mode))];
            Race::new(pair, Buffer::new(8 << 20, SECTOR))
        }));
    }
    Race::run_all(&mut races, Duration::from_millis(600));

    let mut chart = BarChart::new(format!("Speed-up on {threads} threads"));
    for (cipher, races) in names.into_iter().zip(races.chunks(3)) {
        let row = |(mode, race): (&str, &Race)| {
            let (serial, parallel) = (1e3 * race.rates[0], 1e3 * race.rates[1]);
            let speed_up = parallel / serial;
            let efficiency = 100.0 * speed_up / threads as f64;
            let speeds = format!("{serial:.1} | {parallel:.1}");
            println!("| {cipher} | {mode} | {speeds} | {speed_up:.2} | {efficiency:.0}% |");
            (mode.to_owned(), speed_up)
        };
        chart.group(cipher, ["XTS", "CBC", "LRW"].into_iter().zip(races).map(row));
    }
    chart.redraw("modes-threads");
    Ok(())
}
