//! What a wrong key, header or cipher decrypts to is never vouched for.

use crate::mount::site::Site;

/// Makes `plain`, a plain volume with an ext4 inside, whose passphrase is in `key`.
const MAKE_PLAIN: &str = r#"sectorlock create vault --size 16M $NEW
    sectorlock decrypt vault image -d key; truncate -r image plain
    sectorlock mount plain m --raw --unverified --type plain --sector-size 4096 <key
    dd if=image of=m/volume bs=1M conv=notrunc status=none; sectorlock unmount m"#;

#[test]
fn a_plain_volume_with_a_wrong_key_or_setting_is_refused() {
    let Some(site) = Site::new(&[]) else { return };
    let script = r#"cp plain before; printf typo >typo
        refused() { local code=$1 from=$2; shift 2
            exits $code --unverified sectorlock convert plain out --new-key-file key $KDF "$@" <$from
            exits $code --unverified sectorlock decrypt plain out "$@" <$from
            exits $code --unverified sectorlock key export plain --output out --no-wrap "$@" <$from
            exits $code --unverified sectorlock key test plain "$@" <$from
            exits $code --unverified sectorlock mount plain m --raw "$@" <$from
            exits $code --unverified sectorlock grow plain --size 20M "$@" <$from
            exits $code '' sectorlock check plain "$@" <$from; }
        refused 2 typo --type plain --sector-size 4096
        # The first sector, with the superblock, decrypts properly under these.
        refused 6 key --type plain --sector-size 4096 --iv-large-sectors
        test ! -e out; cmp plain before
        sectorlock decrypt plain - --type plain --sector-size 4096 <key | cmp - image
        sectorlock decrypt plain out --type plain --unverified <typo"#;
    site.checked(&format!("{MAKE_PLAIN}\n{script}"));
}

#[test]
fn a_plain_key_file_is_hashed_only_on_standard_input() {
    let Some(site) = Site::new(&["python3"]) else { return };
    let script = r#"P='--type plain --sector-size 4096'
        python3 -c 'import hashlib, sys; sys.stdout.buffer.write(hashlib.sha256(sys.stdin.buffer.read()).digest())' <key >raw
        sectorlock ls plain $P --key-file - <key
        sectorlock ls plain $P --key-file raw
        sectorlock ls plain $P --key-file - --hash plain <raw"#;
    site.checked(&format!("{MAKE_PLAIN}\n{script}"));
}

#[test]
fn another_volumes_header_is_refused() {
    let Some(site) = Site::new(&[]) else { return };
    site.checked(
        r#"for name in a b; do sectorlock create $name --size 8M --header $name.header $NEW; done
        O='--header b.header -d key'
        exits 4 --unverified sectorlock decrypt a out $O
        exits 4 --unverified sectorlock key export a --output out --no-wrap $O
        exits 4 --unverified sectorlock mount a m --raw $O
        exits 4 '"clean": false' sectorlock check a --json $O
        sectorlock mount a m --raw --read-only $O; sectorlock unmount m
        sectorlock key export b --output out --no-wrap $O"#,
    );
}

#[test]
fn tags_do_not_vouch_for_an_edited_cipher_name() {
    let Some(site) = Site::new(&["python3"]) else { return };
    site.checked(
        r#"rename() { python3 - "$@" <<'PY'
import hashlib, sys
with open(sys.argv[1], 'r+b') as file:
    for at in 0, 16384:
        file.seek(at); copy = bytearray(file.read(16384))
        head, segments = bytes(copy[4096:]).rstrip(b'\0').split(b'"segments":{"0"')
        segments = segments.replace(b'aes-xts-plain64', sys.argv[2].encode(), 1)
        copy[4096:] = (head + b'"segments":{"0"' + segments).ljust(12288, b'\0')
        copy[448:512] = bytes(64); copy[448:480] = hashlib.sha256(copy).digest()
        file.seek(at); file.write(copy)
PY
        }
        sectorlock create zeros --size 8M --integrity hmac-sha256 --filesystem none $NEW
        sectorlock check zeros -d key; sectorlock convert zeros copy -d key --new-key-file key $KDF
        rename zeros serpent-xts-plain64
        exits 4 --unverified sectorlock check zeros -d key
        exits 4 --unverified sectorlock convert zeros out -d key --new-key-file key $KDF
        sectorlock create ivs --size 8M $NEW; rename ivs aes-xts-plain64be
        exits 6 --unverified sectorlock convert ivs out -d key --new-key-file key $KDF
        truncate -s 4M disk; echo 'label: gpt' | sfdisk -q disk
        sectorlock encrypt disk table --sector-size 512 $NEW; sectorlock check table -d key
        rename table aes-xts-plain64be; exits 6 --unverified sectorlock check table -d key
        exits 0 'confirms the key' sectorlock decrypt zeros out -d key"#,
    );
}

#[test]
fn check_says_whether_it_could_verify_file_contents() {
    let Some(site) = Site::unmounted("8M", &[]) else { return };
    site.create("tagged", "8M --integrity hmac-sha256");
    for (name, verified) in [("vault", false), ("tagged", true)] {
        let check = format!("check {name} -d key");
        assert_eq!(site.json(&format!("{check} --json"))["file_contents_verified"], verified);
        assert_eq!(site.ok(&check).contains("File contents cannot be verified"), !verified);
    }
}

#[test]
fn a_filesystem_that_does_not_open_is_not_taken_on_its_signature() {
    let Some(site) = Site::new(&["mkfs.fat"]) else { return };
    // The wrong IV spoils only the first 16 bytes of each sector.
    site.checked(
        "truncate -s 8M image plain; mkfs.fat image
        sectorlock mount plain m --raw --unverified --type plain -c aes-cbc-essiv:sha256 <key
        dd if=image of=m/volume bs=1M conv=notrunc status=none; sectorlock unmount m
        sectorlock check plain --type plain -c aes-cbc-essiv:sha256 <key
        exits 6 --unverified sectorlock check plain --type plain -c aes-cbc-plain64 <key
        exits 6 --unverified sectorlock decrypt plain out --type plain -c aes-cbc-plain64 <key",
    );
}
