use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use aes::Aes256;
use proptest::prelude::*;
use sectorlock_batch::{CipherEngine, EcbEngine, ExtendedXts};
use sectorlock_modes::{Direction, Error, Result, SectorCipher, Tweaks};

use crate::{assert_equals_xts_mode, key, seeded};

const FAULT: Error = Error::Engine { code: 5 };

struct Counting {
    engine: CipherEngine<Aes256>,
    calls: AtomicUsize,
    fails_at: Option<usize>,
}

impl Counting {
    fn xts(fails_at: Option<usize>) -> ExtendedXts<Self> {
        let engine = CipherEngine::new(&key()).unwrap();
        ExtendedXts::new(Self { engine, calls: AtomicUsize::new(0), fails_at })
    }

    fn count(&self) -> Result<()> {
        if Some(self.calls.fetch_add(1, Relaxed)) == self.fails_at { Err(FAULT) } else { Ok(()) }
    }
}

impl EcbEngine for Counting {
    fn encrypt_tweaks(&self, blocks: &mut [[u8; 16]]) -> Result<()> {
        self.engine.encrypt_tweaks(blocks).and(self.count())
    }

    fn process(&self, direction: Direction, blocks: &mut [[u8; 16]]) -> Result<()> {
        self.engine.process(direction, blocks).and(self.count())
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn equals_xts_mode(size in prop_oneof![16..70usize, 495..530usize], units in 0..70usize, start: u64) {
        assert_equals_xts_mode(&Counting::xts(None), size, units, start);
    }
}

#[test]
fn a_run_takes_two_calls_and_one_more_to_steal() {
    for (size, units, calls) in
        [(512, 0, 0), (512, 1, 2), (512, 2048, 2), (520, 1, 3), (520, 2048, 3)]
    {
        let xts = Counting::xts(None);
        xts.decrypt(&mut vec![0; size * units], size, Tweaks::counter(0)).unwrap();
        assert_eq!(xts.get_ref().calls.load(Relaxed), calls, "{units} units of {size}");
    }
}

#[test]
fn a_failed_engine_is_reported_and_changes_nothing() {
    for call in 0..3 {
        let mut data = [7; 3 * 520];
        let result = Counting::xts(Some(call)).encrypt(&mut data, 520, Tweaks::counter(0));
        assert_eq!(result, Err(FAULT));
        assert_eq!(data, [7; 3 * 520]);
    }
}

#[test]
fn a_unit_under_one_block_is_refused() {
    let result = Counting::xts(None).encrypt(&mut [0; 30], 15, Tweaks::counter(0));
    assert!(matches!(result, Err(Error::UnitSize { size: 15, .. })));
}
