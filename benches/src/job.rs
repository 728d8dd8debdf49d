use aes::cipher::consts::U16;
use aes::cipher::{BlockCipherDecrypt, BlockCipherEncrypt, KeyInit};
use aes::{Aes128, Aes256};
use sectorlock_modes::xts::{Kernel, Xts, XtsAes};
use sectorlock_modes::{Direction, Run, SectorCipher, Tweaks};

use crate::{Buffer, Entrant, peers};

/// What every entrant in a comparison does to its buffer. Units are numbered from zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Job {
    /// The size of one AES key: 128 or 256.
    pub key_bits: usize,
    /// Which way.
    pub direction: Direction,
    /// The size of a sector in bytes.
    pub unit_size: usize,
}

impl Job {
    /// Encryption with AES-256.
    pub fn new(unit_size: usize) -> Self {
        Self { key_bits: 256, direction: Direction::Encrypt, unit_size }
    }

    /// Encryption and then decryption with AES-256.
    pub fn both_directions(unit_size: usize) -> [Self; 2] {
        [Direction::Encrypt, Direction::Decrypt]
            .map(|direction| Self { direction, ..Self::new(unit_size) })
    }

    /// Both key sizes in both directions.
    pub fn variants(unit_size: usize) -> impl Iterator<Item = Self> {
        let jobs = Self::both_directions(unit_size);
        [128, 256].into_iter().flat_map(move |key_bits| jobs.map(|job| Self { key_bits, ..job }))
    }

    /// Such as `AES-256 encrypt`.
    pub fn name(self) -> String {
        let verb = if self.encrypts() { "encrypt" } else { "decrypt" };
        format!("AES-{} {verb}", self.key_bits)
    }

    pub(crate) fn encrypts(self) -> bool {
        self.direction == Direction::Encrypt
    }

    /// An XTS key of the job's size.
    pub fn key(self) -> Vec<u8> {
        (0..self.key_bits / 4).map(|i| i as u8).collect()
    }

    /// `cipher`, called once for the whole buffer.
    pub fn in_runs(self, name: &str, cipher: impl SectorCipher + 'static) -> Entrant {
        Entrant::new(name, move |data| self.call(&cipher, data, 0))
    }

    /// `cipher`, called once for each sector.
    pub fn by_sector(self, name: &str, cipher: impl SectorCipher + 'static) -> Entrant {
        Entrant::new(name, move |data| {
            for (sector, number) in data.chunks_exact_mut(self.unit_size).zip(0..) {
                self.call(&cipher, sector, number);
            }
        })
    }

    fn call(self, cipher: &impl SectorCipher, data: &mut [u8], first: u128) {
        let run = Run::in_place(data, self.unit_size, Tweaks::counter(first)).expect("whole units");
        cipher.process(self.direction, run).expect("a unit size that the cipher takes");
    }

    /// The tuned type.
    pub fn tuned(self) -> XtsAes {
        XtsAes::new(&self.key()).expect("a good key")
    }

    /// The tuned type on `kernel`.
    pub fn on(self, kernel: Kernel) -> XtsAes {
        XtsAes::builder()
            .with_kernel(kernel)
            .build(&self.key())
            .expect("a kernel that this CPU has")
    }

    /// Generic XTS over the `aes` crate.
    pub fn generic(self) -> Entrant {
        match self.key_bits {
            128 => self.in_runs("generic", Xts::<Aes128>::new(&self.key()).expect("a good key")),
            _ => self.in_runs("generic", Xts::<Aes256>::new(&self.key()).expect("a good key")),
        }
    }

    /// The `xts-mode` crate.
    pub fn xts_mode(self) -> Entrant {
        match self.key_bits {
            128 => self.xts_mode_over::<Aes128>(),
            _ => self.xts_mode_over::<Aes256>(),
        }
    }

    fn xts_mode_over<C>(self) -> Entrant
    where
        C: KeyInit + BlockCipherEncrypt<BlockSize = U16> + BlockCipherDecrypt + 'static,
    {
        let key = self.key();
        let (data_key, tweak_key) = key.split_at(key.len() / 2);
        let keyed = |half| C::new_from_slice(half).expect("an AES key");
        let xts = xts_mode::Xts128::new(keyed(data_key), keyed(tweak_key));
        let tweak = xts_mode::get_tweak_default;
        Entrant::new("xts-mode", move |data| match self.direction {
            Direction::Encrypt => xts.encrypt_area(data, self.unit_size, 0, tweak),
            Direction::Decrypt => xts.decrypt_area(data, self.unit_size, 0, tweak),
        })
    }

    /// The C libraries that are installed. One that is missing is named on standard error.
    pub fn c_peers(self) -> Vec<Entrant> {
        let openssl = peers::openssl(&format!("AES-{}-XTS", self.key_bits), &self.key(), self);
        let libgcrypt =
            peers::libgcrypt(if self.key_bits == 128 { c"AES" } else { c"AES256" }, self);
        [openssl, libgcrypt, peers::aws_lc(self)].into_iter().flatten().collect()
    }

    /// Panics unless all `entrants` turn the same input into the same output.
    pub fn assert_agreement(self, entrants: &mut [Entrant]) {
        let mut outputs = entrants.iter_mut().map(|entrant| {
            let mut data = Buffer::new(300 * self.unit_size, self.unit_size);
            entrant.run(&mut data);
            (&entrant.name, data)
        });
        let Some((first, expected)) = outputs.next() else { return };
        for (name, output) in outputs {
            assert!(*output == *expected, "{name} and {first} disagree on {self:?}");
        }
    }
}
