//! Packing, and all the packages that must be refused.

use std::fs;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;

use proptest::prelude::*;
use serde_json::{Value, json};
use toolbay_store::{SigningKey, Store, pack};
use toolbay_tests::{Ran, Scratch, assert_has, cc, properties};

type Files = Vec<(String, Vec<u8>)>;
type Spoil<'a> = &'a dyn Fn(&mut Files);

/// A plugin's folder with data, and a build of it for another CPU.
fn builds(s: &Scratch) -> [std::path::PathBuf; 2] {
    cc("answer.c", &s.outside("here/x.so"), &["-DNAME=\"x\""]);
    let mut other = fs::read(s.outside("here/x.so")).unwrap();
    other[18] = 243;
    s.write(s.outside("here/data/a"), "a").write(s.outside("here/data.txt"), "b").write(s.outside("other.so"), other);
    [s.outside("here"), s.outside("other.so")]
}

fn read(package: &[u8]) -> Files {
    let file = |mut entry: tar::Entry<'_, _>| {
        (entry.path().unwrap().display().to_string(), std::io::BufReader::new(&mut entry).bytes().flatten().collect())
    };
    tar::Archive::new(flate2::read::GzDecoder::new(package)).entries().unwrap().flatten().map(file).collect()
}

/// Writes names as they are, which the tar crate would refuse to.
fn write(files: &Files) -> Vec<u8> {
    let mut tar = tar::Builder::new(
        flate2::GzBuilder::new().operating_system(255).write(Vec::new(), flate2::Compression::default()),
    );
    for (name, bytes) in files {
        let mut header = tar::Header::new_ustar();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(if name.ends_with("link") { tar::EntryType::Symlink } else { tar::EntryType::Regular });
        header.set_size(if name.ends_with("huge") { 1 << 32 } else { bytes.len() as u64 });
        header.set_cksum();
        tar.append(&header, &bytes[..]).unwrap();
    }
    tar.into_inner().unwrap().finish().unwrap()
}

fn edit_index(files: &mut Files, change: impl FnOnce(&mut Value)) {
    let mut index = serde_json::from_slice(&files[0].1).unwrap();
    change(&mut index);
    files[0].1 = index.to_string().into();
}

#[test]
fn one_package_holds_several_platforms_and_a_key_is_private_and_kept() {
    let s = Scratch::default();
    builds(&s);
    assert_has!(s.cli(&["pack", "here"]).exits(2).err, "toolbay keygen");
    let signer = s.cli(&["keygen"]).exits(0).out;
    assert_eq!(
        s.outside("home/.local/share/toolbay/keys/toolbay.key").metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
    assert_has!(s.cli(&["keygen"]).exits(1).err, "never replaced");
    assert_has!(s.cli(&["pack", "here", "here"]).exits(1).err, "second build");
    assert_has!(
        s.cli(&["pack", "other.so", toolbay_tests::library("math").to_str().unwrap()]).exits(1).err,
        "another manifest"
    );

    assert_eq!(s.cli(&["pack", "here", "other.so"]).exits(0).out, "x-1.0.0.toolbay\n");
    let found = s.cli(&["inspect", "x-1.0.0.toolbay", "--json"]).exits(0).json();
    assert_eq!((found["signer"].as_str(), found["platforms"].as_array().unwrap().len()), (Some(signer.trim()), 2));
    s.cli(&["install", "x-1.0.0.toolbay", "--yes"]).exits(0);
    assert_eq!(s.cli(&["call", "x"]).out, "x\n");
}

#[test]
fn a_bad_package_is_refused_with_its_cause_before_anything_is_installed() {
    let s = Scratch::default();
    let (builds, file, key) =
        (builds(&s), s.outside("p.toolbay"), SigningKey::generate(&s.outside("k.key"), None).unwrap());
    let packed = |builds, key| pack(builds, key, Some(&file)).map(|_| read(&fs::read(&file).unwrap())).unwrap();
    let (signed, unsigned, foreign) = (packed(&builds, Some(&key)), packed(&builds, None), packed(&builds[1..], None));
    let here = toolbay_root::lockfile::platform();
    let cases: [(&Files, Spoil<'_>, &str); 12] = [
        (&signed, &|files| files[2].1[0] ^= 1, "does not match its hash"),
        (
            &signed,
            &|files| edit_index(files, |index| index["manifest"]["version"] = json!("2")),
            "signature does not match",
        ),
        (&signed, &|files| drop(files.pop()), "lacks a file"),
        (&signed, &|files| files.push(("builds/extra".into(), vec![])), "not in its list"),
        (&signed, &|files| files.push(("../escaped".into(), vec![])), "leaves it"),
        (&signed, &|files| files.push(("builds/link".into(), vec![])), "is a link"),
        (&signed, &|files| files.push(("builds/huge".into(), vec![])), "too large"),
        (
            &unsigned,
            &|files| {
                edit_index(files, |index| index["builds"][&here]["/escaped"] = index["builds"][&here]["x.so"].clone())
            },
            "leaves it",
        ),
        (
            &unsigned,
            &|files| edit_index(files, |index| index["builds"][&here]["x.so"]["size"] = json!(2u64 << 30)),
            "too large",
        ),
        (&unsigned, &|files| edit_index(files, |index| index["manifest"]["name"] = json!("y")), "another manifest"),
        (&unsigned, &|files| edit_index(files, |index| index["format"] = json!(3)), "format 3"),
        (&foreign, &|_| {}, "only for riscv64-linux"),
    ];
    for (original, spoil, told) in cases {
        let mut files = original.clone();
        spoil(&mut files);
        assert_has!(s.write(&file, write(&files)).cli(&["install", "p.toolbay", "--yes"]).exits(1).err, told);
        let left = Ran::of(s.program("find").arg(&s.root).args(["-type", "f", "-printf", "%f"]), "");
        assert_eq!(left.out, ".lock");
    }
    s.write(&file, write(&signed)).cli(&["install", "p.toolbay", "--yes"]).exits(0);
}

#[test]
fn any_changed_missing_or_added_byte_is_refused() {
    let s = Scratch::default();
    let (file, store) =
        (s.outside("p.toolbay"), Store::new(toolbay::Root::at(&s.root).unwrap(), toolbay::Host::builder));
    pack(&builds(&s), Some(&SigningKey::generate(&s.outside("k.key"), None).unwrap()), Some(&file)).unwrap();
    let whole = fs::read(&file).unwrap();
    let is_read =
        |bytes: &[u8]| fs::write(&file, bytes).map(|()| store.inspect(file.to_str().unwrap()).is_ok()).unwrap();
    assert!(is_read(&whole) && !is_read(&[&whole[..], b"x"].concat()));
    let places = prop_oneof![0..12usize, 0..whole.len(), whole.len() - 8..whole.len()];
    let check = |at: usize| {
        let mut changed = whole.clone();
        changed[at] = !changed[at];
        prop_assert!(!is_read(&changed) && !is_read(&whole[..at]));
        Ok(())
    };
    properties(100).run(&places, check).unwrap();
}
