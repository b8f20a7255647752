//! Leaves out what stands around a page's main content. It goes by what the page says of itself, and never removes
//! anything from within that content.

use dom_query::{Document, NodeRef};

/// A page with less text is shown whole: its menus cost little.
const SHORT_PAGE: usize = 1500;
const MAIN: [&str; 2] = ["main, [role=main]", "article"];
const AROUND: &str = "nav, footer, aside, [role=navigation], [role=contentinfo], [role=complementary], [role=search]";

/// Returns whether anything was left out.
pub fn keep_only(document: &Document) -> bool {
    let Some(body) = document.body() else { return false };
    let whole = count_letters(&body);
    if whole < SHORT_PAGE {
        return false;
    }
    let sole = |selector: &&str| match document.select(selector).nodes() {
        [only] => Some(*only),
        _ => None,
    };
    let main = MAIN.iter().filter_map(sole).find(|main| 3 * count_letters(main) >= whole);
    let mut left_out = Vec::new();
    match main {
        Some(main) => {
            let way_up = std::iter::once(main).chain(main.ancestors_it(None)).take_while(|node| node.id != body.id);
            for inner in way_up {
                let beside = inner.parent().into_iter().flat_map(|parent| parent.children());
                left_out.extend(beside.filter(|node| node.id != inner.id));
            }
        }
        None => {
            let is_in_content = |node: &&NodeRef<'_>| node.ancestors_it(None).any(|outer| outer.has_name("article"));
            left_out.extend(document.select(AROUND).nodes().iter().filter(|node| !is_in_content(node)));
        }
    }
    // The page's title often stands in its banner.
    let has_title = |node: &NodeRef<'_>| node.has_name("h1") || node.descendants_it().any(|inner| inner.has_name("h1"));
    left_out.retain(|node| !has_title(node) && 2 * count_letters(node) < whole);
    let has_content =
        |node: &NodeRef<'_>| count_letters(node) > 0 || node.descendants_it().any(|inner| inner.has_name("img"));
    left_out.retain(has_content);
    left_out.iter().for_each(NodeRef::remove_from_parent);
    !left_out.is_empty()
}

fn count_letters(node: &NodeRef<'_>) -> usize {
    node.text().split_whitespace().map(str::len).sum()
}
