//! A tool's parameters, and the struct that its arguments are read into.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{
    Attribute, Error, Expr, ExprLit, FnArg, GenericArgument, Ident, Lit, LitStr, Pat, PatType, PathArguments, Result,
    Signature, Token, Type, parse_quote,
};

use crate::docs::Docs;

/// The attributes on a parameter that are ours to read, and that the compiler must not see.
const ATTRIBUTES: [&str; 4] = ["arg", "doc", "serde", "schemars"];

#[derive(Clone)]
pub enum Parameter {
    Context,
    Argument(Box<Argument>),
}

#[derive(Clone)]
pub struct Argument {
    pub ident: Ident,
    /// The name in the schema.
    pub name: String,
    /// The owned form of the parameter's type.
    pub ty: Type,
    /// Set by `#[arg(user)]`.
    pub from_user: bool,
    borrow: Borrow,
    description: Option<String>,
    default: Option<Expr>,
    /// The `#[serde]` and `#[schemars]` attributes for its field.
    forwarded: Vec<Attribute>,
}

/// How the function takes the owned value: as `T`, `&T` or `Option<&T>`.
#[derive(Clone, Copy)]
enum Borrow {
    No,
    Reference,
    OptionalReference,
}

/// Reads all parameters except `self`.
pub fn read(signature: &Signature, docs: &Docs) -> Result<Vec<Parameter>> {
    let typed = signature.inputs.iter().filter_map(|input| match input {
        FnArg::Typed(typed) => Some(typed),
        FnArg::Receiver(_) => None,
    });
    typed.map(|typed| parameter(typed, docs)).collect()
}

pub fn strip_attributes(signature: &mut Signature) {
    for input in &mut signature.inputs {
        if let FnArg::Typed(typed) = input {
            typed.attrs.retain(|attribute| !ATTRIBUTES.iter().any(|ours| attribute.path().is_ident(ours)));
        }
    }
}

fn parameter(typed: &PatType, docs: &Docs) -> Result<Parameter> {
    if is_reference_to(&typed.ty, "Context") {
        return Ok(Parameter::Context);
    }
    let Pat::Ident(pattern) = &*typed.pat else {
        return Err(Error::new_spanned(&typed.pat, "a tool's parameter needs a plain name, which the model sees"));
    };
    let (ty, borrow) = owned(&typed.ty)?;
    if ty.to_token_stream().to_string().contains('&') {
        return Err(Error::new_spanned(
            &typed.ty,
            "what is inside a parameter must be owned: write `String` for `&str`",
        ));
    }
    let name = pattern.ident.unraw().to_string();
    let own_docs = Docs::of(&typed.attrs).description;
    let description = if own_docs.is_empty() { docs.argument(&name).map(str::to_owned) } else { Some(own_docs) };
    let forwarded = typed.attrs.iter().filter(|a| a.path().is_ident("serde") || a.path().is_ident("schemars"));
    let mut argument = Argument {
        ident: pattern.ident.clone(),
        description,
        name,
        ty,
        borrow,
        from_user: false,
        default: None,
        forwarded: forwarded.cloned().collect(),
    };
    for attribute in typed.attrs.iter().filter(|attribute| attribute.path().is_ident("arg")) {
        argument.read_options(attribute)?;
    }
    Ok(Parameter::Argument(Box::new(argument)))
}

