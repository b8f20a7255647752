//! The first-party toolkits, sandboxed, each beside the MCP server that people use for the same work.

use std::fs;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::cases::{Case, compare_over};
use crate::figures::{Targets, alternate, time};
use crate::process::Started;
use crate::scratch::{Build, Scratch, python, source, variable};
use crate::stdio::Client;

const TOOLKITS: [&str; 5] = ["files", "web", "documents", "sqlite", "openapi"];

/// A root with what `peers/work.py` writes, and the web server for that.
struct Work {
    scratch: Scratch,
    url: String,
    _site: Started,
}

impl Work {
    fn new() -> Result<Self> {
        let scratch = Scratch::new("")?;
        let mut writer = Command::new(variable("OLDER_PEERS")?.join("python"));
        let mut site = Started::new(writer.arg(source("peers/work.py")).current_dir(scratch.path("root")))?;
        let url = format!("http://127.0.0.1:{}", Client::of(&mut site)?.output.line()?.trim());
        for name in TOOLKITS {
            scratch.put(name, &Build::of(name)?)?;
        }
        Ok(Self { scratch, url, _site: site })
    }

    fn file(&self, name: &str) -> String {
        self.scratch.path("root").join(name).display().to_string()
    }

    /// Toolbay, with only these toolkits on.
    fn ours(&self, names: &[&str]) -> Result<Command> {
        let url = &self.url;
        let tables = [
            "allow = { write = ['.'] }".to_owned(),
            format!("allow = {{ net = ['{url}'] }}\nconfig = {{ hosts = ['{url}'] }}"),
            "allow = { read = ['.'] }".to_owned(),
            "allow = { write = ['data'] }\nconfig = { path = 'data/shop.db' }".to_owned(),
            format!(
                "allow = {{ read = ['api.json'], net = ['{url}'] }}\nconfig = {{ spec = 'api.json', base_url = '{url}' }}"
            ),
        ];
        let mut settings = String::new();
        for (name, table) in TOOLKITS.iter().zip(tables) {
            settings +=
                &format!("[toolkits.{name}]\nenabled = {}\nisolation = 'sandbox'\n{table}\n", names.contains(name));
        }
        fs::write(self.file(".toolbay/config.toml"), settings)?;
        self.scratch.toolbay(&["serve"])
    }

    fn peer(&self, name: &str) -> Result<Command> {
        let older = variable("OLDER_PEERS")?;
        let (program, arguments) = match name {
            "files" => (variable("NPM_FOLDER")?.join("node_modules/.bin/mcp-server-filesystem"), vec![self.file("")]),
            "web" => {
                let flags = ["--ignore-robots-txt", "--allow-private-ips"].map(str::to_owned);
                (variable("PYTHON")?.with_file_name("mcp-server-fetch"), flags.to_vec())
            }
            "documents" => (older.join("markitdown-mcp"), Vec::new()),
            "sqlite" => (older.join("mcp-server-sqlite"), vec!["--db-path".to_owned(), self.file("data/shop.db")]),
            _ => {
                let mut server = python("fastmcp_openapi.py")?;
                server.args([&self.file("api.json"), &self.url]);
                return Ok(server);
            }
        };
        let mut server = Command::new(program);
        server.args(arguments).env("NO_PROXY", "127.0.0.1");
        Ok(server)
    }
}

