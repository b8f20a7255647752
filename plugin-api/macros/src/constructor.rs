//! How a host makes a toolkit: with its `fn new`, or else with `Default`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{FnArg, Pat, ReturnType, Signature, Type};

use crate::parameters::{is_named, is_reference_to};

/// The `Construct` impl of `ty`. There is none if `new` takes something that no host can give: the
/// app then calls it, and hands over the value.
pub fn generate(ty: &Type, new: Option<&Signature>) -> Option<TokenStream> {
    let mut config_type = quote!(::toolbay_plugin::__private::NoConfig);
    let mut where_clause = TokenStream::new();
    let body = match new {
        None => {
            // With the unused lifetime, a missing `Default` is an error only where `export!` needs it.
            where_clause = quote!(where for<'a> #ty: ::core::default::Default);
            quote!(::core::result::Result::Ok(::core::default::Default::default()))
        }
        Some(new) => {
            let mut passed = Vec::new();
            for input in &new.inputs {
                let FnArg::Typed(typed) = input else { return None };
                passed.push(match &typed.ty {
                    ty if is_reference_to(ty, "Path") => quote!(setup.root()),
                    ty if is_named(ty, "PathBuf") => quote!(setup.root().to_owned()),
                    ty if is_reference_to(ty, "Setup") => quote!(setup),
                    ty if names_the_config(&typed.pat) => {
                        config_type = quote!(#ty);
                        quote!(config)
                    }
                    _ => return None,
                });
            }
            match &new.output {
                ReturnType::Type(_, output) if is_named(output, "Result") => {
                    quote!(Self::new(#(#passed),*).map_err(::core::convert::Into::into))
                }
                _ => quote!(::core::result::Result::Ok(Self::new(#(#passed),*))),
            }
        }
    };
    Some(quote! {
        impl ::toolbay_plugin::__private::Construct for #ty #where_clause {
            fn settings_schema() -> ::core::option::Option<::toolbay_plugin::serde_json::Value> {
                ::core::option::Option::Some(::toolbay_plugin::schema_for::<#config_type>())
            }

            fn construct(setup: &::toolbay_plugin::Setup) -> ::toolbay_plugin::Result<Self> {
                let config: #config_type = setup.config()?;
                #body
            }
        }
    })
}

fn names_the_config(pattern: &Pat) -> bool {
    let Pat::Ident(pattern) = pattern else { return false };
    matches!(pattern.ident.to_string().trim_start_matches('_'), "config" | "settings")
}
