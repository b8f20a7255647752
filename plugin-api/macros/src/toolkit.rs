//! `#[toolkit]` on an impl block.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::{Attribute, Error, FnArg, ImplItem, ImplItemFn, ItemImpl, Meta, Pat, ReceiverKind, Result, ReturnType, Type};

use crate::docs::Docs;
use crate::manifest::Manifest;
use crate::parameters::{is_named, is_reference_to, strip_attributes};
use crate::tool::{self, Function};

/// The block is kept even after an error, which so stays the only one.
pub fn expand(options: TokenStream, mut block: ItemImpl) -> TokenStream {
    let generated = generate(options, &block).unwrap_or_else(Error::into_compile_error);
    for item in &mut block.items {
        if let ImplItem::Fn(method) = item {
            method.attrs.retain(|attribute| !is_tool(attribute));
            strip_attributes(&mut method.sig);
        }
    }
    quote!(#block #generated)
}

fn is_tool(attribute: &Attribute) -> bool {
    attribute.path().segments.last().is_some_and(|last| last.ident == "tool")
}

fn methods(block: &ItemImpl) -> impl Iterator<Item = &ImplItemFn> {
    block.items.iter().filter_map(|item| if let ImplItem::Fn(method) = item { Some(method) } else { None })
}

fn generate(options: TokenStream, block: &ItemImpl) -> Result<TokenStream> {
    if let Some((path, _)) = &block.trait_ {
        return Err(Error::new_spanned(path, "#[toolkit] goes on the type's own impl block, not on a trait's"));
    }
    if !block.generics.params.is_empty() {
        return Err(Error::new_spanned(&block.generics, "a toolkit cannot be generic"));
    }
    let mut manifest = Manifest::default();
    syn::meta::parser(|option| manifest.read(&option)).parse2(options)?;
    let ty = &block.self_ty;
    let name = match &manifest.name {
        Some(name) => name.value(),
        None => snake_case(ty)?,
    };
    let literal = manifest.literal(&name, &Docs::of(&block.attrs).description);
    let tools = tools(block)?;
    let instructions = manifest.instructions.iter().map(|instructions| match instructions {
        syn::Expr::Closure(_) => {
            quote!(::toolbay_plugin::__private::apply(&*__this, #instructions))
        }
        _ => quote!(#instructions),
    });
    let constructor = constructor(block);
    Ok(quote! {
        impl ::toolbay_plugin::__private::Declared for #ty {
            const MANIFEST: &'static str = #literal;

            fn tools(self: ::std::sync::Arc<Self>) -> ::toolbay_plugin::Tools {
                let __this = self;
                #tools
                #(let __tools = __tools.instructions(#instructions);)*
                __tools
            }
        }

        impl ::core::convert::From<#ty> for ::toolbay_plugin::Builtin {
            fn from(toolkit: #ty) -> Self {
                ::toolbay_plugin::__private::builtin_value(toolkit)
            }
        }

        #constructor
    })
}

/// Statements that gather the block's tools in `__tools`.
fn tools(block: &ItemImpl) -> Result<TokenStream> {
    let ty = &block.self_ty;
    // Twins, and for each the conditions under which it is compiled.
    let mut groups: Vec<(Vec<Function>, Vec<TokenStream>)> = Vec::new();
    for method in methods(block) {
        let Some(function) = read_method(method)? else { continue };
        let conditions = method.attrs.iter().filter(|attribute| attribute.path().is_ident("cfg"));
        let conditions = conditions.map(|one| Ok(&one.meta.require_list()?.tokens)).collect::<Result<Vec<_>>>()?;
        let condition = quote!(all(#(all(#conditions)),*));
        match groups.iter_mut().find(|(twins, _)| twins[0].name.value() == function.name.value()) {
            Some((twins, conditions)) => {
                check_twin(twins, &function)?;
                twins.push(function);
                conditions.push(condition);
            }
            None => groups.push((vec![function], vec![condition])),
        }
    }
    if groups.is_empty() {
        let by_hand = quote_spanned!(ty.span()=> ::toolbay_plugin::Tools::from_toolkit::<#ty>);
        return Ok(quote!(let __tools = #by_hand(::std::sync::Arc::clone(&__this));));
    }
    let mut statements = quote!(let __tools = ::toolbay_plugin::Tools::new(););
    for (twins, conditions) in &groups {
        let twins: Vec<_> = twins.iter().collect();
        let mut cases = vec![(&twins[..], quote!(all(#(#conditions),*)))];
        if let [first, second] = &conditions[..] {
            if first.to_string() != second.to_string() {
                cases.push((&twins[..1], quote!(all(#first, not(#second)))));
                cases.push((&twins[1..], quote!(all(#second, not(#first)))));
            }
        }
        for (compiled, condition) in cases {
            let tool = tool::build(&twins, compiled, &quote!(<#ty>::))?;
            let added = match twins.iter().find_map(|twin| twin.options.when.as_ref()) {
                Some(when) => quote! {
                    if ::toolbay_plugin::__private::apply(&*__this, #when) { __tools.with(#tool) } else { __tools }
                },
                None => quote!(__tools.with(#tool)),
            };
            statements.extend(quote!(#[cfg(#condition)] let __tools = #added;));
        }
    }
    Ok(statements)
}

fn read_method(method: &ImplItemFn) -> Result<Option<Function>> {
    let Some(attribute) = method.attrs.iter().find(|attribute| is_tool(attribute)) else {
        return Ok(None);
    };
    let is_shared = |receiver: &syn::Receiver| matches!(receiver.kind, ReceiverKind::Reference(_, _, None));
    if let Some(receiver) = method.sig.receiver().filter(|receiver| !is_shared(receiver)) {
        let fix = "a tool takes `&self`, as calls run at the same time: keep what changes in a Mutex or an atomic";
        return Err(Error::new_spanned(receiver, fix));
    }
    let options = match &attribute.meta {
        Meta::Path(_) => TokenStream::new(),
        other => other.require_list()?.tokens.clone(),
    };
    Function::read(options, &method.attrs, &method.sig).map(Some)
}

fn check_twin(twins: &[Function], new: &Function) -> Result<()> {
    let (name, is_async) = (new.name.value(), new.signature.asyncness.is_some());
    if twins.iter().any(|twin| twin.signature.asyncness.is_some() == is_async) {
        return Err(new.error(format!("there is a tool `{name}` already: only a sync and an async twin share a name")));
    }
    if !twins[0].takes_the_same_as(new) {
        let twin = &twins[0].signature.ident;
        return Err(new.error(format!("the twins of `{name}` must take the same parameters: see `{twin}`")));
    }
    Ok(())
}

/// Lets a host make the toolkit, by `new` or else by `Default`. A `new` that takes what no host
/// can give is left alone: the app calls it, and hands over the value.
fn constructor(block: &ItemImpl) -> Option<TokenStream> {
    let ty = &block.self_ty;
    let private = quote!(::toolbay_plugin::__private);
    let (mut config, mut bound) = (quote!(#private::NoConfig), TokenStream::new());
    let body = match methods(block).find(|method| method.sig.ident == "new") {
        None => {
            // The unused lifetime defers the check to `export!`.
            bound = quote!(where for<'a> #ty: ::core::default::Default);
            quote!(::core::result::Result::Ok(::core::default::Default::default()))
        }
        Some(new) => {
            let mut passed = Vec::new();
            for input in &new.sig.inputs {
                let FnArg::Typed(typed) = input else { return None };
                let is_config = matches!(&*typed.pat, Pat::Ident(pattern)
                    if matches!(pattern.ident.to_string().trim_start_matches('_'), "config" | "settings"));
                passed.push(match &typed.ty {
                    ty if is_reference_to(ty, "Path") => quote!(setup.root()),
                    ty if is_named(ty, "PathBuf") => quote!(setup.root().to_owned()),
                    ty if is_reference_to(ty, "Setup") => quote!(setup),
                    ty if is_config => {
                        config = quote!(#ty);
                        quote!(config)
                    }
                    _ => return None,
                });
            }
            match &new.sig.output {
                ReturnType::Type(_, output) if is_named(output, "Result") => {
                    quote!(Self::new(#(#passed),*).map_err(::core::convert::Into::into))
                }
                _ => quote!(::core::result::Result::Ok(Self::new(#(#passed),*))),
            }
        }
    };
    Some(quote! {
        impl #private::Construct for #ty #bound {
            fn settings_schema() -> ::core::option::Option<::toolbay_plugin::serde_json::Value> {
                ::core::option::Option::Some(::toolbay_plugin::schema_for::<#config>())
            }

            fn construct(setup: &::toolbay_plugin::Setup) -> ::toolbay_plugin::Result<Self> {
                let config: #config = setup.config()?;
                #body
            }
        }
    })
}

fn snake_case(ty: &Type) -> Result<String> {
    let last = if let Type::Path(path) = ty { path.path.segments.last() } else { None };
    let ident = &last.ok_or_else(|| Error::new_spanned(ty, "name the toolkit: #[toolkit(name = \"…\")]"))?.ident;
    let (mut name, mut after_lower) = (String::new(), false);
    for c in ident.to_string().chars() {
        if c.is_uppercase() && after_lower {
            name.push('_');
        }
        after_lower = c.is_lowercase();
        name.extend(c.to_lowercase());
    }
    Ok(name)
}