/// Makes `calls` in turn. Each whole answer must hold `right`.
fn calling(
    name: &'static str,
    mut command: Command,
    calls: Vec<(&'static str, Value)>,
    right: &'static str,
) -> Result<Case> {
    let (server, mut client, _) = Client::start(&mut command)?;
    let mut calls = calls.into_iter().cycle();
    Ok(Case::new(name, move || {
        let _alive = &server;
        time(|| {
            let (tool, arguments) = calls.next().unwrap_or_default();
            let text = whole_text(&mut client, tool, arguments)?;
            ensure!(text.contains(right), "{tool} lacks `{right}`: {text:.300}");
            Ok(())
        })
    }))
}

/// Our documents and pages come in parts, and the peers' at once.
fn whole_text(client: &mut Client, tool: &str, mut arguments: Value) -> Result<String> {
    let mut text = client.text(tool, &arguments)?;
    while let Some((_, offset)) = text.strip_suffix(".]").and_then(|text| text.rsplit_once("pass offset=")) {
        arguments["offset"] = offset.parse::<u64>()?.into();
        text += &client.text(tool, &arguments)?;
    }
    Ok(text)
}

/// One piece of work, as each side is asked for it.
struct Task {
    title: &'static str,
    toolkit: &'static str,
    ours: Vec<(&'static str, Value)>,
    theirs: Vec<(&'static str, Value)>,
    right: &'static str,
    /// An edit has none, as it waits for the disk and its peer does not.
    floor: Option<f64>,
}

fn tasks(work: &Work) -> [Task; 7] {
    let (notes, article) = (work.file("notes.txt"), format!("{}/article.html", work.url));
    let there_and_back = |edit: &dyn Fn(&str, &str) -> Value, line: u32| {
        let (old, new) = (format!("Line {line}:"), format!("Row {line}:"));
        vec![("edit_file", edit(&old, &new)), ("edit_file", edit(&new, &old))]
    };
    let document = |title, file: &str, right| Task {
        title,
        toolkit: "documents",
        ours: vec![("read_document", json!({"path": file}))],
        theirs: vec![("convert_to_markdown", json!({"uri": format!("file://{}", work.file(file))}))],
        right,
        floor: Some(5.0),
    };
    [
        Task {
            title: "read 300 lines",
            toolkit: "files",
            ours: vec![("read_file", json!({"path": notes}))],
            theirs: vec![("read_text_file", json!({"path": notes}))],
            right: "Line 299:",
            floor: Some(2.0),
        },
        Task {
            title: "edit one line",
            toolkit: "files",
            ours: there_and_back(&|old, new| json!({"path": notes, "old": old, "new": new}), 100),
            theirs: there_and_back(
                &|old, new| json!({"path": notes, "edits": [{"oldText": old, "newText": new}]}),
                200,
            ),
            right: "Row ",
            floor: None,
        },
        Task {
            title: "find in 50,000 files",
            toolkit: "files",
            ours: vec![("find_files", json!({"glob": "*.toml"}))],
            theirs: vec![("search_files", json!({"path": work.file(""), "pattern": "**/*.toml"}))],
            right: "tree/490/0.toml",
            floor: Some(2.0),
        },
        Task {
            title: "a 500 kB article",
            toolkit: "web",
            ours: vec![("fetch_page", json!({"url": article}))],
            theirs: vec![("fetch", json!({"url": article, "max_length": 999_999}))],
            right: "Part 999",
            floor: Some(5.0),
        },
        document("a PDF of 100 pages", "report.pdf", "This ends part 99."),
        document("a sheet of 10,000 rows", "sheet.xlsx", "row9999"),
        Task {
            title: "1,000 rows",
            toolkit: "sqlite",
            ours: vec![("query", json!({"sql": "select * from orders"}))],
            theirs: vec![("read_query", json!({"query": "select * from orders"}))],
            right: "order999",
            floor: Some(2.0),
        },
    ]
}

pub fn run(targets: &mut Targets) -> Result<()> {
    let work = Work::new()?;
    let [speed, _] = start(&work, &["openapi"])?;
    targets.at_least("openapi: start with 1,000 operations", speed, 2.0);
    let [speed, memory] = start(&work, &TOOLKITS)?;
    targets.show("all five: start", speed);
    targets.show("all five: memory", memory);

    for Task { title, toolkit, ours, theirs, right, floor } in tasks(&work) {
        let title = format!("{toolkit}: {title}");
        let cases = [
            calling("Toolbay", work.ours(&[toolkit])?, ours, right)?,
            calling("its peer", work.peer(toolkit)?, theirs, right)?,
        ];
        let is_slow = ["web", "documents"].contains(&toolkit);
        let [ours, theirs] = compare_over(if is_slow { 3 } else { 15 }, &title, cases)?;
        match floor {
            Some(floor) => targets.at_least(&title, theirs / ours, floor),
            None => targets.show(&title, theirs / ours),
        }
    }
    Ok(())
}

/// Our speed and our memory, as ratios to those of the peers, which all start at once.
fn start(work: &Work, names: &[&str]) -> Result<[f64; 2]> {
    let peers = names.iter().map(|name| work.peer(name)).collect::<Result<Vec<_>>>()?;
    let figures = alternate(3, &mut [vec![work.ours(names)?], peers], |commands| {
        let began = Instant::now();
        let servers = commands.iter_mut().map(Started::new).collect::<Result<Vec<_>>>()?;
        let listed = servers.into_iter().map(Client::greet).collect::<Result<Vec<_>>>()?;
        let time = began.elapsed().as_secs_f64();
        ensure!(listed.iter().map(|(.., tools)| tools).sum::<usize>() >= 1000, "the operations are not all listed");
        Ok([time, listed.iter().map(|(server, ..)| server.process().pss()).sum()])
    })?;
    println!("\nStart of {}", names.join(", "));
    for (name, [time, memory]) in ["Toolbay", "the peers"].iter().zip(&figures) {
        println!("  {name:<28}{:>10.1} ms{memory:>9.1} MiB", time * 1e3);
    }
    Ok([figures[1][0] / figures[0][0], figures[0][1] / figures[1][1]])
}
