//! Parses HTML to a limited depth. The parser's work grows with the square of the depth, and the converters call
//! themselves for each level.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use dom_query::{Document, NodeId};
use html5ever::tokenizer::{BufferQueue, Tag, TagKind, Token, TokenSink, TokenSinkResult, Tokenizer, TokenizerOpts};
use html5ever::tree_builder::{Tracer, TreeBuilder, TreeBuilderOpts};
use html5ever::{LocalName, TokenizerResult};
use toolbay_plugin::prelude::*;

const DEEPEST: usize = 200;
/// Pages leave these open by mistake, and they carry no meaning. So they go first, and leave room for the others.
const WRAPPERS: [&str; 6] = ["div", "span", "font", "section", "b", "i"];
const DEEPEST_WRAPPER: usize = 150;
/// These hold no other element.
const LEAVES: [&str; 7] = ["script", "style", "textarea", "title", "br", "img", "input"];
const MOST_TAGS: usize = 1_000_000;

/// The page, and whether tags that have a meaning were dropped.
pub fn parse(html: &str) -> Result<(Document, bool)> {
    let options = TreeBuilderOpts { scripting_enabled: false, ..TreeBuilderOpts::default() };
    let builder = TreeBuilder::new(Document::default(), options);
    let tokenizer = Tokenizer::new(Limited { builder, state: RefCell::default() }, TokenizerOpts::default());
    let input = BufferQueue::default();
    input.push_back(html.into());
    while !matches!(tokenizer.feed(&input), TokenizerResult::Done) {}
    tokenizer.end();
    let Limited { builder, state } = tokenizer.sink;
    let State { tags, was_flattened, .. } = state.into_inner();
    ensure!(tags <= MOST_TAGS, "the page has more than the limit of {MOST_TAGS} elements");
    Ok((builder.sink, was_flattened))
}

struct Limited {
    builder: TreeBuilder<NodeId, Document>,
    state: RefCell<State>,
}

#[derive(Default)]
struct State {
    tags: usize,
    /// How many dropped start tags of each name still lack their end.
    dropped: HashMap<LocalName, usize>,
    was_flattened: bool,
    /// For each template that is open, whether a browser shows it.
    templates: Vec<bool>,
}

impl Limited {
    /// What takes the place of `tag`.
    fn filter(&self, mut tag: Tag) -> Token {
        let mut state = self.state.borrow_mut();
        let is_start = tag.kind == TagKind::StartTag;
        if &*tag.name == "template" {
            if is_start {
                state.templates.push(tag.attrs.iter().any(|attribute| &*attribute.name.local == "shadowrootmode"));
            }
            if (if is_start { state.templates.last().copied() } else { state.templates.pop() }) == Some(true) {
                tag.name = "div".into();
            }
        }
        let is_wrapper = WRAPPERS.contains(&&*tag.name);
        if is_start {
            state.tags += 1;
            let deepest = if is_wrapper { DEEPEST_WRAPPER } else { DEEPEST };
            if state.tags <= MOST_TAGS && (LEAVES.contains(&&*tag.name) || self.depth() < deepest) {
                return Token::TagToken(tag);
            }
            state.was_flattened |= !is_wrapper;
            *state.dropped.entry(tag.name).or_default() += 1;
        } else {
            match state.dropped.get_mut(&tag.name) {
                Some(count @ 1..) => *count -= 1,
                _ => return Token::TagToken(tag),
            }
        }
        Token::CharacterTokens(" ".into())
    }

    /// How many elements the parser holds open.
    fn depth(&self) -> usize {
        struct Count(Cell<usize>);
        impl Tracer for Count {
            type Handle = NodeId;

            fn trace_handle(&self, _: &NodeId) {
                self.0.set(self.0.get() + 1);
            }
        }
        let count = Count(Cell::new(0));
        self.builder.trace_handles(&count);
        count.0.get()
    }
}

impl TokenSink for Limited {
    type Handle = NodeId;

    fn process_token(&self, token: Token, line: u64) -> TokenSinkResult<NodeId> {
        match token {
            Token::TagToken(tag) => self.builder.process_token(self.filter(tag), line),
            other => self.builder.process_token(other, line),
        }
    }

    fn end(&self) {
        self.builder.end();
    }

    fn adjusted_current_node_present_but_not_in_html_namespace(&self) -> bool {
        self.builder.adjusted_current_node_present_but_not_in_html_namespace()
    }
}
