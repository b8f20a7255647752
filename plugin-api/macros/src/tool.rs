//! One tool: a function, or a sync and an async twin.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Attribute, Error, Ident, ItemFn, LitStr, Result, Signature};

use crate::docs::Docs;
use crate::options::{Options, check_name};
use crate::parameters::{self, Argument, Parameter, is_named, same_type};

/// A function marked `#[tool]`.
pub struct Function {
    pub name: LitStr,
    pub options: Options,
    pub signature: Signature,
    docs: Docs,
    parameters: Vec<Parameter>,
}

/// Expands `#[tool]` on a free function. The function is kept even after an error, which so stays the only one.
pub fn expand(options: TokenStream, mut item: ItemFn) -> TokenStream {
    let generated = Function::read(options, &item.attrs, &item.sig).and_then(|function| {
        if let Some(receiver) = item.sig.receiver() {
            return Err(Error::new_spanned(receiver, "a method is a tool only in an impl block marked #[toolkit]"));
        }
        if let Some(when) = &function.options.when {
            return Err(Error::new_spanned(when, "`when` looks at a toolkit's state: use it inside #[toolkit]"));
        }
        let (visibility, factory) = (&item.vis, factory_name(&item.sig.ident));
        let tool = build(&[&function], &[&function], &TokenStream::new())?;
        Ok(quote!(#[doc(hidden)] #visibility fn #factory() -> ::toolbay_plugin::Tool #tool))
    });
    parameters::strip_attributes(&mut item.sig);
    let generated = generated.unwrap_or_else(Error::into_compile_error);
    quote!(#item #generated)
}

/// The function that makes the tool of the function `ident`.
pub fn factory_name(ident: &Ident) -> Ident {
    format_ident!("__tool_{}", ident, span = ident.span())
}

impl Function {
    pub fn read(options: TokenStream, attributes: &[Attribute], signature: &Signature) -> Result<Self> {
        let options = Options::parse(options)?;
        let ident = &signature.ident;
        let name = options.name.clone().unwrap_or_else(|| LitStr::new(&ident.unraw().to_string(), ident.span()));
        check_name(&name)?;
        if let Some(generic) = signature.generics.type_params().next() {
            return Err(Error::new_spanned(generic, "a tool cannot be generic: its schema needs concrete types"));
        }
        if let (Some(inline), Some(_)) = (&options.inline, signature.asyncness) {
            return Err(Error::new_spanned(
                inline,
                "an async tool cannot be `inline`, which means that it never waits",
            ));
        }
        let docs = Docs::of(attributes);
        let parameters = parameters::read(signature, &docs)?;
        let function = Self { name, options, signature: signature.clone(), docs, parameters };
        if function.options.args_schema.is_none() {
            function.check_documented_names()?;
        }
        Ok(function)
    }

    fn check_documented_names(&self) -> Result<()> {
        let declared = |name: &str| {
            self.signature.inputs.iter().any(|input| {
                matches!(input, syn::FnArg::Typed(typed)
                    if matches!(&*typed.pat, syn::Pat::Ident(pattern) if pattern.ident.unraw() == name))
            })
        };
        match self.docs.arguments.iter().find(|(name, _)| !declared(name)) {
            Some((name, _)) => Err(self.error(format!("the doc comment describes `{name}`, which is no parameter"))),
            None => Ok(()),
        }
    }

    pub fn error(&self, message: impl std::fmt::Display) -> Error {
        Error::new(self.signature.ident.span(), message)
    }

    fn arguments(&self) -> impl Iterator<Item = &Argument> {
        self.parameters.iter().filter_map(|parameter| match parameter {
            Parameter::Argument(argument) => Some(&**argument),
            Parameter::Context => None,
        })
    }

    pub fn takes_the_same_as(&self, twin: &Self) -> bool {
        self.arguments().count() == twin.arguments().count()
            && self.arguments().zip(twin.arguments()).all(|(a, b)| a.ident == b.ident && same_type(&a.ty, &b.ty))
    }

    fn description(&self) -> Option<String> {
        let text = self.options.description.as_ref().map_or_else(|| self.docs.description.clone(), LitStr::value);
        (!text.trim().is_empty()).then_some(text)
    }

    /// Adds this function to a tool's builder. `whole` hands over the struct instead of its fields.
    fn handler(&self, owner: &TokenStream, whole: bool) -> TokenStream {
        let passed = self.parameters.iter().map(|parameter| match parameter {
            Parameter::Context => quote!(&__context),
            Parameter::Argument(argument) if whole => argument.pass(&quote!(__arguments)),
            Parameter::Argument(argument) => {
                let field = &argument.ident;
                argument.pass(&quote!(__arguments.#field))
            }
        });
        let ident = &self.signature.ident;
        let (this, share) = match self.signature.receiver() {
            Some(_) => (quote!(&__this,), quote!(let __this = ::std::sync::Arc::clone(&__this);)),
            None => Default::default(),
        };
        let wait = self.signature.asyncness.map(|_| quote!(.await));
        let mut call = quote!(#owner #ident(#this #(#passed),*) #wait);
        // A result that borrows from the arguments or the toolkit cannot leave the closure as it is.
        let mut schema = TokenStream::new();
        let output = if let syn::ReturnType::Type(_, output) = &self.signature.output { Some(output) } else { None };
        if quote!(#output).to_string().replace("'static", "").contains(['&', '\'']) {
            call = quote!(::toolbay_plugin::IntoToolResult::into_tool_result(#call));
            if self.signature.generics.params.is_empty() {
                schema = quote!(.define(|definition| definition.output_schema = <#output as ::toolbay_plugin::IntoToolResult>::output_schema()));
            }
        }
        let span = self.signature.output.span();
        if self.signature.asyncness.is_some() {
            let method = quote_spanned!(span=> run_async);
            quote!(.#method({ #share move |__context, __arguments| { #share async move { #call } } }) #schema)
        } else {
            let method = quote_spanned!(span=> run);
            quote!(.#method({ #share move |__context, __arguments| #call }) #schema)
        }
    }
}

/// A block that makes the `Tool` of one function or of two twins. It calls those that are `compiled`.
/// `owner` is the path before their names.
pub fn build(twins: &[&Function], compiled: &[&Function], owner: &TokenStream) -> Result<TokenStream> {
    // Either twin may carry the doc comment; that one defines the tool.
    let described = twins.iter().find_map(|twin| Some((twin, twin.description()?)));
    let (main, description) = described.ok_or_else(|| {
        twins[0].error("a tool needs a description for the model: add a doc comment, or `description = \"…\"`")
    })?;
    let with_options = twins.iter().find(|twin| twin.arguments().any(Argument::has_options));
    if let Some(twin) = with_options.filter(|_| !main.arguments().any(Argument::has_options)) {
        return Err(twin.error("put #[arg] options on the twin that has the doc comment, which defines the tool"));
    }
    let name = &main.name;
    let mut setters: TokenStream = twins.iter().map(|twin| twin.options.setters.clone()).collect();
    // A safeguard holds whichever twin asked for it.
    let is_from_user = |at: usize| twins.iter().any(|twin| twin.arguments().nth(at).is_some_and(|one| one.from_user));
    for field in main.arguments().enumerate().filter(|(at, _)| is_from_user(*at)).map(|(_, argument)| &argument.name) {
        setters.extend(quote!(definition.user_input.push(#field.into());));
    }

    let mut arguments: Vec<Argument> = main.arguments().cloned().collect();
    let mut whole = false;
    let declaration = if let Some(schema) = &main.options.args_schema {
        if arguments.iter().any(Argument::has_options) {
            return Err(main.error("with `args_schema`, defaults and bounds belong on that type's fields"));
        }
        whole = matches!(arguments.as_slice(), [only] if same_type(&only.ty, schema));
        quote!(type __Arguments = #schema;)
    } else {
        if main.options.plain_text {
            match arguments.as_mut_slice() {
                [only] if is_named(&only.ty, "String") => only.name = "input".to_owned(),
                _ => return Err(main.error("with `infer_schema = false`, a tool takes exactly one `String` or `&str`")),
            }
            setters.extend(quote!(definition.text_input = true;));
        }
        parameters::arguments_struct(arguments.iter())
    };
    let handlers = compiled.iter().map(|twin| twin.handler(owner, whole));
    Ok(quote!({
        #declaration
        ::toolbay_plugin::Tool::builder::<__Arguments>(#name, #description)
            .define(|definition| { #setters })
            #(#handlers)*
            .build()
    }))
}
