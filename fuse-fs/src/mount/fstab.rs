//! The way that `mount` and `/etc/fstab` call us: `sectorlock FILE DIR -o key-file=F,ro`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use clap::Args;

use super::Mount;
use crate::flags::open::Opens;

/// Supplies a missing `mount`, and turns each option of `-o` that names a long flag into that flag.
pub(crate) fn rewrite_fstab_arguments(
    mut arguments: Vec<OsString>,
    is_command: impl Fn(&OsStr) -> bool,
) -> Vec<OsString> {
    let Some(first) = arguments.get(1) else { return arguments };
    let is_positional = |argument: &OsString| !argument.as_bytes().starts_with(b"-");
    // A mistyped command should be reported as one.
    let looks_like_fstab = is_positional(first)
        && arguments.get(2).is_some_and(is_positional)
        && (first.as_bytes().contains(&b'/')
            || Path::new(first).exists()
            || arguments.get(3).is_some_and(|third| third == "-o"))
        && first != "help"
        && !is_command(first);
    if looks_like_fstab {
        arguments.insert(1, "mount".into());
    }
    if arguments[1] != "mount" {
        return arguments;
    }

    let mut rewritten = Vec::new();
    let mut rest = arguments.into_iter();
    while let Some(argument) = rest.next() {
        match argument.as_bytes() {
            b"--" => rewritten.extend([argument].into_iter().chain(rest.by_ref())),
            b"-o" => {
                rewritten.extend(rest.next().map_or(vec![argument], |list| expand(list.as_bytes())))
            }
            [b'-', b'o', list @ ..] => rewritten.extend(expand(list)),
            _ => rewritten.push(argument),
        }
    }
    rewritten
}

fn expand(list: &[u8]) -> Vec<OsString> {
    let command = Opens::<Mount>::augment_args(clap::Command::new("mount"));
    let is_flag = |name: &str| {
        command.get_arguments().any(|flag| {
            flag.get_long() == Some(name)
                || flag.get_all_aliases().is_some_and(|all| all.contains(&name))
        })
    };
    let as_argument = |option: Vec<u8>| {
        let (name, value) =
            option.split_at(option.iter().take_while(|&&byte| byte != b'=').count());
        let name = String::from_utf8_lossy(name).replace('_', "-");
        OsString::from_vec(match is_flag(&name) {
            true => [b"--", name.as_bytes(), value].concat(),
            false => [b"-o=", &option[..]].concat(),
        })
    };
    split(list).into_iter().filter(|option| !option.is_empty()).map(as_argument).collect()
}

/// Splits at commas. A backslash keeps the comma or backslash after it.
fn split(list: &[u8]) -> Vec<Vec<u8>> {
    let (mut options, mut option) = (Vec::new(), Vec::new());
    let mut bytes = list.strip_prefix(b"=").unwrap_or(list).iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        match byte {
            b',' => options.push(std::mem::take(&mut option)),
            b'\\' => option.push(bytes.next_if(|next| b",\\".contains(next)).unwrap_or(byte)),
            _ => option.push(byte),
        }
    }
    options.push(option);
    options
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rewrite(line: &str) -> String {
        let arguments = line.split(' ').map(OsString::from).collect();
        rewrite_fstab_arguments(arguments, |word| word == "mount" || word == "cat")
            .join(" ".as_ref())
            .into_string()
            .unwrap()
    }

    #[test]
    fn options_that_name_flags_become_flags() {
        assert_eq!(
            rewrite(r"p /v.img /v -o rw,key-file=/a\,b_c,allow_other,readonly,dev"),
            "p mount /v.img /v -o=rw --key-file=/a,b_c --allow-other --readonly -o=dev"
        );
        assert_eq!(rewrite("p mount -oidle=1m -- -o v"), "p mount --idle=1m -- -o v");
    }

    #[test]
    fn other_command_lines_stay_as_they_are() {
        for line in ["p", "p --help", "p moutn a b", "p cat a b -o c", "p /v.img", "p mount a b -o"]
        {
            assert_eq!(rewrite(line), line);
        }
    }
}
