//! Where types are looked up: an index of files, each parsed when it is first needed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::definition::{Definition, Item, Kind, Place, ros_name};
use super::files::{self, File};
use super::limits::{self, Limits};
use super::{DynamicType, bundled, idl, msg, show};
use crate::cdr::{StructType, Type, TypeHash, action_types, service_types};
use crate::{Error, Result};

/// The types that a program can name at run time: those in given folders, then those of an installed ROS 2, then the
/// bundled ones, whatever the cargo features.
///
/// A type is named `package/msg/Name` (or `package/Name`), `package/srv/Name`, `package/srv/Name_Request` and so on,
/// or `module::Name` if it comes from plain IDL.
///
/// ```
/// let point = spindle::interface::Catalog::new().message("geometry_msgs/Point")?;
/// assert_eq!(point.parse_yaml("x: 0.5")?.get("x")?.as_f64(), Some(0.5));
/// # Ok::<(), spindle::Error>(())
/// ```
#[derive(Clone)]
pub struct Catalog {
    sources: BTreeMap<String, Source>,
    /// IDL files outside any package, whose types are known only once they are parsed.
    loose: Vec<PathBuf>,
    /// Where `#include` looks.
    include_folders: Vec<PathBuf>,
    definitions: BTreeMap<String, Definition>,
    parsed: BTreeSet<PathBuf>,
    /// The files being parsed, each waiting for the next.
    in_progress: Vec<PathBuf>,
    limits: Limits,
}

#[derive(Clone)]
enum Source {
    Bundled(&'static str),
    Installed(File),
    Given(File),
}

impl Default for Catalog {
    fn default() -> Self {
        Self::new()
    }
}

impl std::fmt::Debug for Catalog {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Catalog").field("folders", &self.include_folders).finish_non_exhaustive()
    }
}

impl Catalog {
    /// The bundled types.
    pub fn new() -> Self {
        Self {
            sources: bundled::entries().map(|(name, text)| (name.into(), Source::Bundled(text))).collect(),
            loose: Vec::new(),
            include_folders: Vec::new(),
            definitions: BTreeMap::new(),
            parsed: BTreeSet::new(),
            in_progress: Vec::new(),
            limits: Limits::default(),
        }
    }

    /// The bundled types and those installed under the prefixes in `AMENT_PREFIX_PATH`.
    pub fn from_env() -> Self {
        let mut catalog = Self::new();
        let prefixes = std::env::var_os("AMENT_PREFIX_PATH").unwrap_or_default();
        let prefixes = std::env::split_paths(&prefixes).filter(|prefix| !prefix.as_os_str().is_empty());
        catalog.include_folders.extend(prefixes.map(|prefix| prefix.join("share")));
        for file in catalog.include_folders.iter().rev().flat_map(|share| files::installed(share)) {
            catalog.sources.extend(file.name.clone().map(|name| (name, Source::Installed(file))));
        }
        catalog
    }

    /// Adds a definition file, or all those under a folder. Packages are laid out as `package/msg/Name.msg`; plain IDL
    /// files can be anywhere. It is an error if there are none, or if two differing files define one type, and then
    /// nothing is added.
    pub fn add_path(&mut self, path: impl AsRef<Path>) -> Result<&mut Self> {
        self.add_files(path.as_ref())?;
        Ok(self)
    }

    /// The names of all messages, services and actions, sorted.
    pub fn names(&mut self) -> Result<Vec<String>> {
        self.parse_loose_files()?;
        let plain = self.definitions.iter().filter(|(name, definition)| {
            let is_group = matches!(definition.item, Item::Service(_) | Item::Action(_));
            is_group || matches!(definition.item, Item::Type(Type::Struct(_))) && file_name_for(name) == *name
        });
        let names: BTreeSet<_> = self.sources.keys().chain(plain.map(|(name, _)| name)).cloned().collect();
        Ok(names.into_iter().collect())
    }

    /// A message type, or a part of a service or action such as `std_srvs/srv/SetBool_Request`.
    pub fn message(&mut self, name: &str) -> Result<DynamicType> {
        let name = self.find(name)?;
        let reason = match &self.definitions[&name].item {
            Item::Type(Type::Struct(ty)) | Item::Alias(Type::Struct(ty)) | Item::Derived(ty) => {
                return Ok(DynamicType::new(ty.clone()));
            }
            Item::Service(_) => "it is a service; add _Request or _Response to its name",
            Item::Action(_) => "it is an action; add _Goal, _Result or _Feedback to its name",
            _ => "it is not a struct",
        };
        Err(Error::invalid(format!("message type {name}"), reason))
    }

