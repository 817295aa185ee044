//! What each source file uses, by its imports, its inline paths and the paths in its macros.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};

type Path = Vec<String>;

/// One mention of something in this crate, followed through every re-export.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Use {
    /// Both files are relative to `src/`.
    pub from: String,
    pub defined_in: String,
    /// Empty for a module or a glob.
    pub item: String,
    pub is_re_export: bool,
}

#[derive(Default)]
struct Module {
    file: String,
    defines: BTreeSet<String>,
    /// Words in macros that stand where an item would, some of which they define.
    may_define: BTreeSet<String>,
    imports: BTreeMap<String, Path>,
    globs: Vec<Path>,
    /// Each path as written, and whether it is a `pub use`.
    mentions: Vec<(Path, bool)>,
}

#[derive(Default)]
struct Crate {
    modules: BTreeMap<Path, Module>,
    /// The module that is being read.
    current: Path,
}

/// `sources` is the text of each file, by its path below `src/`. Code for tests alone does not count.
pub fn uses(sources: &BTreeMap<String, String>) -> BTreeSet<Use> {
    let mut tree = Crate::default();
    for (file, text) in sources {
        let parts = file.trim_end_matches(".rs").split('/');
        tree.current = parts.filter(|part| !matches!(*part, "mod" | "lib")).map(str::to_owned).collect();
        tree.module().file = file.clone();
        tree.visit_file(&syn::parse_file(text).unwrap_or_else(|error| panic!("{file}: {error}")));
    }
    let mut uses = BTreeSet::new();
    for (at, module) in &tree.modules {
        for (path, is_re_export) in &module.mentions {
            if let Some((home, item)) = tree.resolve(at, path, 0) {
                let defined_in = tree.modules[&home].file.clone();
                uses.insert(Use { from: module.file.clone(), defined_in, item, is_re_export: *is_re_export });
            }
        }
    }
    uses
}

impl Crate {
    fn module(&mut self) -> &mut Module {
        self.modules.entry(self.current.clone()).or_default()
    }

    /// The module that a path leads to, and the item in it. `None` for another crate's, or a local name.
    fn resolve(&self, from: &Path, path: &[String], depth: usize) -> Option<(Path, String)> {
        let mut at = from.clone();
        for (index, name) in path.iter().enumerate() {
            match name.as_str() {
                "crate" => at.clear(),
                "self" => {}
                "super" => drop(at.pop()),
                _ => match self.look_up(&at, name, depth) {
                    Some((module, item)) if item.is_empty() => at = module,
                    None if index > 0 => return Some((at, name.clone())),
                    found => return found,
                },
            }
        }
        Some((at, String::new()))
    }

    fn look_up(&self, at: &Path, name: &str, depth: usize) -> Option<(Path, String)> {
        // Globs may lead in a ring.
        let module = self.modules.get(at).filter(|_| depth < 8)?;
        let child = [at.clone(), vec![name.to_owned()]].concat();
        if self.modules.contains_key(&child) {
            return Some((child, String::new()));
        }
        if let Some(path) = module.imports.get(name) {
            return self.resolve(at, path, depth + 1);
        }
        if module.defines.contains(name) || module.may_define.contains(name) {
            return Some((at.clone(), name.to_owned()));
        }
        module.globs.iter().find_map(|glob| {
            let (source, item) = self.resolve(at, glob, depth + 1)?;
            if item.is_empty() { self.look_up(&source, name, depth + 1) } else { None }
        })
    }

    fn import(&mut self, mut path: Path, tree: &syn::UseTree, is_re_export: bool) {
        let names = match tree {
            syn::UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.import(path, &step.tree, is_re_export);
            }
            syn::UseTree::Group(group) => {
                for branch in &group.items {
                    self.import(path.clone(), branch, is_re_export);
                }
                return;
            }
            syn::UseTree::Name(leaf) => Some((&leaf.ident, None)),
            syn::UseTree::Rename(leaf) => Some((&leaf.ident, Some(leaf.rename.to_string()))),
            syn::UseTree::Glob(_) => None,
        };
        if let Some((name, renamed)) = names {
            if name != "self" {
                path.push(name.to_string());
            }
            self.module().imports.insert(renamed.unwrap_or_else(|| path.last().unwrap().clone()), path.clone());
        } else {
            self.module().globs.push(path.clone());
        }
        self.module().mentions.push((path, is_re_export));
    }

    /// A macro's input need not be Rust, so its paths are found as words joined by `::`.
    fn scan(&mut self, prefix: &Path, tokens: TokenStream) {
        let mut path = prefix.clone();
        let mut colons = 0;
        for token in tokens {
            match token {
                TokenTree::Punct(mark) if mark.as_char() == ':' => {
                    colons += 1;
                    continue;
                }
                TokenTree::Ident(word) => {
                    if colons != 2 {
                        path = prefix.clone();
                    }
                    path.push(word.to_string());
                    self.mention(path.clone());
                }
                TokenTree::Group(group) if colons == 2 => self.scan(&path, group.stream()),
                TokenTree::Group(group) => self.scan(&Path::new(), group.stream()),
                _ => {}
            }
            colons = 0;
        }
    }

    fn mention(&mut self, path: Path) {
        // One word in lower case is a variable, even if a module has that name.
        let is_variable = matches!(&path[..], [word] if !word.starts_with(char::is_uppercase));
        if !is_variable {
            self.module().mentions.push((path, false));
        }
    }
}

fn is_for_tests(attributes: &[syn::Attribute]) -> bool {
    let mut lists = attributes.iter().filter_map(|attribute| attribute.meta.require_list().ok());
    lists.any(|list| list.path.is_ident("cfg") && list.tokens.to_string() == "test")
}

impl Visit<'_> for Crate {
    fn visit_item(&mut self, item: &syn::Item) {
        let name = match item {
            syn::Item::Const(item) => Some(&item.ident),
            syn::Item::Enum(item) => Some(&item.ident),
            syn::Item::Fn(item) => Some(&item.sig.ident),
            syn::Item::Static(item) => Some(&item.ident),
            syn::Item::Struct(item) => Some(&item.ident),
            syn::Item::Trait(item) => Some(&item.ident),
            syn::Item::Type(item) => Some(&item.ident),
            _ => None,
        };
        self.module().defines.extend(name.map(ToString::to_string));
        if let syn::Item::Macro(call) = item {
            let words = call.mac.tokens.clone().into_iter().filter(|token| matches!(token, TokenTree::Ident(_)));
            self.module().may_define.extend(words.map(|word| word.to_string()));
        }
        visit::visit_item(self, item);
    }

    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        if item.content.is_none() || is_for_tests(&item.attrs) {
            return;
        }
        let file = self.module().file.clone();
        self.current.push(item.ident.to_string());
        self.module().file = file;
        visit::visit_item_mod(self, item);
        self.current.pop();
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        if !is_for_tests(&item.attrs) {
            self.import(Path::new(), &item.tree, !matches!(item.vis, syn::Visibility::Inherited));
        }
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        self.mention(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        self.scan(&Path::new(), call.tokens.clone());
    }
}
