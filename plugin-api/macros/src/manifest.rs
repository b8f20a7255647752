//! The options that `#[toolkit(…)]` and `export!(…)` share, and the manifest made from them.

use proc_macro2::TokenStream;
use quote::quote;
use syn::meta::ParseNestedMeta;
use syn::punctuated::Punctuated;
use syn::{Expr, LitStr, Result, Token, bracketed};

use crate::options::{check_name, flag};

#[derive(Default)]
pub struct Manifest {
    pub name: Option<LitStr>,
    pub instructions: Option<Expr>,
    version: Option<LitStr>,
    description: Option<LitStr>,
    /// `"key":value` pairs of JSON.
    permissions: Vec<String>,
    flags: Vec<String>,
}

impl Manifest {
    pub fn read(&mut self, option: &ParseNestedMeta) -> Result<()> {
        match option.path.require_ident()?.to_string().as_str() {
            "name" => check_name(self.name.insert(option.value()?.parse()?))?,
            "version" => self.version = Some(option.value()?.parse()?),
            "description" => self.description = Some(option.value()?.parse()?),
            "instructions" => self.instructions = Some(option.value()?.parse()?),
            "permissions" => option.parse_nested_meta(|permission| self.read_permission(&permission))?,
            key @ ("worker" | "exclusive") => add(&mut self.flags, key, &flag(option)?.to_string(), option)?,
            key => {
                return Err(option.error(format!(
                    "unknown option `{key}`; a toolkit takes name, version, description, instructions, \
                     permissions(…), worker, exclusive"
                )));
            }
        }
        Ok(())
    }

    fn read_permission(&mut self, option: &ParseNestedMeta) -> Result<()> {
        let key = option.path.require_ident()?.to_string();
        let value = match key.as_str() {
            "run" | "sockets" => flag(option)?.to_string(),
            "read" | "write" | "env" | "net" => {
                let (value, list);
                value = option.value()?;
                bracketed!(list in value);
                let entries = Punctuated::<LitStr, Token![,]>::parse_terminated(&list)?;
                format!("[{}]", entries.iter().map(|entry| json(&entry.value())).collect::<Vec<_>>().join(","))
            }
            _ => {
                return Err(option.error("unknown permission; there are read, write, env, net, run and sockets"));
            }
        };
        add(&mut self.permissions, &key, &value, option)
    }

    /// An expression for the manifest's JSON, as a string literal. Version and description
    /// default to the crate's.
    pub fn literal(&self, name: &str, docs: &str) -> TokenStream {
        let description = match &self.description {
            Some(description) => description.value(),
            None if docs.is_empty() => std::env::var("CARGO_PKG_DESCRIPTION").unwrap_or_default(),
            None => docs.split("\n\n").next().unwrap_or_default().replace('\n', " "),
        };
        let head = format!(
            "{{\"abi\":1,\"name\":{},\"description\":{},\"permissions\":{{{}}}{},\"version\":",
            json(name),
            json(&description),
            self.permissions.join(","),
            self.flags.iter().map(|pair| format!(",{pair}")).collect::<String>()
        );
        match self.version.as_ref().map(|version| json(&version.value())) {
            Some(version) => quote!(::core::concat!(#head, #version, "}")),
            None => quote!(::core::concat!(#head, "\"", ::core::env!("CARGO_PKG_VERSION"), "\"}")),
        }
    }
}

/// A key that is there twice would make the manifest invalid.
fn add(pairs: &mut Vec<String>, key: &str, value: &str, option: &ParseNestedMeta) -> Result<()> {
    let start = format!("\"{key}\":");
    if pairs.iter().any(|pair| pair.starts_with(&start)) {
        return Err(option.error(format!("`{key}` is given twice; keep one")));
    }
    pairs.push(start + value);
    Ok(())
}

fn json(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        c if c < ' ' => format!("\\u{:04x}", c as u32),
        c => c.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}