    /// The hash that ROS 2 computes for a message, service or action.
    pub fn type_hash(&mut self, name: &str) -> Result<TypeHash> {
        let name = self.find(name)?;
        self.definitions[&name].struct_type().and_then(|ty| ty.type_hash()).ok_or_else(|| {
            Error::invalid(
                format!("type {name}"),
                "it has no RIHS01 hash, which only types that ROS 2 can describe have",
            )
        })
    }

    /// A type's definition in the syntax of `.msg` files, with the members of nested types indented under them.
    pub fn show(&mut self, name: &str) -> Result<String> {
        let name = self.find(name)?;
        Ok(show::definition_text(&name, &self.definitions))
    }

    pub(super) fn add_files(&mut self, path: &Path) -> Result<Vec<File>> {
        let found = files::find(path)?;
        if found.is_empty() {
            return Err(Error::invalid(format!("path {path:?}"), "it holds no .msg, .srv, .action or .idl file"));
        }
        let mut sources = self.sources.clone();
        for file in &found {
            if let Some(name) = &file.name
                && let Some(Source::Given(earlier)) = sources.insert(name.clone(), Source::Given(file.clone()))
                && files::read(&earlier.path)? != files::read(&file.path)?
            {
                return Err(Place::start_of(&file.path).error(format!("{name} is also defined by {:?}", earlier.path)));
            }
        }
        self.sources = sources;
        self.loose.extend(found.iter().filter(|file| file.name.is_none()).map(|file| file.path.clone()));
        self.include_folders.insert(0, path.into());
        self.forget();
        Ok(found)
    }

    /// Starts afresh, after a failure or when new files may change what a name means.
    fn forget(&mut self) {
        self.definitions.clear();
        self.parsed.clear();
        self.in_progress.clear();
        self.limits = Limits::default();
    }

    pub(super) fn definitions(&self) -> &BTreeMap<String, Definition> {
        &self.definitions
    }

    pub(super) fn definition_mut(&mut self, name: &str) -> Option<&mut Definition> {
        self.definitions.get_mut(name)
    }

