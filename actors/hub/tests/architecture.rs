//! The dependency rules of this crate's modules, checked on its source.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};

/// A path from the crate root, or from an external crate.
type Segments = Vec<String>;
/// For each top-level module, the modules that it refers to, each with one referring file.
type DependencyGraph = BTreeMap<String, BTreeMap<String, String>>;

/// Collects every path of one file. `self::` and `super::` are resolved to `crate::`.
#[derive(Default)]
struct PathCollector {
    module: Segments,
    paths: Vec<Segments>,
    /// The names that `use` declarations bind, with their paths.
    imports: BTreeMap<String, Segments>,
    has_async: bool,
}

impl PathCollector {
    fn collect(module: Segments, source: &str) -> Self {
        let mut collector = Self { module, ..Self::default() };
        collector.visit_file(&syn::parse_file(source).expect("the source is valid Rust"));
        collector
    }

    fn resolve_path(&self, path: &[String]) -> Segments {
        let prefix_length =
            path.iter().take_while(|segment| matches!(segment.as_str(), "self" | "super")).count();
        if prefix_length == 0 {
            return path.to_vec();
        }
        let super_count = path[..prefix_length].iter().filter(|segment| *segment == "super").count();
        let base = &self.module[..self.module.len().saturating_sub(super_count)];
        [&["crate".to_owned()], base, &path[prefix_length..]].concat()
    }

    fn add_path(&mut self, path: &[String]) {
        self.paths.push(self.resolve_path(path));
    }

    fn add_use_tree(&mut self, prefix: &[String], tree: &syn::UseTree) {
        let extend = |ident: &syn::Ident| [prefix, &[ident.to_string()]].concat();
        let (path, name) = match tree {
            syn::UseTree::Path(path) => return self.add_use_tree(&extend(&path.ident), &path.tree),
            syn::UseTree::Group(group) => {
                return group.items.iter().for_each(|item| self.add_use_tree(prefix, item));
            }
            syn::UseTree::Glob(_) => return self.add_path(prefix),
            syn::UseTree::Name(name) => (extend(&name.ident), &name.ident),
            syn::UseTree::Rename(rename) => (extend(&rename.ident), &rename.rename),
        };
        self.imports.insert(name.to_string(), self.resolve_path(&path));
        self.add_path(&path);
    }

    /// A macro's input has no syntax tree, so each run of identifiers joined by `::` counts as a path.
    fn add_tokens(&mut self, tokens: TokenStream) {
        let mut path = Vec::new();
        let mut colon_count = 0;
        for token in tokens {
            if matches!(&token, TokenTree::Punct(punct) if punct.as_char() == ':') {
                colon_count += 1;
                continue;
            }
            if std::mem::take(&mut colon_count) != 2 {
                self.add_path(&std::mem::take(&mut path));
            }
            match token {
                TokenTree::Ident(ident) => {
                    self.has_async |= ident == "async" || ident == "await";
                    path.push(ident.to_string());
                }
                TokenTree::Group(group) => self.add_tokens(group.stream()),
                _ => {}
            }
        }
        self.add_path(&path);
    }
}

impl Visit<'_> for PathCollector {
    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        self.module.push(module.ident.to_string());
        visit::visit_item_mod(self, module);
        self.module.pop();
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_use_tree(&[], &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.add_path(&Vec::from_iter(path.segments.iter().map(|segment| segment.ident.to_string())));
        visit::visit_path(self, path);
    }

    /// `pub(in crate::module)` is no dependency.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_macro(&mut self, invocation: &syn::Macro) {
        self.visit_path(&invocation.path);
        self.add_tokens(invocation.tokens.clone());
    }

    fn visit_signature(&mut self, signature: &syn::Signature) {
        self.has_async |= signature.asyncness.is_some();
        visit::visit_signature(self, signature);
    }

    fn visit_expr(&mut self, expression: &syn::Expr) {
        self.has_async |= match expression {
            syn::Expr::Closure(closure) => closure.asyncness.is_some(),
            other => matches!(other, syn::Expr::Async(_) | syn::Expr::Await(_)),
        };
        visit::visit_expr(self, expression);
    }
}

/// Every file below `src`, by its relative path.
fn collect_source_files() -> BTreeMap<String, PathCollector> {
    let source_directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut pending = vec![source_directory.clone()];
    let mut files = BTreeMap::new();
    while let Some(path) = pending.pop() {
        let name = path.strip_prefix(&source_directory).expect("it is below src").to_string_lossy();
        if path.is_dir() {
            pending.extend(
                path.read_dir().expect("it is readable").map(|entry| entry.expect("it is readable").path()),
            );
        } else if let Some(stem) = name.strip_suffix(".rs") {
            let module =
                stem.split('/').filter(|segment| stem != "lib" && *segment != "mod").map(str::to_owned);
            let source = fs::read_to_string(&path).expect("it is readable");
            files.insert(name.to_string(), PathCollector::collect(module.collect(), &source));
        }
    }
    files
}

