//! The `web` plugin.

use serde_json::json;
use toolbay::Host;
use toolbay_tests::{Reply, Scratch, Web, assert_has};

use crate::{err, ok};

fn web(s: &Scratch, hosts: &str) -> Host {
    s.toolkit("web", "net = ['{config.hosts}']", &format!("config.hosts = [{hosts}]")).host()
}

fn html(body: impl Into<Vec<u8>>) -> Reply {
    Reply::bytes(body.into()).header("content-type", "text/html")
}

fn article(paragraphs: usize) -> String {
    let text: String = (0..paragraphs)
        .map(|n| format!("<p>Paragraph {n}. {}</p>", "It tells of the tides, at some length. ".repeat(8)))
        .collect();
    format!(
        "<title>Tides</title><nav><a href=/shop>Buy our hats</a></nav><script>track()</script><article><h2>Causes</h2>{text}\
         <p>See <a href='../moon?a=1#b'>the moon</a>. <img alt=chart src='data:image/png;base64,AAAA'></p>\
         <pre><code>a &lt; b</code></pre></article><footer>All rights reserved</footer>"
    )
}

in_each_mode!(a_page_comes_as_markdown_and_other_text_as_it_is);
fn a_page_comes_as_markdown_and_other_text_as_it_is(s: &Scratch) {
    let site = Web::start(|seen| match seen.path.as_str() {
        "/moved" => Reply::new(302, "").header("location", "/sea/docs/tides"),
        "/sea/docs/tides" => html(article(8)),
        "/meta" => html(b"<meta charset=shift_jis><p>\x93\xfa\x96\x7b".to_vec()),
        "/equiv" => html(b"<meta http-equiv=Content-Type content='text/html; charset=koi8-r'><p>\xcd\xc9\xd2".to_vec()),
        "/header" => {
            Reply::bytes(b"<meta charset=utf-8><p>caf\xe9".to_vec()).header("content-type", "text/html; charset=latin1")
        }
        "/json" => {
            Reply::new(200, r#"{"id": 123456789012345678901, "b": "<b>"}"#).header("content-type", "application/json")
        }
        "/app" => html("<div id=root></div><script src=app.js></script>"),
        "/deep" => html("<div>".repeat(3000) + "bottom"),
        _ => Reply::new(404, "<h1>No such page</h1>").header("content-type", "text/html"),
    });
    let host = web(s, &format!("'{}'", site.url));
    let fetch = |path: &str| ok(&host, "fetch_page", json!({"url": format!("{}{path}", site.url)}));
    let page = fetch("/moved");
    assert_has!(
        page,
        "# Tides",
        "## Causes",
        "Paragraph 7.",
        format!("[the moon]({}/sea/moon?a=1#b)", site.url),
        "```\na < b\n```"
    );
    assert!(!["hats", "track()", "rights", "AAAA"].iter().any(|noise| page.contains(noise)), "{page}");
    assert_eq!([fetch("/meta"), fetch("/equiv"), fetch("/header"), fetch("/deep")], ["日本", "мир", "café", "bottom"]);
    assert_eq!(fetch("/json"), r#"{"id": 123456789012345678901, "b": "<b>"}"#);
    assert_has!(fetch("/app"), "JavaScript");
    assert_eq!(err(&host, "fetch_page", json!({"url": format!("{}/gone", site.url)})), "HTTP 404: # No such page");
}

in_each_mode!(a_private_address_is_reached_only_if_it_is_named);
fn a_private_address_is_reached_only_if_it_is_named(s: &Scratch) {
    let private = Web::start(|_| Reply::new(200, "private"));
    let target = private.url.clone();
    let named = Web::start(move |_| Reply::new(302, "").header("location", &target));
    let host = web(s, &format!("'*', '{}'", named.url));
    for url in [
        private.url.clone(),
        private.url.replace("127.0.0.1", "localhost"),
        named.url.clone(),
        "file:///etc/passwd".into(),
    ] {
        err(&host, "fetch_page", json!({"url": url}));
    }
    assert_eq!((named.seen().len(), private.seen().len()), (1, 0));
}

#[test]
fn a_long_page_comes_in_parts_of_one_download() {
    let s = &Scratch::default();
    let site = Web::start(|_| html(article(200)));
    let host = web(s, &format!("'{}'", site.url));
    let first = ok(&host, "fetch_page", json!({"url": site.url}));
    let offset = first.rsplit("offset=").next().unwrap().trim_end_matches(".]");
    let second = ok(&host, "fetch_page", json!({"url": site.url, "offset": offset}));
    assert_eq!(((first + &second).matches("Paragraph").count(), site.seen().len()), (200, 1));
}

#[test]
fn tables_and_marks_keep_their_meaning_and_what_is_left_out_can_be_had() {
    let s = &Scratch::default();
    let site = Web::start(|seen| match seen.path.as_str() {
        "/spans" => html("<table><tr><td><th colspan=2>2020<tr><th rowspan=2>Oslo<td>1<td>2<tr><td>3<td>4</table>"),
        "/plain" => html("<table><tr><td>a<td>1<tr><td>b<td>2</table>"),
        "/marks" => {
            html("10<sup>2</sup> for <s>$9</s> $5<ul><li><input type=checkbox checked>a<li><input type=checkbox>b</ul>")
        }
        "/refresh" => html("<meta http-equiv=Refresh content='0; url=/new'>"),
        _ => html(format!("{}<aside>{}</aside>", article(8), "A warning. ".repeat(30))),
    });
    let host = web(s, &format!("'{}'", site.url));
    let fetch =
        |path: &str, all: bool| ok(&host, "fetch_page", json!({"url": format!("{}{path}", site.url), "all": all}));
    assert_has!(fetch("/spans", false), "| 2020 | 2020 |", "| Oslo | 1 | 2 |\n| Oslo | 3 | 4 |");
    assert_has!(fetch("/plain", false), "| a | 1 |\n| b | 2 |");
    assert_has!(fetch("/marks", false), "10^(2)", r"(struck out: \$9)", "☑ a", "☐ b");
    assert_has!(fetch("/refresh", false), format!("({}/new)", site.url));
    assert_has!(fetch("/", false), "pass all=true");
    assert_has!(fetch("/", true), "A warning.", "hats");
}

/// The Markdown of each of `pages`.
fn converted(pages: Vec<String>) -> Vec<String> {
    let s = &Scratch::default();
    let count = pages.len();
    let site = Web::start(move |seen| html(pages[seen.path[1..].parse::<usize>().unwrap()].clone()));
    let host = web(s, &format!("'{}'", site.url));
    (0..count).map(|page| ok(&host, "fetch_page", json!({"url": format!("{}/{page}", site.url)}))).collect()
}

#[test]
fn no_value_vanishes_or_joins_its_neighbour_or_leaves_its_column() {
    let head = "<table><tr><th>Item<th>Count<th>Price";
    let cases = [
        (format!("{head}<tr><input type=hidden value=9><td>Rope<td>3<td>12</table>"), "| Rope | 3 | 12 |"),
        (format!("{head}<tr><form><td>Rope<td>3<td>12</form></table>"), "| Rope | 3 | 12 |"),
        (format!("{head}<tr><td rowspan=0>Rope<td>3<td>12<tr><td>4<td>15</table>"), "| Rope | 4 | 15 |"),
        (format!("{head}<tr><td rowspan=9>Rope<td>3<td>12<tbody><tr><td>Oar<td>4<td>15</table>"), "| Oar | 4 | 15 |"),
        (format!("{head}<tr><td colspan=999>None<tr><td>Oar<td>4<td>15</table>"), "| None | None | None |\n| Oar"),
        (format!("{head}<tr><td>Oar<td hidden>77<td>4<td>15</table>"), "| Oar | 4 | 15 |"),
        (format!("{head}<tr><td>Oar<td><table><tr><td>4<td>5</table><td>15</table>"), "| Oar | 4, 5; | 15 |"),
        (format!("{head}<tr><td>a|b<td><p>1</p><p>2</p><td>3<br>4</table>"), "| 1  2 | 3   4 |"),
        (format!("{head}<tr><td><td><td><input value=8></table>"), "|   |   | 8 |"),
        ("<table><tr><td><h2>12</h2><td>34</table>".into(), "12\n\n34"),
        ("Take <math><mfrac><mn>1</mn><mn>2</mn></mfrac></math> tablet".into(), "Take 1/2 tablet"),
        ("<math><mn>1</mn><mfrac><mn>1</mn><mn>2</mn></mfrac></math>".into(), "1 1/2"),
        (
            "<math><msup><mn>10</mn><mrow><mo>-</mo><mn>3</mn></mrow></msup><msqrt><mn>2</mn></msqrt></math>".into(),
            "10^(-3) √(2)",
        ),
        ("101<sub>2</sub> and 5<span style='vertical-align: super'>2</span>".into(), "101₂ and 5^(2)"),
        ("<ol><li value=7>a<li>b</ol>".into(), "7. a\n\n8. b"),
        ("<ol reversed><li>a<li>b</ol>".into(), "2. a\n\n1. b"),
        ("<ol type=I start=4><li>a</ol><ol type=a start=27><li>b</ol>".into(), "- IV. a\n\n- aa. b"),
        ("<select><option>1<option selected>2</select>".into(), "2 (selected)"),
        ("<dl><dt>1<dd>2</dl><details><summary>3</summary>4</details>".into(), "1\n\n2\n\n3\n\n4"),
        ("<svg><text>12</text><text>34</text></svg>".into(), "(drawing: 12; 34)"),
        ("<iframe src=/inner></iframe>".into(), "page is left out"),
        ("<div><template shadowrootmode=open>12</template></div><template>34</template>".into(), "12"),
        ("<div>".repeat(100_000) + "12<p>34", "12\n\n34"),
        ("<table><tr><td>".repeat(20_000) + "12<td>34", "12 34"),
    ];
    let texts = converted(cases.iter().map(|(page, _)| page.clone()).collect());
    let wrong: Vec<_> = texts.iter().zip(&cases).filter(|(text, (_, right))| !text.contains(right)).collect();
    assert!(wrong.is_empty(), "{:#?}", wrong.iter().map(|(text, (_, right))| (text, right)).collect::<Vec<_>>());
}

#[test]
fn an_article_keeps_all_that_is_in_it_and_the_least_that_is_left_out_is_said() {
    let inside = "<h2 class=section-header>Dosage</h2><div class='sidebar share'>5 mg</div><aside>Not with milk</aside></article>";
    let whole = format!("<article>{}{inside}", "<p>It tells of the tides, at some length.</p>".repeat(99));
    let texts = converted(vec![whole.clone(), format!("{whole}<p>No.</p>")]);
    assert_has!(texts[0], "## Dosage", "5 mg", "Not with milk");
    assert!(!texts[0].contains("all=true"));
    assert_has!(texts[1], "## Dosage", "all=true");
}
