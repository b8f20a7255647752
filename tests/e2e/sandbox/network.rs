//! A sandbox's programs reach exactly the granted servers, all of which are the test's own, on loopback.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::os::unix::net::UnixListener;

use serde_json::json;
use toolbay_tests::{Reply, Scratch, Stdio, Web, assert_has};

fn settings(s: &Scratch, net: &str) {
    s.settings(format!(
        "[toolkits.shell]\nisolation = 'sandbox'\nallow = {{ run = true, write = ['out'], net = [{net}] }}"
    ));
}

fn shell_with(s: &Scratch, net: &str) -> Stdio {
    settings(s, net);
    Stdio::open(s, &[], json!({}))
}

fn address(web: &Web) -> &str {
    web.url.trim_start_matches("http://")
}

#[test]
fn curl_reaches_what_is_granted_and_a_refusal_names_the_grant() {
    let s = Scratch::default();
    let other = Web::start(|_| Reply::new(200, "other"));
    let elsewhere = other.url.clone();
    let web = Web::start(move |seen| match seen.path.as_str() {
        "/away" => Reply::new(302, "").header("location", &elsewhere),
        _ => Reply::new(200, format!("{} {}", seen.header("host").unwrap(), seen.body)),
    });
    let (granted, refused) = (address(&web), address(&other));
    let mut inside = shell_with(s.plugin("shell"), &format!("'{granted}'"));
    assert_eq!(inside.sh(&format!("curl -sS -H 'Host: x' -d sent {granted}")).unwrap(), format!("{granted} sent"));
    assert_eq!(inside.sh(&format!("curl -sS --proxytunnel {granted}")).unwrap(), granted);

    let needs = format!("it needs \"{refused}\" in `net` of `allow` under [toolkits.shell]");
    assert_has!(inside.sh(&format!("curl -sS {refused}")).unwrap(), &needs);
    assert_has!(inside.sh(&format!("curl -sSL {granted}/away")).unwrap(), &needs);
    assert_has!(inside.sh(&format!("curl -sS --proxytunnel {refused}")).unwrap_err(), "`net`", "[toolkits.shell]");
    assert!(inside.sh(&format!("curl -sS --noproxy '*' {granted}")).is_err());
    assert!(other.seen().is_empty());
    assert_has!(inside.log(), &needs);
}

#[test]
fn a_grant_with_a_path_allows_only_requests_under_it_and_no_tunnel() {
    let s = Scratch::default();
    let web = Web::start(|seen| Reply::new(200, &seen.path));
    let url = &web.url;
    let mut inside = shell_with(s.plugin("shell"), &format!("'{url}/v1'"));
    assert_eq!(inside.sh(&format!("curl -fsS {url}/v1/a?b")).unwrap(), "/v1/a?b");
    for words in [format!("{url}/v2"), format!("--path-as-is {url}/v1/../v2"), format!("--proxytunnel {url}/v1/a")] {
        assert!(inside.sh(&format!("curl -fsS {words}")).is_err(), "{words}");
    }
    assert_eq!(web.seen().len(), 1);
}

#[test]
fn git_clones_through_the_proxy() {
    let s = Scratch::default();
    s.sh("git init -q ../served; cd ../served; echo hello > a; git add a; git commit -qm a; git update-server-info");
    let folder = s.outside("served/.git");
    let web = Web::start(move |seen| {
        let file = folder.join(&seen.path.split('?').next().unwrap()[1..]);
        std::fs::read(file).map_or_else(|_| Reply::new(404, ""), Reply::bytes)
    });
    let mut inside = shell_with(s.plugin("shell"), &format!("'{}'", address(&web)));
    assert_eq!(inside.sh(&format!("git clone -q {} out/c && cat out/c/a", web.url)).unwrap(), "hello");
}

#[test]
fn a_tcp_grant_leads_to_one_server_and_the_rest_of_loopback_is_the_sandboxes_own() {
    let s = Scratch::default();
    let (server, other) = (TcpListener::bind("127.0.0.1:0").unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let [port, other_port] = [&server, &other].map(|listener| listener.local_addr().unwrap().port());
    std::thread::spawn(move || {
        let mut client = server.accept().unwrap().0;
        let mut said = String::new();
        client.read_to_string(&mut said).unwrap();
        client.write_all(said.to_uppercase().as_bytes()).unwrap();
    });
    let named = "'tcp://db.invalid:1', 'tcp://192.0.2.1:1'";
    let mut inside = shell_with(s.plugin("shell"), &format!("'tcp://localhost:{port}', {named}"));
    let _own = UnixListener::bind(s.write("out/a", "").root.join("out/socket")).unwrap();
    let mut python = |code: &str| inside.sh(&format!("/usr/bin/python3 -c \"from socket import *; {code}\""));
    let talk =
        format!("c = create_connection(('localhost', {port})); c.send(b'hi'); c.shutdown(SHUT_WR); print(c.recv(9))");
    assert_eq!(python(&talk).unwrap(), "b'HI'");
    assert_has!(python(&format!("create_connection(('localhost', {other_port}))")).unwrap_err(), "refused", "`net`");
    python(&format!("own = create_server(('127.0.0.1', {other_port})); create_connection(own.getsockname())")).unwrap();
    assert_eq!(python("print(gethostbyname(gethostname()))").unwrap(), "127.0.0.1");
    assert!(python("socket(AF_UNIX).connect('out/socket')").is_err());
    // The other two have a place on the sandbox's loopback. Nothing connects to them.
    assert_has!(python("print(gethostbyname('db.invalid')); create_server(('192.0.2.1', 0))").unwrap(), "127.77.");
}

#[test]
fn without_a_network_namespace_programs_get_no_proxy_and_status_says_so() {
    let s = Scratch::default();
    let web = Web::start(|_| Reply::new(200, "reached"));
    settings(s.plugin("shell"), &format!("'{}'", address(&web)));
    for lacks in ["network", "docker"] {
        let mut inside = Stdio::of(&s, &mut s.command_without(lacks, &["serve"])).greet(json!({}));
        assert_eq!(inside.sh("echo \"[$http_proxy]\"").unwrap(), "[]");
        assert!(inside.sh(&format!("curl -sS {}", web.url)).is_err());
        assert_has!(toolbay_tests::Ran::of(&mut s.command_without(lacks, &["status"]), "").out, "get no proxy");
    }
    assert!(web.seen().is_empty());
}
