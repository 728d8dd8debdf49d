//! TrueCrypt, VeraCrypt, FreeOTFE and BitLocker through the program.

use sectorlock_testkit::{campaign, kernel_vm, manifest, seeded_bytes, sha256_hex};

use crate::support::{CHEAP_KDF, Sandbox, assert_has};

const CHEAP: &str = "--type veracrypt --veracrypt-pim 1";

fn unpacked(name: &str, password: &str) -> Option<Sandbox> {
    let sandbox = Sandbox::new();
    sandbox.public_volume(name, "old")?;
    sandbox.write("password", password);
    Some(sandbox)
}

#[test]
fn each_format_converts_to_luks2_and_is_left_alone() {
    let Some(rows) = manifest("fixtures/public/manifest.tsv") else { return };
    let quick = ["freeotfe/", "test.sha512.hc", "tc_2-ripemd160-lrw-aes.", "togo"];
    for row in rows.iter().filter(|row| !row["format"].starts_with("luks")) {
        let is_full = row["contents"] == "full";
        if !quick.iter().any(|name| row["file"].contains(name)) && !campaign(false, is_full) {
            continue;
        }
        let Some(sandbox) = unpacked(&row["file"], &row["password"]) else { return };
        let hidden = if row["volume"] == "hidden" { "--hidden" } else { "" };
        // The others have lost most of their sectors, which decrypt to noise.
        let noise = if is_full { "" } else { "--unverified" };
        let opening = format!("--type {} {hidden} {noise} --key-file password", row["format"]);
        let convert = format!("convert old new {opening} --new-key-file key {CHEAP_KDF}");
        let outcome = sandbox.assert_unchanged("old", || sandbox.run(&convert).succeeds());
        let warns = row["format"] != "bitlocker" && hidden.is_empty();
        assert_eq!(outcome.stderr.contains("hidden volume"), warns, "{}", outcome.stderr);
        assert_eq!(sandbox.json("info new --json")["type"], "luks2");

        let hash = |line: &str| sha256_hex(&sandbox.run(line).succeeds().stdout);
        let expected = match row["plaintext_sha256"].as_str() {
            "" => hash(&format!("decrypt old - {opening}")),
            recorded => recorded.to_owned(),
        };
        assert_eq!(hash("decrypt new - --key-file key"), expected, "{}", row["file"]);
        if is_full {
            let listing = sandbox.ok("ls new --key-file key").to_lowercase();
            assert!(row["format"] != "freeotfe" || listing.contains("readme.txt"), "{listing}");
        }
    }
}

#[test]
fn a_key_backup_opens_aes_xts_volumes_and_the_rest_are_refused() {
    let (tc, pass) = ("--type truecrypt", "aaaaaaaaaaaa");
    let cases = [
        ("veracrypt/test.sha512.hc.xz", "--type veracrypt", "test", None),
        ("veracrypt/test.sha512.hc.xz", "--type veracrypt --hidden", "testhidden", None),
        ("truecrypt/tc_5-ripemd160-xts-aes.xz", tc, pass, None),
        ("freeotfe/a.box.xz", "--type freeotfe", "password", None),
        ("bitlocker/bitlk-togo-aes-xts-128.img.xz", "", "anaconda", None),
        ("truecrypt/tc_5-sha512-xts-aes-twofish.xz", tc, pass, Some("twofish")),
        ("freeotfe/b.box.xz", "--type freeotfe", "password", Some("lrw")),
        ("bitlocker/bitlk-aes-cbc-128.img.xz", "", "anaconda", Some("cbc")),
    ];
    for (name, flags, password, refusal) in cases {
        let Some(sandbox) = unpacked(name, password) else { return };
        let opening = format!("{flags} --key-file password");
        let outcome = sandbox.run(&format!("key export old --output key.xml --no-wrap {opening}"));
        if let Some(cipher) = refusal {
            outcome.fails(4, "XTS-AES").says(cipher);
            assert!(!sandbox.path("key.xml").exists());
            continue;
        }
        outcome.succeeds();
        let payload = |opening: &str| sandbox.run(&format!("decrypt old - {opening}")).succeeds();
        // Without the header, nothing says that the payload ends before the file does.
        let is_whole = name.contains("test.sha512") || name.contains("freeotfe");
        let by_backup =
            format!("--key-backup key.xml {}", if is_whole { "" } else { "--unverified" });
        let (expected, found) = (payload(&opening).stdout, payload(&by_backup).stdout);
        assert!(found.starts_with(&expected), "{name} {flags}");
    }
}

