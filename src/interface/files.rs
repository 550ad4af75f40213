//! Finds definition files, works out which type each should hold, and reads them.

use std::collections::BTreeSet;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::definition::{Kind, Place};
use super::limits::MAX_FILE_SIZE;
use crate::{Error, Result};

/// A definition file.
#[derive(Clone)]
pub(super) struct File {
    pub(super) path: PathBuf,
    /// `package/kind/Name`, unless this is an IDL file outside a package.
    pub(super) name: Option<String>,
    /// `None` for IDL.
    pub(super) kind: Option<Kind>,
}

pub(super) fn cannot_read(path: &Path) -> impl FnOnce(std::io::Error) -> Error {
    move |source| Error::system(format!("read {path:?}"), source)
}

/// The text of a file, with no byte-order mark and with `\n` between its lines.
pub(super) fn read(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE_SIZE + 1).read_to_end(&mut bytes))
        .map_err(cannot_read(path))?;
    if bytes.len() as u64 > MAX_FILE_SIZE {
        return Err(Place::start_of(path).error(format!("the file is over the limit of {} MiB", MAX_FILE_SIZE >> 20)));
    }
    if bytes.contains(&0) {
        return Err(Place::start_of(path).error("the file is not UTF-8 text; save it in that encoding"));
    }
    // A comment may be in any encoding. Values are checked for what this replaces.
    let text = String::from_utf8_lossy(&bytes);
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

/// The definition files at or under `path`, in a fixed order.
pub(super) fn find(path: &Path) -> Result<Vec<File>> {
    let path = std::path::absolute(path).map_err(cannot_read(path))?;
    // A package takes its name from its folder, which `..` does not give.
    let path =
        if path.iter().any(|part| part == "..") { path.canonicalize().map_err(cannot_read(&path))? } else { path };
    let mut found = Vec::new();
    if path.metadata().map_err(cannot_read(&path))?.is_dir() {
        walk(&path, &mut BTreeSet::new(), &mut found)?;
    } else {
        found.extend(identify(path)?);
    }
    Ok(found)
}

/// The files of the packages that are installed in a `share` folder. What cannot be read is not installed.
pub(super) fn installed(share: &Path) -> Vec<File> {
    let packages = entries(share).unwrap_or_default();
    let folders = packages.iter().flat_map(|package| Kind::ALL.map(|kind| package.join(kind.word())));
    folders.flat_map(|folder| entries(&folder).unwrap_or_default()).filter_map(|path| identify(path).ok()?).collect()
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listing = fs::read_dir(folder).and_then(|listing| listing.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = listing.map_err(cannot_read(folder))?;
    paths.retain(|path| !name_of(path).starts_with('.'));
    paths.sort();
    Ok(paths)
}

fn walk(folder: &Path, visited: &mut BTreeSet<PathBuf>, found: &mut Vec<File>) -> Result<()> {
    /// What cargo and colcon put in the folders that hold their output.
    const SKIP_MARKERS: [&str; 3] = ["CACHEDIR.TAG", "COLCON_IGNORE", "AMENT_IGNORE"];
    if !visited.insert(folder.canonicalize().map_err(cannot_read(folder))?) {
        return Ok(());
    }
    for path in entries(folder)? {
        if !path.is_dir() {
            found.extend(identify(path)?);
        } else if !SKIP_MARKERS.iter().any(|marker| path.join(marker).exists()) {
            walk(&path, visited, found)?;
        }
    }
    Ok(())
}

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

fn identify(path: PathBuf) -> Result<Option<File>> {
    let Some((stem, extension)) = name_of(&path).rsplit_once('.') else { return Ok(None) };
    let extension = extension.to_ascii_lowercase();
    let kind = Kind::from_word(&extension);
    if kind.is_none() && extension != "idl" {
        return Ok(None);
    }
    let folder = path.parent().unwrap_or(&path);
    let folder_kind = Kind::from_word(name_of(folder));
    // rosidl installs an IDL file beside each definition, and older releases also a file for each half of a service.
    let is_derived = match (kind, folder_kind) {
        (None, Some(folder_kind)) => path.with_extension(folder_kind.word()).exists(),
        (Some(Kind::Message), Some(Kind::Service)) => Kind::Service.suffixes().iter().any(|end| stem.ends_with(end)),
        _ => false,
    };
    if is_derived {
        return Ok(None);
    }
    let Some(name_kind) = kind.or(folder_kind) else { return Ok(Some(File { path, name: None, kind })) };
    let root = folder.ancestors().find_map(|above| match Kind::from_word(name_of(above)) {
        Some(_) => above.parent(),
        None => above.join("package.xml").exists().then_some(above),
    });
    let root = root.ok_or_else(|| {
        Place::start_of(&path).error(format!("it is in no package; move it to PACKAGE/{extension}/{stem}.{extension}"))
    })?;
    let name = Some(format!("{}/{}/{stem}", package_name(root), name_kind.word()));
    Ok(Some(File { path, name, kind }))
}

/// The name in the package's manifest, or else that of its folder.
fn package_name(root: &Path) -> String {
    let manifest = read(&root.join("package.xml")).unwrap_or_default();
    let uncommented: String = manifest.split("-->").filter_map(|piece| piece.split("<!--").next()).collect();
    let declared = uncommented.split_once("<name>").and_then(|(_, rest)| rest.split_once("</name>"));
    declared.map_or(name_of(root), |(name, _)| name.trim()).into()
}
