//! Finds every public type in the core that implements `Policy`, for `src/lib.rs` to require.

use std::collections::BTreeSet;
use std::error::Error;
use std::path::Path;
use std::{env, fs};

use proc_macro2::{TokenStream, TokenTree};

const CORE: &str = "../../resilix-core/src";

/// Types that are declared `pub` but cannot be made outside the core. `Switch` only forwards to the
/// policy inside it.
const INTERNAL: [&str; 1] = ["Switch"];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={CORE}");
    // Tokens and not a syntax tree, so that the bodies of macros are searched too.
    let mut tokens = Vec::new();
    for entry in walkdir::WalkDir::new(CORE) {
        let path = entry?.into_path();
        if path.extension().is_some_and(|extension| extension == "rs") {
            let source = fs::read_to_string(&path)?;
            flatten(source.parse().map_err(|error| format!("{}: {error}", path.display()))?, &mut tokens);
        }
    }

    let tokens: Vec<&str> = tokens.iter().map(String::as_str).collect();
    let (mut public, mut policies) = (BTreeSet::new(), BTreeSet::new());
    for start in 0..tokens.len() {
        match &tokens[start..] {
            ["pub", "struct" | "enum", name, ..] => drop(public.insert(*name)),
            ["Policy", "for", path @ ..] => policies.extend(last_segment(path)),
            _ => {}
        }
    }
    let names: Vec<&str> =
        policies.intersection(&public).copied().filter(|name| !INTERNAL.contains(name)).collect();
    let out = Path::new(&env::var("OUT_DIR")?).join("policies.rs");
    Ok(fs::write(out, format!("require!({});\n", names.join(", ")))?)
}

fn flatten(stream: TokenStream, tokens: &mut Vec<String>) {
    for token in stream {
        match token {
            TokenTree::Group(group) => flatten(group.stream(), tokens),
            other => tokens.push(other.to_string()),
        }
    }
}

fn last_segment<'a>(path: &[&'a str]) -> Option<&'a str> {
    match path {
        ["$", rest @ ..] | [_, ":", ":", rest @ ..] => last_segment(rest),
        _ => path.first().copied(),
    }
}
