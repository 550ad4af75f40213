//! Chooses what to generate and where the code goes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::definition::{Item, Kind, ros_name};
use super::rust::{Serde, Writer};
use super::{Catalog, files};
use crate::cdr::Type;
use crate::{Error, Result};

/// Generates Rust from `.msg`, `.srv`, `.action` and `.idl` files, with a module for each package.
///
/// The whole of a `build.rs`, for packages laid out as `interfaces/my_robot/msg/Battery.msg`:
///
/// ```no_run
/// fn main() -> spindle::Result<()> {
///     spindle::interface::Generator::new("interfaces").build()
/// }
/// ```
///
/// [`include_interfaces!`](crate::include_interfaces) then declares `my_robot::Battery`. A type that the files refer
/// to is looked up as by [`Catalog::from_env`]. If it equals a bundled type, that is used; otherwise it is generated too.
#[derive(Clone, Debug)]
pub struct Generator {
    inputs: Vec<PathBuf>,
    dependencies: Vec<PathBuf>,
    serde: bool,
}

/// Declares the modules that [`Generator::build`](crate::interface::Generator::build) generated in `build.rs`.
#[macro_export]
macro_rules! include_interfaces {
    () => {
        include!(concat!(env!("OUT_DIR"), "/spindle_interfaces.rs"));
    };
}

impl Generator {
    /// Generates every type in a file, or under a folder.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { inputs: vec![path.into()], dependencies: Vec::new(), serde: false }
    }

    /// Generates every type in another file or folder as well.
    #[must_use]
    pub fn input(mut self, path: impl Into<PathBuf>) -> Self {
        self.inputs.push(path.into());
        self
    }

    /// Looks in a folder for the types that the inputs refer to, and generates only those.
    #[must_use]
    pub fn dependencies(mut self, path: impl Into<PathBuf>) -> Self {
        self.dependencies.push(path.into());
        self
    }

    /// Derives `Serialize` and `Deserialize`. The crate needs `serde`, and this crate's `serde` feature.
    #[must_use]
    pub fn serde(mut self, enabled: bool) -> Self {
        self.serde = enabled;
        self
    }

    /// The Rust source.
    pub fn generate(&self) -> Result<String> {
        self.source(&mut Catalog::from_env())
    }

    /// Writes the source to a file, which is either replaced whole or left as it was.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        replace_file(path.as_ref(), &self.generate()?)
    }

    /// For a `build.rs`: writes the source where [`include_interfaces!`](crate::include_interfaces) finds it, and has
    /// cargo run the script again when a definition changes.
    pub fn build(&self) -> Result<()> {
        let out_dir = env::var_os("OUT_DIR")
            .ok_or_else(|| Error::invalid("call to `build`", "OUT_DIR is not set; outside a build.rs, call `write`"))?;
        let mut catalog = Catalog::from_env();
        let source = self.source(&mut catalog)?;
        println!("cargo::rerun-if-env-changed=AMENT_PREFIX_PATH");
        for path in self.inputs.iter().chain(&self.dependencies).chain(catalog.parsed_files()) {
            // A line break in a name would start another instruction to cargo.
            println!("cargo::rerun-if-changed={}", path.to_string_lossy().lines().next().unwrap_or_default());
        }
        replace_file(&Path::new(&out_dir).join("spindle_interfaces.rs"), &source)
    }

    fn source(&self, catalog: &mut Catalog) -> Result<String> {
        self.dependencies.iter().try_for_each(|path| catalog.add_path(path).map(drop))?;
        let inputs = self.inputs.iter().map(|path| catalog.add_files(path)).collect::<Result<Vec<_>>>()?.concat();
        let mut input_paths = BTreeSet::new();
        for file in &inputs {
            match &file.name {
                Some(name) => drop(catalog.parse_file_for(name)?),
                None => catalog.parse_idl(&file.path)?,
            }
            input_paths.insert(file.path.canonicalize().map_err(files::cannot_read(&file.path))?);
        }
        let own = catalog.definitions().iter().filter(|(name, definition)| {
            // rosidl's typedefs only serve to spell arrays, and its constants are generated with their messages.
            let is_noise = match definition.item {
                Item::Alias(_) => ros_name(name).is_some(),
                Item::Constant(..) => name.rsplit_once("_Constants::").and_then(|(owner, _)| ros_name(owner)).is_some(),
                _ => false,
            };
            !is_noise && definition.place.file.canonicalize().is_ok_and(|path| input_paths.contains(&path))
        });
        let mut wanted: BTreeSet<&str> = own.map(|(name, _)| name.as_str()).collect();
        let mut bundled = Catalog::new();
        let mut unvisited: Vec<&str> = wanted.iter().copied().collect();
        while let Some(name) = unvisited.pop() {
            for used in types_used_by(&catalog.definitions()[name].item) {
                let Some((used, definition)) = catalog.definitions().get_key_value(used) else { continue };
                let is_bundled = bundled.load(used)?.is_some_and(|known| known.item == definition.item);
                if !is_bundled && wanted.insert(used) {
                    unvisited.push(used);
                }
            }
        }
        let serde = if self.serde { Serde::Derived } else { Serde::None };
        Ok(Writer::new(catalog.definitions(), &wanted, serde).write(|_| None))
    }
}

