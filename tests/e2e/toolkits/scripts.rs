//! The `script` plugin.

use serde_json::json;
use toolbay::Host;
use toolbay_tests::{Scratch, assert_has};

use crate::{err, ok};

fn scripts(s: &Scratch, table: &str) -> Host {
    s.plugin("math").plugin("kit").plugin("script");
    let allow = "allow.tools = ['add', 'repeat', 'tree', 'spawn', 'count', 'guarded']";
    s.settings(format!("[toolkits.script]\nisolation = '{}'\n{allow}\nconfig.tools = ['*']\n{table}", s.mode)).host()
}

in_each_mode!(a_program_calls_tools_and_only_its_answer_comes_back);
fn a_program_calls_tools_and_only_its_answer_comes_back(s: &Scratch) {
    let host = scripts(s, "");
    let run = |code: &str| ok(&host, "run_script", json!({"code": code}));
    assert_eq!(run("console.log('unseen'); return await tools.add({a: 1, b: 2}) + 1"), "4");
    assert_eq!(
        run(
            "const all = await Promise.all([...Array(100).keys()].map(a => tools.add({a, b: 0})));\nreturn all.reduce((a, b) => a + b)"
        ),
        "4950"
    );
    assert_eq!(
        run(
            "return [(await tools.tree({label: 'x'})).label, await tools.add.text({a: 1, b: 1}), await tools.repeat({text: '0', times: 2})]"
        ),
        r#"["x","2","00"]"#
    );
    assert_eq!(
        run("return {n: await tools.add({a: 9007199254740993n, b: 2}), s: new Set([NaN])}"),
        r#"{"n":9007199254740995,"s":["NaN"]}"#
    );
    assert_eq!(run("```js\nreturn tools.add.text({a: 2 ** 60, b: 0})\n```"), "1152921504606846976");
    assert_eq!(
        run("const late = tools.add({}); await tools.spawn({ms: 50}); return late.catch(() => 'caught')"),
        "caught"
    );
    assert_eq!(run("return Promise.race([tools.spawn({ms: 400}), tools.add({a: 1, b: 1})])"), "2");
    assert_eq!(
        run("try { await tools.add({a: 'x'}) } catch (error) { return error.message.slice(0, 16) }"),
        "tools.add failed"
    );
    assert_eq!(run("console.log('a', {b: 1})"), "The program returned nothing.\nIt logged:\na {\"b\":1}");
    assert_eq!(
        run("return [typeof fetch, typeof require, typeof std, typeof os, typeof process].join()"),
        ["undefined"; 5].join(",")
    );
}

in_each_mode!(an_error_gives_its_line_and_a_program_has_only_its_grants);
fn an_error_gives_its_line_and_a_program_has_only_its_grants(s: &Scratch) {
    let host = scripts(s, "");
    let fail = |code: &str| err(&host, "run_script", json!({"code": code}));
    assert_has!(fail("const a = 1;\nconst b = ;\n"), "SyntaxError", "at line 2: const b = ;");
    assert_has!(fail("console.log('so far');\n\nnull.x"), "TypeError", "at line 3: null.x", "so far");
    assert_has!(fail("await 0;\nawait tools.add({a: 1})"), "tools.add failed", "`b`", "at line 2");
    assert_has!(fail("tools.add({});\nreturn 'done'"), "tools.add failed", "at line 1");
    assert_has!(fail("[1].forEach(async () => { await tools.add({}) });\nreturn 'done'"), "tools.add failed");
    assert_has!(fail("(async () => null.x)();\nreturn 'done'"), "TypeError");
    assert_has!(fail("return tools.add({a: 0 / 0, b: 1})"), "`a` is NaN");
    assert_has!(fail("return [tools.add({a: 1, b: 1})]"), "still a promise");
    assert_has!(fail("return tools.leak()"), "may not use `leak`");
    assert_has!(fail("return tools.guarded()"), "confirm");
    assert_has!(fail("await new Promise(() => {})"), "nothing will settle");
    fail("await import('/etc/passwd')");
}

in_each_mode!(a_program_is_stopped_at_its_limits);
fn a_program_is_stopped_at_its_limits(s: &Scratch) {
    let host = scripts(s, "timeout = 2\nmax_concurrent = 1\nconfig.max_calls = 5\nconfig.max_memory_mib = 8");
    let fail = |code: &str| err(&host, "run_script", json!({"code": code}));
    assert_has!(fail("for (;;) await tools.count().catch(() => {})"), "at most 5 calls");
    assert_eq!(ok(&host, "count", json!({})), "6");
    assert_has!(fail("const all = []; for (;;) all.push('x'.repeat(100000) + all.length)"), "at most 8 MiB");
    assert_has!(fail("const f = () => f() + 1; f()"), "stack");
    for endless in
        ["for (;;) try { for (;;); } catch {}", "const f = () => void Promise.resolve().then(f).catch(f); f()"]
    {
        assert_has!(fail(endless), "timed out");
        assert_eq!(ok(&host, "run_script", json!({"code": "return 'free'"})), "free");
    }
}

#[test]
fn a_program_that_is_a_function_runs_and_one_that_would_be_wrong_throws() {
    let s = &Scratch::default();
    let host = scripts(s, "");
    let body = "{ return await tools.add({a: 2, b: 40}); }";
    for code in [
        format!("async () => {body}"),
        format!("async function main() {body};"),
        format!("// Adds.\n(async () => {body})();"),
    ] {
        assert_eq!(ok(&host, "run_script", json!({"code": code})), "42");
    }
    let sorted = "return ['b', 'É', 'a', 'f', 'A'].sort((x, y) => x.localeCompare(y)).join('')";
    assert_eq!(ok(&host, "run_script", json!({"code": sorted})), "aAbÉf");
    for (code, said) in [
        (format!("const main = async () => {body}").as_str(), "only defines a function"),
        (r#"return new Date(0).toLocaleString("en-GB", {timeZone: "Asia/Tokyo"})"#, "no locales or time zones"),
        (r#"return [1234.5].toLocaleString("de")"#, "no locales"),
        (r#"return "10".localeCompare("9", undefined, {numeric: true})"#, "no locale or options"),
    ] {
        assert_has!(err(&host, "run_script", json!({"code": code})), said);
    }
}
