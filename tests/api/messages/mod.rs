//! Encoding, definition files, generated code and messages typed at run time.

mod bundled;
#[cfg(feature = "cli")]
mod command;
mod dynamic;
mod extensible;
#[cfg(feature = "serde")]
mod generated;
mod idl;
mod keys;
mod malformed;
mod mismatch;
mod msg;
mod plain;
mod properties;

use std::path::{Path, PathBuf};
use std::{fs, thread};

use spindle::cdr::{Message, PayloadKind, Representation, codec_of};
use spindle::interface::{Catalog, DynamicType};

/// Bytes from hexadecimal digits, with any spaces between them.
fn hex(text: &str) -> Vec<u8> {
    let digits: Vec<_> = text.chars().filter_map(|digit| digit.to_digit(16)).collect();
    digits.chunks(2).map(|pair| (pair[0] << 4 | pair[1]) as u8).collect()
}

/// The payload of `value`, after checking that it reads back, and that the run-time form of its type agrees.
#[track_caller]
fn encoded<T: Message + PartialEq + std::fmt::Debug>(value: &T, representation: Representation) -> Vec<u8> {
    let (codec, dynamic) = (codec_of::<T>(), DynamicType::of::<T>().codec());
    let (mut payload, mut again) = (Vec::new(), Vec::new());
    codec.encode(value, PayloadKind::Sample, representation, &mut payload).unwrap();
    assert_eq!(&codec.decode(&payload, PayloadKind::Sample).unwrap(), value);
    let message = dynamic.decode(&payload, PayloadKind::Sample).unwrap();
    dynamic.encode(&message, PayloadKind::Sample, representation, &mut again).unwrap();
    assert_eq!(again, payload);
    assert_eq!(dynamic.key_hash(&message), codec.key_hash(value));
    assert_eq!(codec.key_hash_of_payload(&payload, PayloadKind::Sample).unwrap(), codec.key_hash(value));
    payload
}

/// A fresh folder for the calling test, holding these files.
fn folder(files: &[(&str, impl AsRef<[u8]>)]) -> PathBuf {
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join(thread::current().name().unwrap().replace("::", "-"));
    if root.exists() {
        fs::remove_dir_all(&root).unwrap();
    }
    for (name, contents) in files {
        fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
        fs::write(root.join(name), contents).unwrap();
    }
    root
}

fn catalog(files: &[(&str, impl AsRef<[u8]>)]) -> Catalog {
    let mut catalog = Catalog::new();
    catalog.add_path(folder(files)).unwrap();
    catalog
}

#[track_caller]
fn assert_fails<T, E: std::fmt::Display>(outcome: Result<T, E>, expected: &str) {
    let message = outcome.err().unwrap_or_else(|| panic!("expected an error with {expected:?}")).to_string();
    assert!(message.contains(expected), "{message:?} lacks {expected:?}");
}