/// The names of the structs, enums and unions that an item refers to directly.
fn types_used_by(item: &Item) -> Vec<&str> {
    fn named(ty: &Type) -> Option<&str> {
        match ty {
            Type::Primitive(_) | Type::String { .. } => None,
            Type::Array(element, _) | Type::Sequence(element, _) => named(element),
            Type::Struct(ty) => Some(&ty.name),
            Type::Enum(ty) => Some(&ty.name),
            Type::Union(ty) => Some(&ty.name),
        }
    }
    let types: Vec<&Type> = match item {
        Item::Type(Type::Struct(ty)) => ty.members.iter().map(|member| &member.ty).collect(),
        Item::Type(Type::Union(ty)) => ty.cases.iter().flat_map(|case| &case.ty).chain([&ty.discriminator]).collect(),
        Item::Alias(ty) | Item::Constant(ty, _) => vec![ty],
        Item::Service(ty) => ty.members.iter().take(Kind::Service.suffixes().len()).map(|part| &part.ty).collect(),
        Item::Action(ty) => ty.members.iter().take(Kind::Action.suffixes().len()).map(|part| &part.ty).collect(),
        Item::Type(_) | Item::Enumerator(_) | Item::Derived(_) => Vec::new(),
    };
    types.into_iter().filter_map(named).collect()
}

fn replace_file(path: &Path, contents: &str) -> Result<()> {
    let failed = |source| Error::system(format!("write {path:?}"), source);
    // A link is followed, and a device or pipe is written to: renaming would destroy them.
    let target = path.canonicalize().unwrap_or_else(|_| path.into());
    if path.exists() && !target.is_file() {
        return fs::write(path, contents).map_err(failed);
    }
    // An untouched file spares cargo a rebuild.
    if fs::read(&target).is_ok_and(|old| old == contents.as_bytes()) {
        return Ok(());
    }
    let draft = target.with_added_extension(format!("{}.tmp", std::process::id()));
    let folder = target.parent().map_or(Ok(()), fs::create_dir_all);
    let outcome = folder.and_then(|()| fs::write(&draft, contents)).and_then(|()| fs::rename(&draft, &target));
    outcome.inspect_err(|_| drop(fs::remove_file(&draft))).map_err(failed)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// After a change to the generator or to the table, run this with `SPINDLE_REGENERATE=1`.
    #[test]
    fn the_bundled_types_are_what_the_generator_writes() {
        let mut catalog = Catalog::new();
        for name in catalog.names().unwrap() {
            catalog.find(&name).unwrap();
        }
        let wanted = catalog.definitions().keys().map(String::as_str).collect();
        let manifest = include_str!("../../Cargo.toml");
        let source = Writer::new(catalog.definitions(), &wanted, Serde::Bundled).write(|package| {
            manifest.contains(&format!("\n{package} = [")).then(|| format!("#[cfg(feature = {package:?})]"))
        });
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/msgs/generated.rs");
        if env::var_os("SPINDLE_REGENERATE").is_some() {
            replace_file(&path, &source).unwrap();
        }
        assert!(files::read(&path).unwrap() == source, "{path:?} is out of date");
    }
}