fn build_dependency_graph(files: &BTreeMap<String, PathCollector>) -> DependencyGraph {
    let mut graph = DependencyGraph::new();
    for (file_name, file) in files {
        let Some(module) = file.module.first() else { continue };
        let dependencies = graph.entry(module.clone()).or_default();
        for path in &file.paths {
            let [root, name, ..] = path.as_slice() else { continue };
            // A name that `lib.rs` re-exports belongs to the module that defines it.
            let reexport = files.get("lib.rs").and_then(|lib| lib.imports.get(name));
            let target =
                reexport.and_then(|path| path.iter().find(|segment| *segment != "crate")).unwrap_or(name);
            if root == "crate" && target != module {
                dependencies.entry(target.clone()).or_insert_with(|| file_name.clone());
            }
        }
    }
    graph
}

/// The shortest cycle through `start`, as `start -> module (file) -> start (file)`.
fn find_cycle(graph: &DependencyGraph, start: &str) -> Option<String> {
    let mut queue = VecDeque::from([(start, start.to_owned())]);
    let mut visited = BTreeSet::new();
    while let Some((module, route)) = queue.pop_front() {
        for (target, file_name) in graph.get(module).into_iter().flatten() {
            let route = format!("{route} -> {target} ({file_name})");
            if target == start {
                return Some(route);
            }
            if visited.insert(target) {
                queue.push_back((target, route));
            }
        }
    }
    None
}

fn is_impure_path(path: &[String]) -> bool {
    const FORBIDDEN_CRATES: &[&str] = &["tokio", "actix", "futures_util", "rusqlite", "tetherline_store"];
    const FORBIDDEN_MODULES: &[&str] = &["clock", "git", "workspace", "persistence", "store", "fs"];
    const FORBIDDEN_TYPES: &[&str] = &["Instant", "SystemTime", "Future"];
    // A single segment is a local name, whose import is checked instead.
    let [root, _, ..] = path else { return false };
    FORBIDDEN_CRATES.contains(&root.as_str())
        || path.iter().any(|segment| {
            FORBIDDEN_MODULES.contains(&segment.as_str()) || FORBIDDEN_TYPES.contains(&segment.as_str())
        })
}

#[test]
fn top_level_modules_have_no_import_cycle() {
    let graph = build_dependency_graph(&collect_source_files());
    let cycles: Vec<_> = graph.keys().filter_map(|module| find_cycle(&graph, module)).collect();
    assert!(cycles.is_empty(), "import cycles:\n{}", cycles.join("\n"));
}

#[test]
fn conversation_module_uses_no_async_clock_store_or_git() {
    let mut files = collect_source_files();
    files.retain(|_, file| file.module.first().is_some_and(|module| module == "conversation"));
    assert!(!files.is_empty(), "src/conversation does not exist");
    let mut violations = BTreeSet::new();
    for (file_name, file) in &files {
        let impure_paths = file.paths.iter().filter(|path| is_impure_path(path)).map(|path| path.join("::"));
        let findings = impure_paths.chain(file.has_async.then(|| "async".to_owned()));
        violations.extend(findings.map(|finding| format!("{file_name}: {finding}")));
    }
    assert!(violations.is_empty(), "{violations:#?}");
}

#[test]
fn cycle_is_detected_through_each_form_of_reference() {
    for (source, has_cycle) in [
        ("use crate::{other::Item, b::Item};", true),
        ("use crate::Reexported;", true),
        ("fn f() { crate::b::f() }", true),
        ("fn f() { println!(\"{}\", g(crate::b::VALUE)) }", true),
        ("fn f(_: Vec<super::super::b::Item>) {}", true),
        ("mod tests { use super::super::super::b; }", true),
        ("mod tests { use super::super::b; }", false),
        ("use super::b;", false),
    ] {
        let collect = |module: &[&str], source| {
            PathCollector::collect(module.iter().map(ToString::to_string).collect(), source)
        };
        let files = BTreeMap::from([
            ("lib.rs".to_owned(), collect(&[], "pub use self::b::Reexported;")),
            ("a/inner.rs".to_owned(), collect(&["a", "inner"], source)),
            ("b.rs".to_owned(), collect(&["b"], "use crate::a::Item;")),
        ]);
        assert_eq!(find_cycle(&build_dependency_graph(&files), "a").is_some(), has_cycle, "{source}");
    }
}

#[test]
fn impure_code_is_detected() {
    for (source, is_impure) in [
        ("async fn f() {}", true),
        ("fn f() { g(async {}) }", true),
        ("use tetherline_runtime::{clock, redact};", true),
        ("fn f() { assert!(std::time::Instant::now() > start) }", true),
        ("use crate::git;", true),
        ("use tokio::sync::watch;", true),
        ("fn f(store: u8) -> u8 { crate::model::convert(store) }", false),
    ] {
        let file = PathCollector::collect(vec!["conversation".to_owned()], source);
        assert_eq!(
            file.has_async || file.paths.iter().any(|path| is_impure_path(path)),
            is_impure,
            "{source}"
        );
    }
}
