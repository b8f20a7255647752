//! `export!` and `tools!`.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::{Error, Expr, Result, Token, Type, bracketed};

use crate::manifest::Manifest;
use crate::tool::factory_name;

pub fn expand(input: TokenStream) -> Result<TokenStream> {
    if let Ok(ty) = syn::parse2::<Type>(input.clone()) {
        return Ok(quote!(::toolbay_plugin::__export!(#ty);));
    }
    let (mut manifest, mut listed) = (Manifest::default(), None);
    let parser = syn::meta::parser(|option| {
        if !option.path.is_ident("tools") {
            return manifest.read(&option);
        }
        let (value, list);
        value = option.value()?;
        bracketed!(list in value);
        listed = Some(tools(list.parse()?)?);
        Ok(())
    });
    parser.parse2(input)?;
    let (Some(name), Some(listed)) = (&manifest.name, listed) else {
        let usage = "write `export!(MyToolkit)` or `export!(name = \"demo\", tools = [one, two])`";
        return Err(Error::new(Span::call_site(), usage));
    };
    let (literal, instructions) = (manifest.literal(&name.value(), ""), manifest.instructions.iter());
    Ok(quote! {
        struct __Exported;

        impl ::toolbay_plugin::__private::Declared for __Exported {
            const MANIFEST: &'static str = #literal;

            fn tools(self: ::std::sync::Arc<Self>) -> ::toolbay_plugin::Tools {
                #listed #(.instructions(#instructions))*
            }
        }

        impl ::toolbay_plugin::__private::Construct for __Exported {
            fn construct(_: &::toolbay_plugin::Setup) -> ::toolbay_plugin::Result<Self> {
                ::core::result::Result::Ok(Self)
            }
        }

        ::toolbay_plugin::__export!(__Exported);
    })
}

/// A path that ends in a lower-case name is a `#[tool]` function; anything else converts into a `Tool`.
pub fn tools(input: TokenStream) -> Result<TokenStream> {
    let tools = Punctuated::<Expr, Token![,]>::parse_terminated.parse2(input)?.into_iter().map(|mut entry| {
        let last = if let Expr::Path(path) = &mut entry { path.path.segments.last_mut() } else { None };
        if let Some(last) = last.filter(|last| !last.ident.to_string().starts_with(char::is_uppercase)) {
            last.ident = factory_name(&last.ident);
            return quote!(#entry());
        }
        quote!(#entry)
    });
    Ok(quote!(::toolbay_plugin::Tools::new() #(.with(#tools))*))
}