#[test]
fn info_asks_only_for_an_encrypted_header_and_a_refusal_lists_its_causes() {
    let Some(sandbox) = unpacked("truecrypt/tc_5-sha512-xts-aes-twofish.xz", "aaaaaaaaaaaa") else {
        return;
    };
    let info = sandbox.run_with_input("info old --type tcrypt", "aaaaaaaaaaaa\n").succeeds().text();
    assert_has(&info, &["TrueCrypt", "AES-Twofish", "pbkdf2-sha512"]);
    sandbox.ok("key test old --type truecrypt --key-file password");
    let wrong = sandbox.run("key test old --type truecrypt --key-file key").fails(2, "--hidden");
    wrong.says("--veracrypt-pim").says("--veracrypt-keyfile").says("--type");
    sandbox.run("info old --hidden").fails(1, "--type");
    sandbox.run("grow old --size 1M --type tcrypt --key-file password").fails(1, "cannot grow");

    let Some(sandbox) = unpacked("bitlocker/dissect-suspended.bin.xz", "") else { return };
    assert_eq!(sandbox.json("info old --json")["details"]["protectors"], "clear key");
    sandbox.run("key test old --type bitlocker").succeeds().says("anyone can read");
}

#[test]
fn linux_mounts_our_veracrypt_volumes_and_the_hidden_one_is_protected() {
    let sandbox = Sandbox::new();
    sandbox.write("second", "hidden horse");
    sandbox.write("decoy/outer.txt", "outer text\n");
    sandbox.write("secret/hidden.txt", "hidden text\n");
    sandbox.write("large", seeded_bytes(1, 3 << 20));
    sandbox.ok(&format!("create vault --size 4M {CHEAP} --key-file key --from decoy"));
    assert!(!sandbox.read("vault").chunks(16).any(|block| block == [0; 16]));

    let hide = format!("create vault --hidden {CHEAP} --outer-key-file key --from secret");
    sandbox.assert_unchanged("vault", || {
        sandbox.run(&format!("{hide} --size 3830K --key-file second")).fails(1, "leave room");
        sandbox.run(&format!("{hide} --size 2M --key-file key")).fails(1, "of its own");
    });
    sandbox.ok(&format!("{hide} --size 2M --key-file second --cipher serpent-twofish-aes"));

    std::fs::copy(sandbox.path("vault"), sandbox.path("copy")).unwrap();
    let protected = format!("{CHEAP} --key-file key --protect-hidden --hidden-key-file second");
    sandbox.run(&format!("put copy large /large {protected}")).fails(7, "hidden volume");
    let hidden = format!("{CHEAP} --hidden --key-file second");
    assert_eq!(sandbox.ok(&format!("cat copy /hidden.txt {hidden}")), "hidden text\n");
    sandbox.ok(&format!("check copy {hidden}"));

    let Some(vm) = kernel_vm() else { return };
    let output = vm.disk(&sandbox.path("vault")).run(
        "visit() {
             echo \"$1\" | cryptsetup open --type tcrypt --veracrypt-pim 1 --hash sha512 $2 /dev/vda v
             mount -t vfat /dev/mapper/v /mnt; cat /mnt/*.txt; echo \"$1\" >/mnt/linux
             umount /mnt; cryptsetup close v
         }
         mkdir -p /mnt; visit 'correct horse'; visit 'hidden horse' --tcrypt-hidden",
    );
    assert!(output.contains("outer text") && output.contains("hidden text"), "{output}");
    assert_eq!(sandbox.ok(&format!("cat vault /linux {CHEAP} --key-file key")), "correct horse\n");
    assert_eq!(sandbox.ok(&format!("cat vault /linux {hidden}")), "hidden horse\n");
}