    pub(super) fn parsed_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.parsed.iter().filter(|path| path.is_absolute())
    }

    /// Loads the type that a user names, and gives its full name.
    pub(super) fn find(&mut self, name: &str) -> Result<String> {
        let candidates: Vec<String> = match *name.split('/').collect::<Vec<_>>() {
            [package, own] => Kind::ALL.iter().map(|kind| format!("{package}/{}/{own}", kind.word())).collect(),
            _ => vec![ros_name(name).unwrap_or_else(|| name.into())],
        };
        for candidate in candidates {
            if self.load(&candidate)?.is_some() {
                return Ok(candidate);
            }
        }
        Err(Error::invalid(format!("type {name:?}"), self.why_unknown(name)))
    }

    /// The definition of `name`, after parsing the file that should hold it.
    pub(super) fn load(&mut self, name: &str) -> Result<Option<&Definition>> {
        if !self.definitions.contains_key(name) {
            self.parse_file_for(name)?;
        }
        if !self.definitions.contains_key(name) && self.in_progress.is_empty() {
            self.parse_loose_files()?;
        }
        Ok(self.definitions.get(name))
    }

    fn source_for<'a>(&self, name: &'a str) -> Option<(&'a str, &Source)> {
        [name, file_name_for(name)].into_iter().find_map(|name| Some((name, self.sources.get(name)?)))
    }

    /// Says whether there is such a file.
    pub(super) fn parse_file_for(&mut self, name: &str) -> Result<bool> {
        let Some((name, source)) = self.source_for(name) else { return Ok(false) };
        match source.clone() {
            Source::Bundled(text) => self.parse_once(Path::new(name), |catalog, start| {
                let kind = name.split('/').nth(1).and_then(Kind::from_word).unwrap_or(Kind::Message);
                msg::parse(catalog, name, kind, &text.replace(';', "\n"), start)
            })?,
            Source::Installed(File { path, kind, .. }) | Source::Given(File { path, kind, .. }) => match kind {
                None => self.parse_idl(&path)?,
                Some(kind) => {
                    self.parse_once(&path, |catalog, start| {
                        msg::parse(catalog, name, kind, &files::read(&path)?, start)
                    })?;
                }
            },
        }
        Ok(true)
    }

    pub(super) fn parse_loose_files(&mut self) -> Result<()> {
        self.loose.clone().iter().try_for_each(|path| self.parse_idl(path))
    }

    pub(super) fn parse_idl(&mut self, path: &Path) -> Result<()> {
        let path = path.canonicalize().map_err(files::cannot_read(path))?;
        self.parse_once(&path, |catalog, start| idl::parse(catalog, &files::read(&path)?, start))
    }

    fn parse_once(&mut self, path: &Path, parse: impl FnOnce(&mut Self, &Place) -> Result<()>) -> Result<()> {
        if !self.parsed.insert(path.into()) {
            return Ok(());
        }
        let start = Place::start_of(path);
        self.in_progress.push(path.into());
        let too_deep = self.in_progress.len() > limits::MAX_DEPTH;
        let outcome = if too_deep { Err(start.error(limits::too_deep())) } else { parse(self, &start) };
        self.in_progress.pop();
        outcome.inspect_err(|_| self.forget())
    }

    /// Parses the file that an `#include` at `place` names.
    pub(super) fn include(&mut self, target: &str, place: &Place) -> Result<()> {
        if self.parse_file_for(target.trim_end_matches(".idl"))? {
            return Ok(());
        }
        let folders = place.file.parent().into_iter().chain(self.include_folders.iter().map(PathBuf::as_path));
        let found = folders.map(|folder| folder.join(target)).find(|path| path.is_file());
        self.parse_idl(
            &found.ok_or_else(|| place.error(format!("cannot find {target:?}; add the folder that holds it")))?,
        )
    }

    /// The message that a field at `place` refers to.
    pub(super) fn nested(&mut self, name: &str, place: &Place) -> Result<Type> {
        if let Some(ty) = self.load(name)?.and_then(Definition::struct_type) {
            return Ok(Type::Struct(ty.clone()));
        }
        let is_being_parsed = |file: &File| self.in_progress.iter().any(|path| same_file(path, &file.path));
        Err(place.error(match self.source_for(name) {
            Some((_, Source::Given(file) | Source::Installed(file))) if is_being_parsed(file) => {
                limits::contains_itself(name)
            }
            _ => format!("{name}: {}", self.why_unknown(name)),
        }))
    }

    fn why_unknown(&self, name: &str) -> String {
        if let Some((_, Source::Given(file) | Source::Installed(file))) = self.source_for(name) {
            return format!("{:?} does not define it", file.path);
        }
        let own_name = |name: &str| name.rsplit(['/', ':']).next().unwrap_or_default().to_ascii_lowercase();
        let similar =
            self.sources.keys().chain(self.definitions.keys()).filter(|known| own_name(known) == own_name(name));
        let full_name = if name.matches('/').count() == 1 { name.replace('/', "/msg/") } else { name.into() };
        let misspelt =
            || crate::spelling::near_miss(file_name_for(&full_name), self.sources.keys().map(String::as_str));
        match similar.min_by_key(|known| known.len()).map(String::as_str).or_else(misspelt) {
            Some(known) => format!("there is no such type; did you mean {known}?"),
            None => "there is no such type among the bundled ones, the given folders and AMENT_PREFIX_PATH".into(),
        }
    }

    pub(super) fn check_limits(&mut self, ty: &Type, place: &Place) -> Result<()> {
        self.limits.check(ty).map_err(|reason| place.error(reason))
    }

    /// A name may be defined again in the same way, as rosidl does with its array typedefs.
    pub(super) fn define(&mut self, name: String, definition: Definition) -> Result<()> {
        if let Item::Type(ty) = &definition.item {
            self.check_limits(ty, &definition.place)?;
        }
        match self.definitions.get(&name) {
            None => drop(self.definitions.insert(name, definition)),
            Some(earlier) if earlier.item == definition.item => {}
            Some(earlier) => {
                return Err(definition.place.error(format!("{name} is already defined at {}", earlier.place)));
            }
        }
        Ok(())
    }

    /// Defines a service or action, and the types derived from it, if all of its messages are defined.
    pub(super) fn define_group(&mut self, name: &str, kind: Kind, place: &Place) -> Result<()> {
        let part = |suffix: &&str| self.definitions.get(&format!("{name}{suffix}"))?.struct_type().cloned();
        let parts: Vec<Arc<StructType>> = kind.suffixes().iter().filter_map(part).collect();
        let (item, types): (fn(_) -> _, Vec<_>) = match (kind, parts.as_slice()) {
            (Kind::Service, [request, response]) => {
                (Item::Service, service_types(name, request.clone(), response.clone()).into())
            }
            (Kind::Action, [goal, result, feedback]) => {
                (Item::Action, action_types(name, [goal, result, feedback].map(Arc::clone)))
            }
            _ => return Ok(()),
        };
        types.into_iter().try_for_each(|ty| {
            let item = if ty.name == name { item } else { Item::Derived };
            self.define(ty.name.clone(), Definition::new(item(ty), place.clone()))
        })
    }
}

fn same_file(one: &Path, other: &Path) -> bool {
    one == other || other.canonicalize().is_ok_and(|other| one == other)
}

/// The service or action that a part such as `package/srv/Name_Request` comes with; any other name as it is.
fn file_name_for(name: &str) -> &str {
    match name.rsplit_once('/') {
        Some((namespace, own)) if !namespace.ends_with("/msg") => {
            &name[..namespace.len() + 1 + own.find('_').unwrap_or(own.len())]
        }
        _ => name,
    }
}