impl Argument {
    fn read_options(&mut self, attribute: &Attribute) -> Result<()> {
        let mut bounds = Vec::new();
        attribute.parse_nested_meta(|option| {
            let key = option.path.require_ident()?;
            match key.to_string().as_str() {
                "default" if option.input.peek(Token![=]) => self.default = Some(option.value()?.parse()?),
                "default" => self.default = Some(parse_quote!(::core::default::Default::default())),
                "description" => self.description = Some(option.value()?.parse::<LitStr>()?.value()),
                "name" => self.name = option.value()?.parse::<LitStr>()?.value(),
                "user" => self.from_user = true,
                "min" | "max" => {
                    let bound: Expr = option.value()?.parse()?;
                    bounds.push(quote!(#key = #bound));
                }
                _ => {
                    return Err(option.error("unknown option; #[arg] takes default, description, name, user, min, max"));
                }
            }
            Ok(())
        })?;
        if !bounds.is_empty() {
            let inner = option_of(&self.ty).unwrap_or(&self.ty);
            let kind = if is_named(inner, "String") || is_named(inner, "Vec") { quote!(length) } else { quote!(range) };
            self.forwarded.push(parse_quote!(#[schemars(#kind(#(#bounds),*))]));
        }
        Ok(())
    }

    /// Whether anything but its name and type shapes the schema.
    pub fn has_options(&self) -> bool {
        self.default.is_some() || !self.forwarded.is_empty()
    }

    /// The expression that hands `place` to the tool.
    pub fn pass(&self, place: &TokenStream) -> TokenStream {
        match self.borrow {
            Borrow::No => place.clone(),
            Borrow::Reference => quote!(&#place),
            Borrow::OptionalReference => quote!(#place.as_ref().map(::core::borrow::Borrow::borrow)),
        }
    }

    /// Its field in `struct __Arguments`.
    fn field(&self) -> TokenStream {
        let Self { ident, name, ty, forwarded, .. } = self;
        let description = self.description.iter();
        let mut default = TokenStream::new();
        if self.default.is_some() {
            let function = self.default_function_name().to_string();
            default = quote!(#[serde(default = #function)]);
        }
        quote_spanned! {ty.span()=>
            #[serde(rename = #name)] #default #(#[schemars(description = #description)])* #(#forwarded)*
            #ident: #ty
        }
    }

    /// The function that gives its default, if it has one: serde takes a default in no other form.
    fn default_function(&self) -> Option<TokenStream> {
        let value = match self.default.as_ref()? {
            text @ Expr::Lit(ExprLit { lit: Lit::Str(_), .. }) => quote!(::core::convert::From::from(#text)),
            other => quote!(#other),
        };
        let function = self.default_function_name();
        let ty = &self.ty;
        Some(quote!(fn #function() -> #ty { #value }))
    }

    fn default_function_name(&self) -> Ident {
        format_ident!("__default_{}", self.ident)
    }
}

/// Declares `struct __Arguments`, with a function for each default.
pub fn arguments_struct(arguments: &[Argument]) -> TokenStream {
    let defaults: TokenStream = arguments.iter().filter_map(Argument::default_function).collect();
    let fields = arguments.iter().map(Argument::field);
    quote! {
        #defaults
        #[derive(::toolbay_plugin::serde::Deserialize, ::toolbay_plugin::schemars::JsonSchema)]
        #[serde(crate = "::toolbay_plugin::serde")]
        #[schemars(crate = "::toolbay_plugin::schemars")]
        struct __Arguments { #(#fields),* }
    }
}

/// The type to deserialize for a parameter of type `ty`, such as `String` for `&str`.
fn owned(ty: &Type) -> Result<(Type, Borrow)> {
    match ty {
        Type::Reference(reference) if reference.mutability.is_some() => {
            Err(Error::new_spanned(ty, "a tool cannot take `&mut`: take the value itself"))
        }
        Type::Reference(reference) => {
            let owned = match &*reference.elem {
                Type::Slice(slice) => {
                    let item = &slice.elem;
                    parse_quote!(::std::vec::Vec<#item>)
                }
                inner if is_named(inner, "str") => parse_quote!(::std::string::String),
                inner if is_named(inner, "Path") => parse_quote!(::std::path::PathBuf),
                inner => inner.clone(),
            };
            Ok((owned, Borrow::Reference))
        }
        Type::ImplTrait(_) => Err(Error::new_spanned(ty, "a tool's parameter needs a concrete type, to have a schema")),
        _ => match option_of(ty) {
            Some(inner @ Type::Reference(_)) => {
                let (inner, _) = owned(inner)?;
                Ok((parse_quote!(::core::option::Option<#inner>), Borrow::OptionalReference))
            }
            _ => Ok((ty.clone(), Borrow::No)),
        },
    }
}

/// The `T` of an `Option<T>`.
fn option_of(ty: &Type) -> Option<&Type> {
    let Type::Path(path) = ty else { return None };
    let last = path.path.segments.last().filter(|last| last.ident == "Option")?;
    let PathArguments::AngleBracketed(generics) = &last.arguments else { return None };
    if let GenericArgument::Type(inner) = generics.args.first()? { Some(inner) } else { None }
}

pub fn is_named(ty: &Type, name: &str) -> bool {
    matches!(ty, Type::Path(path) if path.path.segments.last().is_some_and(|last| last.ident == name))
}

pub fn is_reference_to(ty: &Type, name: &str) -> bool {
    matches!(ty, Type::Reference(reference) if is_named(&reference.elem, name))
}

pub fn same_type(a: &Type, b: &Type) -> bool {
    let text = |ty: &Type| ty.to_token_stream().to_string().replace(":: std :: string :: ", "");
    text(a) == text(b)
}
