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
    pub is_dynamic: bool,
    pub tools_from: Option<Expr>,
    version: Option<LitStr>,
    description: Option<LitStr>,
    permissions: Vec<Member>,
    flags: Vec<Member>,
}

/// A member of a JSON object.
struct Member {
    key: String,
    json: String,
}

impl Member {
    fn to_json(&self) -> String {
        format!("\"{}\":{}", self.key, self.json)
    }
}

impl Manifest {
    pub fn read(&mut self, option: &ParseNestedMeta) -> Result<()> {
        match option.path.require_ident()?.to_string().as_str() {
            "name" => check_name(self.name.insert(option.value()?.parse()?))?,
            "version" => self.version = Some(option.value()?.parse()?),
            "description" => self.description = Some(option.value()?.parse()?),
            "instructions" => self.instructions = Some(option.value()?.parse()?),
            "permissions" => option.parse_nested_meta(|permission| self.read_permission(&permission))?,
            "dynamic" => self.is_dynamic = flag(option)?,
            key @ ("worker" | "exclusive") => add(&mut self.flags, key, flag(option)?.to_string(), option)?,
            "track_changes" => add(&mut self.flags, "trackChanges", flag(option)?.to_string(), option)?,
            "renamed_settings" => {
                let mut pairs = Vec::new();
                option.parse_nested_meta(|old| {
                    let new: LitStr = old.value()?.parse()?;
                    add(&mut pairs, &old.path.require_ident()?.to_string(), json_string(&new.value()), &old)
                })?;
                let pairs: Vec<String> = pairs.iter().map(Member::to_json).collect();
                add(&mut self.flags, "renamedSettings", format!("{{{}}}", pairs.join(",")), option)?;
            }
            "tools_from" => self.tools_from = Some(option.value()?.parse()?),
            key => {
                return Err(option.error(format!(
                    "unknown option `{key}`; a toolkit takes name, version, description, instructions, \
                     permissions(…), worker, exclusive, dynamic, track_changes, renamed_settings(…), tools_from"
                )));
            }
        }
        Ok(())
    }

    fn read_permission(&mut self, option: &ParseNestedMeta) -> Result<()> {
        let key = option.path.require_ident()?.to_string();
        let value = match key.as_str() {
            "run" | "sockets" | "state" => flag(option)?.to_string(),
            "read" | "write" | "env" | "net" | "services" | "tools" | "events" => {
                let value = option.value()?;
                let list;
                bracketed!(list in value);
                let entries = Punctuated::<LitStr, Token![,]>::parse_terminated(&list)?;
                let entries: Vec<_> = entries.iter().map(|entry| json_string(&entry.value())).collect();
                format!("[{}]", entries.join(","))
            }
            _ => {
                let known = "read, write, env, net, run, sockets, services, tools, events and state";
                return Err(option.error(format!("unknown permission; there are {known}")));
            }
        };
        add(&mut self.permissions, &key, value, option)
    }

    /// An expression for the manifest's JSON, as a string literal. Version and description
    /// default to the crate's.
    pub fn literal(&self, name: &str, docs: &str) -> TokenStream {
        let description = match &self.description {
            Some(description) => description.value(),
            None if docs.is_empty() => std::env::var("CARGO_PKG_DESCRIPTION").unwrap_or_default(),
            None => docs.split("\n\n").next().unwrap_or_default().replace('\n', " "),
        };
        let name = json_string(name);
        let description = json_string(&description);
        let permissions = self.permissions.iter().map(Member::to_json).collect::<Vec<_>>().join(",");
        let flags: String = self.flags.iter().map(|flag| format!(",{}", flag.to_json())).collect();
        // The version comes last, so that `concat!` can append the crate's.
        let head = format!(
            r#"{{"abi":1,"name":{name},"description":{description},"permissions":{{{permissions}}}{flags},"version":"#
        );
        match &self.version {
            Some(version) => {
                let version = json_string(&version.value());
                quote!(::core::concat!(#head, #version, "}"))
            }
            None => quote!(::core::concat!(#head, "\"", ::core::env!("CARGO_PKG_VERSION"), "\"}")),
        }
    }
}

/// A key that is there twice would make the manifest invalid.
fn add(members: &mut Vec<Member>, key: &str, json: String, option: &ParseNestedMeta) -> Result<()> {
    if members.iter().any(|member| member.key == key) {
        return Err(option.error(format!("`{key}` is given twice; keep one")));
    }
    members.push(Member { key: key.to_owned(), json });
    Ok(())
}

fn json_string(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        c if c < ' ' => format!("\\u{:04x}", c as u32),
        c => c.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}
