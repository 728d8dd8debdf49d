//! A container shown as a folder, which any program can use.
#![forbid(unsafe_code)]

use std::error::Error;
use std::fs;

use sectorlock_container::{Container, CreateOptions, OpenOptions, volume};
use sectorlock_mount::MountOptions;

fn main() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let (path, dir) = (folder.path().join("vault.img"), folder.path().join("vault"));

    // Keep the default for a real passphrase: it takes two seconds, on purpose.
    let quick = volume::CreateOptions::new().with_kdf(volume::KdfOptions::minimal());
    let options = CreateOptions::new().with_volume(quick).with_size(16 << 20);
    let vault = Container::create(&path, "correct horse", &options)?;

    let options = MountOptions::new().with_warnings(|text| eprintln!("{text}"));
    let mounted = match sectorlock_mount::mount(vault, &dir, &options) {
        Err(missing @ sectorlock_mount::Error::NoFuse(_)) => {
            println!("SKIPPED: {missing}");
            return Ok(());
        }
        outcome => outcome?,
    };
    fs::write(dir.join("monday.txt"), "Dear Ada,")?;
    mounted.unmount()?;

    let vault = Container::open(&path, "correct horse", &OpenOptions::new())?;
    assert_eq!(vault.read("monday.txt")?, b"Dear Ada,");
    Ok(())
}
